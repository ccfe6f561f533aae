package nft

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// restore makes the table equal to a whole ruleset, whatever it holds now. Hooks stay in place
// and sets that are right stay untouched, so a packet sees the old rules or the new, never none.
func (c *Conn) restore(whole Ruleset) error {
	exists, err := c.Exists()
	if err != nil {
		return err
	}
	c.nft.AddTable(c.table)
	if !exists {
		return c.change(Ruleset{}, whole, setsOf(whole))
	}
	strangers, err := c.strangeChains(whole)
	if err != nil {
		return err
	}
	c.nft.FlushTable(c.table)
	fresh := whole
	if fresh.Elements, err = c.emptyWrongSets(whole); err != nil {
		return err
	}
	return c.change(Ruleset{Chains: strangers}, fresh, setsOf(whole))
}

// replace makes the table anew. It can do what restore cannot: change a hook or a set's type.
func (c *Conn) replace(whole Ruleset) error {
	c.clear()
	c.nft.AddTable(c.table)
	return c.change(Ruleset{}, whole, setsOf(whole))
}

func (c *Conn) strangeChains(whole Ruleset) (strangers []Chain, err error) {
	wanted := map[string]bool{}
	for _, chain := range whole.Chains {
		wanted[chain.Name] = true
	}
	chains, err := c.nft.ListChainsOfTableFamily(c.table.Family)
	for _, chain := range chains {
		if chain.Table.Name == c.table.Name && !wanted[chain.Name] {
			strangers = append(strangers, Chain{Name: chain.Name})
		}
	}
	return strangers, err
}

// emptyWrongSets deletes unknown sets, flushes those whose contents are wrong, and returns the
// elements that are then missing.
func (c *Conn) emptyWrongSets(whole Ruleset) ([]Element, error) {
	present, err := c.nft.GetSets(c.table)
	if err != nil {
		return nil, err
	}
	wanted, missing := setsOf(whole), bySet(whole.Elements)
	for _, set := range present {
		declared, ok := wanted[set.Name]
		if !ok {
			if !set.Anonymous {
				c.nft.DelSet(set)
			}
			continue
		}
		have, err := c.nft.GetSetElements(set)
		if err != nil {
			return nil, err
		}
		var want []nftables.SetElement
		for _, element := range missing[set.Name] {
			want = append(want, element.lower(declared.Of)...)
		}
		if maps.Equal(fingerprints(have, declared.Of), fingerprints(want, declared.Of)) {
			delete(missing, set.Name)
		} else {
			c.nft.FlushSet(set)
		}
	}
	return slices.Concat(slices.Collect(maps.Values(missing))...), nil
}

type fingerprint struct {
	key, value string
	end        bool
}

func fingerprints(elements []nftables.SetElement, of Contents) map[fingerprint]bool {
	all := map[fingerprint]bool{}
	for _, element := range elements {
		value := string(element.Val)
		if of == AddressToVerdict {
			value = fmt.Sprint(verdictOf(element))
		}
		all[fingerprint{string(element.Key), value, element.IntervalEnd}] = true
	}
	return all
}

// verdictOf returns an element's verdict, which the library leaves encoded in one that it has read.
func verdictOf(element nftables.SetElement) (verdict expr.Verdict) {
	if element.VerdictData != nil {
		return *element.VerdictData
	}
	attributes, err := netlink.NewAttributeDecoder(element.Val)
	if err != nil {
		return verdict
	}
	for attributes.ByteOrder = binary.BigEndian; attributes.Next(); {
		switch attributes.Type() {
		case unix.NFTA_VERDICT_CODE:
			verdict.Kind = expr.VerdictKind(attributes.Int32())
		case unix.NFTA_VERDICT_CHAIN:
			verdict.Chain = attributes.String()
		}
	}
	return verdict
}
