package plan

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
)

// Parts returns the whole plan as of the last Update, in order of keys.
func (p *Planner) Parts() []Part {
	var all []Part
	for _, parts := range p.parts {
		all = append(all, slices.SortedFunc(maps.Values(parts), byKey)...)
	}
	return all
}

// All yields the plan's parts of one type, in no order.
func All[T Part](p *Planner) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, parts := range p.parts {
			for _, part := range parts {
				if part, ok := part.(T); !ok {
					break
				} else if !yield(part) {
					return
				}
			}
		}
	}
}

func partAt[T Part](p *Planner, key Key) T {
	part, _ := p.parts[key.Kind][key].(T)
	return part
}

// Node returns the node's part, or nil before the first Update.
func (p *Planner) Node() *Node { return partAt[*Node](p, Key{Kind: NodePart}) }

// Peer returns a peer, or nil.
func (p *Planner) Peer(id NodeID) *Peer { return partAt[*Peer](p, Key{Kind: PeerPart, ID: uint32(id)}) }

// Exit returns an exit, or nil.
func (p *Planner) Exit(id ExitID) *Exit { return partAt[*Exit](p, Key{Kind: ExitPart, ID: uint32(id)}) }

// Address returns an address that this node uses or serves, or nil.
func (p *Planner) Address(id TunnelID) *Address {
	return partAt[*Address](p, Key{Kind: AddressPart, ID: uint32(id)})
}

// Policy returns a policy that selects a local pod, or nil.
func (p *Planner) Policy(id PolicyID) *Policy {
	return partAt[*Policy](p, Key{Kind: PolicyPart, ID: uint32(id)})
}

// PolicyName returns the name of any policy, whether or not it selects a local pod.
func (p *Planner) PolicyName(id PolicyID) Name {
	if policy := p.policiesByID[id]; policy != nil {
		return policy.Name
	}
	return Name{}
}

// Class returns a class, or nil.
func (p *Planner) Class(id ClassID) *Class {
	return partAt[*Class](p, Key{Kind: ClassPart, ID: uint32(id)})
}

// Source returns a local pod's address, or nil if no known pod owns it.
func (p *Planner) Source(addr netip.Addr) *Source {
	return partAt[*Source](p, Key{Kind: SourcePart, Addr: addr})
}

// Knows reports whether the pod at an address is known well enough to say which policies select it.
func (p *Planner) Knows(addr netip.Addr) bool {
	return p.Source(addr) != nil && !p.strangers.has(addr)
}

// Decide says which policy covers a connection from a local address.
func (p *Planner) Decide(from netip.Addr, to Destination) Verdict {
	return p.Node().Decide(p.Source(from), p.Class, to)
}

// Decide is Planner.Decide for a copy of the plan. The source may be nil.
func (n *Node) Decide(source *Source, class func(ClassID) *Class, to Destination) Verdict {
	if source == nil || source.Class == 0 || n.Inside.Contains(to.Addr) {
		return Verdict{}
	}
	return class(source.Class).Decide(to)
}

// Numbers are the plan's scarce numbers by name. Two names often hash to the same one, so an agent
// saves them: a restart must not hand one exit's or address's number to another.
type Numbers struct {
	Exits    map[string]uint32 `json:"exits,omitempty"`
	Links    map[string]uint32 `json:"links,omitempty"`
	Transits map[string]uint32 `json:"transits,omitempty"`
}

// Numbers returns a copy of the numbers in use.
func (p *Planner) Numbers() Numbers {
	return Numbers{maps.Clone(p.exitIDs.numbers), maps.Clone(p.linkPorts.numbers), maps.Clone(p.transits.numbers)}
}

// Equal reports whether both give the same numbers.
func (n Numbers) Equal(other Numbers) bool {
	return maps.Equal(n.Exits, other.Exits) && maps.Equal(n.Links, other.Links) && maps.Equal(n.Transits, other.Transits)
}

// Restore takes over saved numbers. Call it before the first Update.
func (p *Planner) Restore(saved Numbers) {
	for to, numbers := range map[*numbering]map[string]uint32{&p.exitIDs: saved.Exits, &p.linkPorts: saved.Links, &p.transits: saved.Transits} {
		for name, number := range numbers {
			to.reserve(name, number)
		}
	}
}
