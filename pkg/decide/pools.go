package decide

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/placement"
)

// gateway is a Gateway with what this decision found out about it.
type gateway struct {
	*Gateway
	members []*node
	pools   []*pool
	records []*record
	// shared is the one NodeIP or NextHops record, and defaults are the records claimed as default.
	shared   *record
	defaults []*record
	// overlaps says which older gateways take addresses out of the pools.
	overlaps []string
}

// pool is a pool, less the addresses that are never handed out.
type pool struct {
	*poolSpec
	gateway *gateway
	set     *netipx.IPSet
	free    [2]cursor
	members []*node
	// candidates are the members that can use the route.
	candidates []int
}

// cursor is the ranges that may still have an address that was never used.
type cursor []netipx.IPRange

// neverHandedOut cannot be the source of a packet that leaves a host.
var neverHandedOut = ParsePrefixes([]string{
	"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255", "::/64", "fe80::/10", "ff00::/8",
})

// openGateways works out each gateway's nodes and pools. Older gateways come first, and keep the
// addresses that a younger one lists too.
func (d *Decision) openGateways() {
	sorted := slices.SortedFunc(slices.Values(d.in.Gateways), func(a, b *Gateway) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.Name, b.Name))
	})
	reserved := d.reservedAddresses()
	var older []*pool
	for _, spec := range sorted {
		g := &gateway{Gateway: spec}
		for _, n := range d.nodes {
			if g.nodes.Matches(n.Labels) {
				g.members = append(g.members, n)
			}
		}
		for i := range g.specs {
			p := g.openPool(&g.specs[i], reserved, older)
			g.pools, older = append(g.pools, p), append(older, p)
		}
		d.gateways, d.gatewayNamed[g.Name] = append(d.gateways, g), g
		if g.clusterDefault && d.defaultGateway == nil {
			d.defaultGateway = g
		}
	}
}

// reservedAddresses belong to nodes, routers and next hops.
func (d *Decision) reservedAddresses() *netipx.IPSet {
	var reserved netipx.IPSetBuilder
	for _, prefix := range neverHandedOut {
		reserved.AddPrefix(prefix)
	}
	for _, n := range d.nodes {
		for _, addr := range slices.Concat(n.Addresses, n.interfaces) {
			reserved.Add(addr)
		}
	}
	for _, g := range d.in.Gateways {
		for _, hop := range g.staticHops {
			reserved.Add(hop)
		}
		for _, spec := range g.specs {
			if spec.route != nil {
				for _, via := range ParsePrefixes(spec.route.Via) {
					reserved.AddPrefix(via)
				}
			}
		}
	}
	return mustSet(&reserved)
}

// mustSet builds a set. A builder fails only on invalid addresses, and all here were parsed.
func mustSet(builder *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := builder.IPSet()
	return set
}

func (g *gateway) openPool(spec *poolSpec, reserved *netipx.IPSet, older []*pool) *pool {
	var builder netipx.IPSetBuilder
	for _, r := range slices.Concat(spec.ranges[:]...) {
		builder.AddRange(r)
	}
	listed := mustSet(&builder)
	builder.RemoveSet(reserved)
	for _, other := range older {
		if listed.Overlaps(other.set) {
			builder.RemoveSet(other.set)
			g.overlaps = append(g.overlaps, fmt.Sprintf("%s shares addresses with %s of gateway %s, which keeps them",
				spec, other, other.gateway.Name))
		}
	}
	p := &pool{poolSpec: spec, gateway: g, set: mustSet(&builder)}
	p.free = cursors(p.set)
	for _, n := range g.members {
		if spec.selector.Matches(n.Labels) {
			p.members = append(p.members, n)
			if fault, _ := n.routeFault(spec.routeText); fault == "" {
				p.candidates = append(p.candidates, n.index)
			}
		}
	}
	return p
}

// cursors orders a pool's addresses for handing out. The first address of an IPv6 /64 comes last,
// because the routers of that network answer for it (RFC 4291, section 2.6.1).
func cursors(set *netipx.IPSet) (free [2]cursor) {
	var anycast cursor
	for _, r := range set.Ranges() {
		from, f := r.From(), familyOf(r.From())
		if f == ipv6 && from != r.To() && from == netip.PrefixFrom(from, 64).Masked().Addr() {
			anycast, r = append(anycast, netipx.IPRangeFrom(from, from)), netipx.IPRangeFrom(from.Next(), r.To())
		}
		free[f] = append(free[f], r)
	}
	free[ipv6] = append(free[ipv6], anycast...)
	return free
}

// poolOf returns the pool that has an address, or nil.
func (g *gateway) poolOf(addr netip.Addr) *pool {
	return find(g.pools, func(p *pool) bool { return p.set.Contains(addr) })
}

// find returns the first item that matches, or nil.
func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

// pairsWith reports whether one record can have addresses of both pools: it has only one route
// and one list of nodes.
func (p *pool) pairsWith(other *pool) bool {
	return p == other || p.routeText == other.routeText && p.selector.String() == other.selector.String()
}

// sources returns the pools from which an address of this pool gets its partner of a family.
func (p *pool) sources(f family) []*pool {
	if len(p.ranges[f]) > 0 {
		return []*pool{p}
	}
	var sources []*pool
	for _, other := range p.gateway.pools {
		if len(other.ranges[f]) > 0 && p.pairsWith(other) {
			sources = append(sources, other)
		}
	}
	return sources
}

// nextFree returns the address that a pool would hand out next, without taking it: the lowest
// that was not freed lately, else the one that was freed first.
func (d *Decision) nextFree(p *pool, f family) (netip.Addr, bool) {
	isFree := func(addr netip.Addr) bool { return d.taken[addr] == nil && addr != p.gateway.defaultPair[f] }
	for free := &p.free[f]; len(*free) > 0; {
		r := (*free)[0]
		switch addr := r.From(); {
		case isFree(addr) && !d.wasReleased[addr]:
			return addr, true
		case addr == r.To():
			*free = (*free)[1:]
		default:
			(*free)[0] = netipx.IPRangeFrom(addr.Next(), r.To())
		}
	}
	for _, addr := range d.released {
		if familyOf(addr) == f && p.set.Contains(addr) && isFree(addr) {
			return addr, true
		}
	}
	return netip.Addr{}, false
}

// skipUsed moves every cursor to its first free address, so that Admit need not search.
func (d *Decision) skipUsed() {
	for _, g := range d.gateways {
		for _, p := range g.pools {
			d.completed(pair{}, p)
		}
	}
}

// completed fills a pair's missing families from a pool, and reports whether it found an address
// for every family that the pool offers.
func (d *Decision) completed(addresses pair, p *pool) (pair, bool) {
	whole := true
	for _, f := range families {
		if addresses[f].IsValid() {
			continue
		}
		sources := p.sources(f)
		for _, source := range sources {
			if addr, found := d.nextFree(source, f); found {
				addresses[f] = addr
				break
			}
		}
		whole = whole && (addresses[f].IsValid() || len(sources) == 0)
	}
	return addresses, whole
}

// room says how well a pool's nodes could take one more address. Lower is better.
type room int

const (
	roomForFailure room = iota // A serving node has room, and the loss of any node leaves enough.
	roomNow
	roomForFailureLater // As roomForFailure, once the nodes serve.
	roomLater
	noRoom
)

// room judges by the caps of all of the pool's nodes, serving or not, because an address stays in
// its pool for good while a node is only away for a time.
func (p *pool) room() room {
	var load, held, listed, largest int64
	serving := false
	for _, n := range p.members {
		limit := n.limit()
		load, held, listed = load+int64(n.load), held+int64(limit), listed+int64(n.state.MaxListed)
		largest = max(largest, int64(limit))
		serving = serving || n.load < limit && n.state.Health == placement.Serving && !n.Draining &&
			slices.Contains(p.candidates, n.index)
	}
	survives := len(p.members) == 1 || load < held-largest && 2*(load+1) <= listed
	switch {
	case serving && survives:
		return roomForFailure
	case serving:
		return roomNow
	case load >= held:
		return noRoom
	case survives:
		return roomForFailureLater
	}
	return roomLater
}

// expect counts an address that has no holder yet against the node that is likely to get it.
func (p *pool) expect() {
	var least *node
	for _, n := range p.members {
		if n.load < n.limit() && (least == nil || n.load < least.load) {
			least = n
		}
	}
	if least != nil {
		least.load++
	}
}

// choosePool returns the next addresses of the first pool with the best room.
func (d *Decision) choosePool(g *gateway) (pair, *verdict) {
	var (
		chosen    *pool
		addresses pair
		best      room
		stocked   []*pool
	)
	for _, p := range g.pools {
		if len(p.ranges[ipv4])+len(p.ranges[ipv6]) == 0 {
			continue
		}
		next, whole := d.completed(pair{}, p)
		if !whole {
			continue
		}
		stocked = append(stocked, p)
		if room := p.room(); chosen == nil || room < best {
			chosen, addresses, best = p, next, room
		}
	}
	switch {
	case chosen == nil:
		return pair{}, because(v1beta1.ReasonPoolExhausted, "gateway %s has no free address: add addresses to its pools", g.Name)
	case best == noRoom && len(stocked) > 1:
		// Which pool is right depends on which nodes get room, so the choice waits.
		return pair{}, d.whyNoHolder(g, chosen.members, chosen.routeText)
	}
	return addresses, nil
}
