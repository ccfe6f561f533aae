package nft

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Element returns what the kernel holds for an address in a set or map of single addresses.
func (c *Conn) Element(set string, addr netip.Addr) (element Element, found bool, err error) {
	element = Element{Set: set, Addr: addr}
	declared, err := c.nft.GetSetByName(c.table, element.fullName())
	if errors.Is(err, unix.ENOENT) {
		return element, false, nil
	} else if err != nil {
		return element, false, fmt.Errorf("read set %s: %w", element.fullName(), err)
	}
	all, err := c.nft.GetSetElements(declared)
	if err != nil {
		return element, false, fmt.Errorf("read set %s: %w", element.fullName(), err)
	}
	at := slices.IndexFunc(all, func(e nftables.SetElement) bool { return slices.Equal(e.Key, addr.AsSlice()) })
	if at < 0 {
		return element, false, nil
	}
	if len(all[at].Val) == len(addr.AsSlice()) { // The library misreads the type of a verdict map.
		element.Other, _ = netip.AddrFromSlice(all[at].Val)
	} else {
		element.Chain = verdictOf(all[at]).Chain
	}
	return element, true, nil
}

// String shows the element as the set that has it, and what it is mapped to.
func (e Element) String() string {
	of := Addresses
	if e.Chain != "" {
		of = AddressToVerdict
	} else if e.Other.IsValid() {
		of = AddressToAddress
	}
	return fmt.Sprintf("%s { %s }", e.fullName(), e.text(of))
}

// Altered returns the chains that the kernel lacks, or has with other comparisons or verdicts.
func (c *Conn) Altered(chains []Chain) (names []string, err error) {
	for _, chain := range chains {
		live, err := c.nft.GetRules(c.table, c.chain(chain))
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, fmt.Errorf("read chain %s: %w", chain.Name, err)
		}
		if !slices.EqualFunc(live, chain.Rules, func(have *nftables.Rule, want Rule) bool { return gist(have.Exprs) == gist(want.code()) }) {
			names = append(names, chain.Name)
		}
	}
	return names, nil
}

// gist keeps the parts of a rule that the netlink library reads back as it wrote them.
func gist(code []expr.Any) string {
	var b []byte
	for _, e := range code {
		switch e := e.(type) {
		case *expr.Cmp:
			b = fmt.Append(b, e.Op, e.Data)
		case *expr.Range:
			b = fmt.Append(b, e.Op, e.FromData, e.ToData)
		case *expr.Lookup:
			b = fmt.Append(b, e.SetName, e.Invert)
		case *expr.Verdict:
			b = fmt.Append(b, e.Kind, e.Chain)
		}
	}
	return string(b)
}
