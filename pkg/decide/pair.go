package decide

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// family indexes a pair.
type family int

const (
	ipv4 family = iota
	ipv6
)

var families = [...]family{ipv4, ipv6}

func familyOf(addr netip.Addr) family {
	if addr.Is4() {
		return ipv4
	}
	return ipv6
}

// pair is an address of each family. Either may be missing.
type pair [2]netip.Addr

func parsePair(texts ...string) (pair, error) {
	var p pair
	for _, text := range texts {
		if text == "" {
			continue
		}
		addr, err := ipset.ParseAddr(text)
		if err != nil {
			return pair{}, err
		}
		p[familyOf(addr)] = addr
	}
	return p, nil
}

// all yields the addresses that the pair has.
func (p pair) all(yield func(netip.Addr) bool) {
	for _, addr := range p {
		if addr.IsValid() && !yield(addr) {
			return
		}
	}
}

func (p pair) isEmpty() bool { return p == pair{} }

// first returns the IPv4 address, else the IPv6 address.
func (p pair) first() netip.Addr {
	if p[ipv4].IsValid() {
		return p[ipv4]
	}
	return p[ipv6]
}

// includes reports whether the pair has every address of another.
func (p pair) includes(other pair) bool {
	for addr := range other.all {
		if p[familyOf(addr)] != addr {
			return false
		}
	}
	return true
}

func (p pair) api() v1beta1.AddressPair {
	var texts [2]string
	for addr := range p.all {
		texts[familyOf(addr)] = addr.String()
	}
	return v1beta1.AddressPair{IPv4: texts[ipv4], IPv6: texts[ipv6]}
}

func (p pair) String() string { return Addresses(p.api()) }

// Addresses writes a pair for a message.
func Addresses(p v1beta1.AddressPair) string { return joinPair(p, " and ") }

func joinPair(p v1beta1.AddressPair, separator string) string {
	if p.IPv4 != "" && p.IPv6 != "" {
		return p.IPv4 + separator + p.IPv6
	}
	return p.IPv4 + p.IPv6
}

// describe names an owner for a message.
func describe(owner v1beta1.Owner) string {
	switch {
	case owner.ForNamespace != "":
		return fmt.Sprintf("EgressClusterPolicy %s (for namespace %s)", owner.Name, owner.ForNamespace)
	case owner.Namespace == "":
		return "EgressClusterPolicy " + owner.Name
	}
	return "EgressPolicy " + owner.Namespace + "/" + owner.Name
}

// some lists the first few items for a message.
func some(items []string, separator string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
	}
	return strings.Join(items, separator)
}
