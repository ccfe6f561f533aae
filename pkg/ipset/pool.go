package ipset

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// ParsePoolEntry reads an address, a range written first-last, or a CIDR. An IPv4 CIDR wider
// than /31 loses its network and broadcast addresses.
func ParsePoolEntry(text string) (netipx.IPRange, error) {
	if first, last, isRange := strings.Cut(text, "-"); isRange {
		return parseRange(first, last)
	}
	prefix, err := ParsePrefix(text)
	if err != nil {
		return netipx.IPRange{}, err
	}
	all := netipx.RangeOfPrefix(prefix)
	if prefix.Addr().Is4() && prefix.Bits() < 31 {
		return netipx.IPRangeFrom(all.From().Next(), all.To().Prev()), nil
	}
	return all, nil
}

func parseRange(firstText, lastText string) (netipx.IPRange, error) {
	first, err := ParseAddr(firstText)
	if err != nil {
		return netipx.IPRange{}, err
	}
	last, err := ParseAddr(lastText)
	switch {
	case err != nil:
		return netipx.IPRange{}, err
	case first.Is4() != last.Is4():
		return netipx.IPRange{}, fmt.Errorf("the range %s-%s mixes IPv4 and IPv6", first, last)
	case last.Less(first):
		return netipx.IPRange{}, fmt.Errorf("the range %s-%s runs backwards: write %[2]s-%[1]s", first, last)
	}
	return netipx.IPRangeFrom(first, last), nil
}

// Size counts the addresses of a range, up to math.MaxUint32.
func Size(r netipx.IPRange) uint64 {
	from, to := r.From().As16(), r.To().As16()
	low, borrow := bits.Sub64(binary.BigEndian.Uint64(to[8:]), binary.BigEndian.Uint64(from[8:]), 0)
	high, _ := bits.Sub64(binary.BigEndian.Uint64(to[:8]), binary.BigEndian.Uint64(from[:8]), borrow)
	if high > 0 || low >= math.MaxUint32 {
		return math.MaxUint32
	}
	return low + 1
}

// Format writes the union of prefixes as the fewest CIDRs, in order.
func Format(prefixes []netip.Prefix) []string {
	var union netipx.IPSetBuilder
	for _, prefix := range prefixes {
		union.AddPrefix(prefix)
	}
	set, _ := union.IPSet() // The error only reports invalid prefixes, which the set leaves out.
	var texts []string
	for _, prefix := range set.Prefixes() {
		texts = append(texts, prefix.String())
	}
	return texts
}
