// Package ipset reads addresses, ranges and CIDRs as people type them.
package ipset

import (
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// ParseAddr reads one address. It refuses zones and IPv4-mapped addresses, which name no host
// on a wire.
func ParseAddr(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || addr.Zone() != "" || addr.Is4In6() {
		return netip.Addr{}, fmt.Errorf("%q is not an IP address, such as 192.0.2.1 or 2001:db8::1", text)
	}
	return addr, nil
}

// ParsePrefix reads a CIDR, clearing its host bits, or a bare address.
func ParsePrefix(text string) (netip.Prefix, error) {
	if addr, err := ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil || prefix.Addr().Is4In6() {
		return netip.Prefix{}, fmt.Errorf("%q is not a CIDR or an address, such as 192.0.2.0/24 or 2001:db8::/64", text)
	}
	return prefix.Masked(), nil
}

// ParsePrefixes reads lists of CIDRs into their union.
func ParsePrefixes(lists ...[]string) (*netipx.IPSet, error) {
	var union netipx.IPSetBuilder
	for _, list := range lists {
		for _, text := range list {
			prefix, err := ParsePrefix(text)
			if err != nil {
				return nil, err
			}
			union.AddPrefix(prefix)
		}
	}
	return union.IPSet()
}
