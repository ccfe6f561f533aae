// Package nft keeps one nftables table equal to a desired ruleset, over netlink.
//
// It has just the expressions that Outflow uses. Each prints itself as nft would read it, and a
// test loads both forms to check that they mean the same.
package nft

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Ruleset is the contents of a table, or a share of them.
type Ruleset struct {
	Counters []string
	Sets     []Set
	// Elements may be of sets that another share declares.
	Elements []Element
	Chains   []Chain
}

// Chain is a list of rules. With a Hook it is a base chain, whose policy is accept.
type Chain struct {
	Name  string
	Hook  Hook
	Rules []Rule
}

// Hook is where a base chain sees packets.
type Hook struct {
	Type     nftables.ChainType
	At       Stage
	Priority int32
}

// Stage is one of netfilter's hooks.
type Stage uint32

// The stages.
const (
	Prerouting  Stage = unix.NF_INET_PRE_ROUTING
	Forward     Stage = unix.NF_INET_FORWARD
	Output      Stage = unix.NF_INET_LOCAL_OUT
	Postrouting Stage = unix.NF_INET_POST_ROUTING
)

func (s Stage) String() string {
	return map[Stage]string{Prerouting: "prerouting", Forward: "forward", Output: "output", Postrouting: "postrouting"}[s]
}

// Filter is the hook of a chain that marks, accepts and drops.
func Filter(at Stage, priority int32) Hook { return Hook{nftables.ChainTypeFilter, at, priority} }

// NAT is the hook of a chain that sees first packets and binds their translation.
func NAT(at Stage, priority int32) Hook { return Hook{nftables.ChainTypeNAT, at, priority} }

// Reroute is the hook of a chain after which the host's own packets are routed again.
func Reroute(priority int32) Hook { return Hook{nftables.ChainTypeRoute, Output, priority} }

// Set declares a set or a map for one family. The family completes its name.
type Set struct {
	Family Family
	Name   string
	Of     Contents
}

// Contents is what a set holds.
type Contents uint8

// What sets can hold.
const (
	Addresses Contents = iota
	Ranges
	AddressToVerdict
	AddressToAddress
	Passages
)

func (s Set) fullName() string { return s.Family.Name(s.Name) }

// Element is a member of the set of its address's family.
type Element struct {
	Set  string
	Addr netip.Addr
	// Other is the last address of a range, or what an address is mapped to.
	Other netip.Addr
	// Chain is where a verdict map sends the address. Without one the verdict is accept.
	Chain string
	// Interface is where a passage starts.
	Interface string
}

func (e Element) fullName() string { return FamilyOf(e.Addr).Name(e.Set) }

// lower returns the set as the netlink library wants it.
func (s Set) lower(table *nftables.Table) *nftables.Set {
	addr := pick(s.Family == IP, nftables.TypeIPAddr, nftables.TypeIP6Addr)
	set := &nftables.Set{Table: table, Name: s.fullName(), KeyType: addr, Interval: s.Of == Ranges}
	switch s.Of {
	case AddressToVerdict:
		set.IsMap, set.DataType = true, nftables.TypeVerdict
	case AddressToAddress:
		set.IsMap, set.DataType = true, addr
	case Passages:
		set.KeyType = nftables.MustConcatSetType(nftables.TypeIFName, addr)
	case Addresses, Ranges:
	}
	return set
}

// lower returns the element as the kernel keeps it: a range is its start and the address after its end.
func (e Element) lower(of Contents) []nftables.SetElement {
	element := nftables.SetElement{Key: e.Addr.AsSlice()}
	switch of {
	case Ranges:
		if end := e.Other.Next(); end.IsValid() {
			return []nftables.SetElement{element, {Key: end.AsSlice(), IntervalEnd: true}}
		}
	case AddressToVerdict:
		element.VerdictData = &expr.Verdict{Kind: pick(e.Chain == "", expr.VerdictAccept, expr.VerdictGoto), Chain: e.Chain}
	case AddressToAddress:
		element.Val = e.Other.AsSlice()
	case Passages:
		name := make([]byte, unix.IFNAMSIZ, unix.IFNAMSIZ+len(element.Key))
		copy(name, e.Interface)
		element.Key = append(name, element.Key...)
	case Addresses:
	}
	return []nftables.SetElement{element}
}

func (e Element) text(of Contents) string {
	switch {
	case of == Ranges && e.Other != e.Addr:
		return e.Addr.String() + "-" + e.Other.String()
	case of == AddressToVerdict:
		return e.Addr.String() + " : " + pick(e.Chain == "", "accept", "goto "+e.Chain)
	case of == AddressToAddress:
		return e.Addr.String() + " : " + e.Other.String()
	case of == Passages:
		return fmt.Sprintf("%q . %s", e.Interface, e.Addr)
	default:
		return e.Addr.String()
	}
}

func (s Set) text(elements []Element) string {
	addr := pick(s.Family == IP, "ipv4_addr", "ipv6_addr")
	declaration := map[Contents]string{
		Addresses:        "set %s { type " + addr + ";",
		Ranges:           "set %s { type " + addr + "; flags interval;",
		AddressToVerdict: "map %s { type " + addr + " : verdict;",
		AddressToAddress: "map %s { type " + addr + " : " + addr + ";",
		Passages:         "set %s { type ifname . " + addr + ";",
	}[s.Of]
	text := fmt.Sprintf(declaration, s.fullName())
	if len(elements) > 0 {
		members := make([]string, len(elements))
		for i, element := range elements {
			members[i] = element.text(s.Of)
		}
		text += " elements = { " + strings.Join(members, ", ") + " };"
	}
	return text + " }"
}

func (c Chain) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\tchain %s {\n", c.Name)
	if c.Hook.Type != "" {
		fmt.Fprintf(&b, "\t\ttype %s hook %s priority %d;\n", c.Hook.Type, c.Hook.At, c.Hook.Priority)
	}
	for _, rule := range c.Rules {
		fmt.Fprintf(&b, "\t\t%s\n", rule)
	}
	return b.String() + "\t}\n"
}

// Add appends another share.
func (r *Ruleset) Add(other Ruleset) {
	r.Counters = append(r.Counters, other.Counters...)
	r.Sets = append(r.Sets, other.Sets...)
	r.Elements = append(r.Elements, other.Elements...)
	r.Chains = append(r.Chains, other.Chains...)
}

func bySet(elements []Element) map[string][]Element {
	sets := map[string][]Element{}
	for _, element := range elements {
		name := element.fullName()
		sets[name] = append(sets[name], element)
	}
	return sets
}

// Listing returns a whole ruleset as a file for `nft -f`.
func (r Ruleset) Listing(table string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "table inet %s {\n", table)
	for _, counter := range r.Counters {
		fmt.Fprintf(&b, "\tcounter %s { }\n", counter)
	}
	elements := bySet(r.Elements)
	for _, set := range r.Sets {
		fmt.Fprintf(&b, "\t%s\n", set.text(elements[set.fullName()]))
	}
	for _, chain := range r.Chains {
		b.WriteString("\n" + chain.String())
	}
	return b.String() + "}\n"
}
