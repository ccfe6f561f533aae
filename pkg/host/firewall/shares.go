package firewall

import (
	"fmt"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"github.com/outflow-io/outflow/pkg/host/nft"
)

// Pods declares the map of a family's local pods.
func Pods(f nft.Family) nft.Set { return nft.Set{Family: f, Name: podsMap, Of: nft.AddressToVerdict} }

// Bystander is the entry of a pod that no policy selects.
func Bystander(addr netip.Addr) nft.Element { return nft.Element{Set: podsMap, Addr: addr} }

// Source returns the share of a local pod's address. Class is zero for a bystander.
func Source(addr netip.Addr, class uint32, handed bool) nft.Ruleset {
	elements := []nft.Element{Bystander(addr)}
	if class != 0 {
		elements[0].Chain = classChain(class)
	}
	if handed {
		elements = append(elements, nft.Element{Set: handedSet, Addr: addr})
	}
	return nft.Ruleset{Elements: elements}
}

// PoolAddress returns the share of a pool address that this node translates to.
func PoolAddress(addr netip.Addr) nft.Ruleset {
	return nft.Ruleset{Elements: []nft.Element{{Set: poolSet, Addr: addr}}}
}

// HostAddress returns the share of an address that the host owns and the bridge knows as transit.
func HostAddress(transit, addr netip.Addr) nft.Ruleset {
	return nft.Ruleset{Elements: []nft.Element{{Set: transitMap, Addr: transit, Other: addr}}}
}

// Hop returns the share of an external next hop and its port.
func Hop(port string, addr netip.Addr) nft.Ruleset {
	return nft.Ruleset{Elements: []nft.Element{{Set: hopsSet, Addr: addr, Interface: port}}}
}

// Policy is what the host needs to know of a policy.
type Policy struct {
	ID uint32
	// To is sorted.
	To []netipx.IPRange
	// Ports is empty for all traffic.
	Ports []Ports
	// Strict policies never fall back to the node's address.
	Strict bool
	// A lenient policy that Yields is strict wherever a later Backstop covers too.
	Yields, Backstop bool
}

// Ports is a range of destination ports.
type Ports struct {
	Protocol    uint8
	First, Last uint16
}

func classChain(class uint32) string { return fmt.Sprintf("class_%x", class) }

func (p Policy) setName() string { return fmt.Sprintf("policy_%x_to", p.ID) }

func (p Policy) in(f nft.Family) []netipx.IPRange {
	first6 := sort.Search(len(p.To), func(i int) bool { return p.To[i].From().Is6() })
	if f == nft.IP {
		return p.To[:first6]
	}
	return p.To[first6:]
}

// Destinations returns a policy's own share: a set for each family in which it has several ranges.
func Destinations(p Policy) (share nft.Ruleset) {
	for _, f := range families {
		if to := p.in(f); len(to) > 1 {
			share.Sets = append(share.Sets, nft.Set{Family: f, Name: p.setName(), Of: nft.Ranges})
			share.Elements = append(share.Elements, ranges(p.setName(), to)...)
		}
	}
	return share
}

// Class returns the share of a class, given its policies with the winner first.
func Class(class uint32, policies []Policy) nft.Ruleset {
	main := nft.Chain{Name: classChain(class)}
	backstops := nft.Chain{Name: main.Name + "_backstops"}
	yielded := false
	for i, p := range policies {
		next := lenientChain
		if p.Strict {
			next = strictChain
		} else if p.Yields && slices.ContainsFunc(policies[i:], func(p Policy) bool { return p.Backstop }) {
			next, yielded = backstops.Name, true
		}
		main.Rules = append(main.Rules, p.rules(nft.Goto(next))...)
		if p.Backstop && yielded {
			backstops.Rules = append(backstops.Rules, p.rules(nft.Goto(strictChain))...)
		}
	}
	if !yielded {
		return nft.Ruleset{Chains: []nft.Chain{main}}
	}
	backstops.Rules = append(backstops.Rules, nft.Rule{nft.Goto(lenientChain)})
	return nft.Ruleset{Chains: []nft.Chain{main, backstops}}
}

// rules gives a verdict to what the policy covers.
func (p Policy) rules(verdict nft.Expr) (rules []nft.Rule) {
	for _, to := range p.addressMatches() {
		if len(p.Ports) == 0 {
			rules = append(rules, slices.Concat(to, nft.Rule{verdict}))
		}
		for _, ports := range p.Ports {
			rules = append(rules, slices.Concat(to, nft.Rule{nft.Dport(ports.Protocol, ports.First, ports.Last), verdict}))
		}
	}
	return rules
}

func (p Policy) addressMatches() (matches []nft.Rule) {
	whole := func(r netipx.IPRange) bool { return r.From().IsUnspecified() && !r.To().Next().IsValid() }
	if len(p.To) == len(families) && whole(p.To[0]) && whole(p.To[1]) {
		return []nft.Rule{{}}
	}
	for _, f := range families {
		switch to := p.in(f); {
		case len(to) > 1:
			matches = append(matches, nft.Rule{f.Daddr().In(p.setName())})
		case len(to) == 1 && whole(to[0]):
			matches = append(matches, nft.Rule{f.Only()})
		case len(to) == 1:
			matches = append(matches, nft.Rule{f.Daddr().Between(to[0].From(), to[0].To())})
		}
	}
	return matches
}
