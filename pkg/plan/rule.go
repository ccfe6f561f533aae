package plan

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Rule is what a policy says about a connection from one of its pods.
type Rule struct {
	Name    Name
	Reach   *Reach
	Failure Failure
}

// Failure is a failure policy, together with how it ranks against others.
type Failure uint8

// The failure policies.
const (
	// Drop is a namespaced policy's Drop.
	Drop Failure = iota
	// ClusterDrop is a cluster policy's Drop. It is the backstop of any TenantSNAT that wins over it.
	ClusterDrop
	// TenantSNAT is a namespaced policy's NodeSNAT.
	TenantSNAT
	// ClusterSNAT is a cluster policy's NodeSNAT.
	ClusterSNAT
)

// Drops reports whether the failure policy is Drop.
func (f Failure) Drops() bool { return f == Drop || f == ClusterDrop }

// Reach is the destinations that a policy covers, apart from those inside the cluster.
type Reach struct {
	To, Except *netipx.IPSet
	// Ranges is To without Except.
	Ranges []netipx.IPRange
	// Ports is empty for all traffic.
	Ports []Ports
}

// Protocol is an IP protocol number.
type Protocol uint8

// The protocols that have ports.
const (
	TCP  Protocol = 6
	UDP  Protocol = 17
	SCTP Protocol = 132
)

// Ports is a range of destination ports, both ends included.
type Ports struct {
	Protocol    Protocol
	First, Last uint16
}

// Destination is where a connection goes, after any Service has been resolved.
type Destination struct {
	Addr     netip.Addr
	Protocol Protocol
	Port     uint16
}

// Covers reports whether the destination is within reach.
func (r *Reach) Covers(to Destination) bool {
	return r.To.Contains(to.Addr) && !r.Except.Contains(to.Addr) &&
		(len(r.Ports) == 0 || slices.ContainsFunc(r.Ports, func(p Ports) bool {
			return p.Protocol == to.Protocol && p.First <= to.Port && to.Port <= p.Last
		}))
}

// Verdict is the outcome of priority for one connection. Both fields may be nil.
type Verdict struct {
	Winner *Member
	// Backstop takes over when the winner, a TenantSNAT policy, has no gateway.
	Backstop *Member
}

// Strict reports whether the connection may never leave with the node's address.
func (v Verdict) Strict() bool {
	return v.Winner != nil && (v.Winner.Failure.Drops() || v.Backstop != nil)
}

// Decide says which policy covers a connection to the outside. The flows and the nftables rules
// of a class are this function, compiled.
func (c *Class) Decide(to Destination) Verdict {
	var verdict Verdict
	for i := range c.Members {
		member := &c.Members[i]
		switch {
		case !member.Reach.Covers(to):
		case verdict.Winner == nil:
			verdict.Winner = member
		case verdict.Winner.Failure == TenantSNAT && member.Failure == ClusterDrop:
			verdict.Backstop = member
			return verdict
		}
	}
	return verdict
}

// Union returns the addresses that are in any of the sets.
func Union(sets ...*netipx.IPSet) *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, set := range sets {
		b.AddSet(set)
	}
	return built(&b)
}

// Without returns the addresses of a set that are in none of the others.
func Without(set *netipx.IPSet, others ...*netipx.IPSet) *netipx.IPSet {
	var b netipx.IPSetBuilder
	b.AddSet(set)
	b.RemoveSet(Union(others...))
	return built(&b)
}

// SetOf returns the union of valid prefixes.
func SetOf(prefixes ...netip.Prefix) *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, prefix := range prefixes {
		b.AddPrefix(prefix)
	}
	return built(&b)
}

func built(b *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := b.IPSet() // Only invalid input is an error, and it is left out.
	return set
}
