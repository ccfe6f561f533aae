package decide

import (
	"cmp"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// bind finds a record for each claim that has none, oldest policy first. Claims for a particular
// address go before those that would take any.
func (d *Decision) bind(policies []*policy) {
	waiting := filter(policies, func(p *policy) bool {
		return p.refused == nil && slices.ContainsFunc(p.claims, claim.isOpen)
	})
	for _, particular := range []bool{true, false} {
		for _, p := range waiting {
			hints := p.Notes.hints()
			for i := range p.claims {
				c := &p.claims[i]
				hint := hints[c.owner.ForNamespace]
				if !c.isOpen() || particular && p.named.isEmpty() && !d.isUsable(p.gateway, hint) {
					continue
				}
				var r *record
				if r, c.refused = d.recordFor(p, c.owner, hint); r != nil {
					r.give(c, true)
				}
			}
		}
	}
}

func (c claim) isOpen() bool { return c.record == nil && c.refused == nil }

// recordFor is the table of what a policy gets for what it says.
func (d *Decision) recordFor(p *policy, owner v1beta1.Owner, hint pair) (*record, *verdict) {
	switch g := p.gateway; {
	case g.nextHops:
		return d.sharedRecord(g, v1beta1.NextHopsAddress)
	case p.useNodeIP:
		return d.sharedRecord(g, v1beta1.NodeAddress)
	case !p.named.isEmpty():
		return d.namedRecord(g, owner, p.named, hint)
	case p.allocator == v1beta1.AllocateDefault, p.allocator == "" && !g.defaultPair.isEmpty():
		return d.defaultRecord(g, owner, hint)
	default:
		return d.freshRecord(g, v1beta1.ClaimOwn, hint)
	}
}

func (d *Decision) sharedRecord(g *gateway, kind v1beta1.AddressType) (*record, *verdict) {
	if g.shared != nil {
		return g.shared, nil
	}
	return d.create(g, v1beta1.AddressSpec{Type: kind}, pair{})
}

func (d *Decision) defaultRecord(g *gateway, owner v1beta1.Owner, hint pair) (*record, *verdict) {
	switch {
	case !g.defaultPair.isEmpty():
		return d.namedRecord(g, owner, g.defaultPair, hint)
	case len(g.defaults) > 0:
		return g.defaults[0], nil
	}
	return d.freshRecord(g, v1beta1.ClaimDefault, hint)
}

// freshRecord allocates the hinted addresses if they are free, else the next of the best pool.
func (d *Decision) freshRecord(g *gateway, how v1beta1.Claim, hint pair) (*record, *verdict) {
	if d.takerOf(hint) == leaving {
		return nil, beingReleased(hint)
	}
	addresses := hint
	if !d.isUsable(g, hint) {
		var refused *verdict
		if addresses, refused = d.choosePool(g); refused != nil {
			return nil, refused
		}
	}
	return d.create(g, v1beta1.AddressSpec{Type: v1beta1.PoolAddress, Claim: how}, addresses)
}

// isUsable reports whether a hint is for addresses that the policy could as well have named.
func (d *Decision) isUsable(g *gateway, hint pair) bool {
	return !hint.isEmpty() && d.takerOf(hint) == nil && !g.isDefault(hint) && g.checkPools(hint) == nil
}

// isDefault reports whether one of the addresses is the gateway's default.
func (g *gateway) isDefault(addresses pair) bool {
	for addr := range addresses.all {
		if g.defaultPair[familyOf(addr)] == addr {
			return true
		}
	}
	return false
}

// namedRecord shares the record that has the addresses, or creates it.
func (d *Decision) namedRecord(g *gateway, owner v1beta1.Owner, named, hint pair) (*record, *verdict) {
	if r := d.takerOf(named); r != nil {
		if refused := d.checkSharing(g, r, owner, named); refused != nil {
			return nil, refused
		}
		return r, nil
	}
	spec := v1beta1.AddressSpec{Type: v1beta1.PoolAddress, Claim: v1beta1.ClaimNamed}
	if g.isDefault(named) {
		for addr := range g.defaultPair.all {
			if other := named[familyOf(addr)]; other.IsValid() && other != addr {
				return nil, because(v1beta1.ReasonAddressConflict, "the default address of gateway %s is %s: name that pair, or neither half",
					g.Name, g.defaultPair)
			}
		}
		spec.Claim = v1beta1.ClaimDefault
		named = d.extended(g, named, g.defaultPair)
	} else if static, ok := g.asStatic(hint); ok && hint.includes(named) && d.takerOf(hint) == nil && !g.isDefault(hint) {
		return d.create(g, static, hint)
	} else if static, ok := g.asStatic(named); ok {
		return d.create(g, static, named)
	}
	if refused := g.checkPools(named); refused != nil {
		return nil, refused
	}
	if spec.Claim == v1beta1.ClaimDefault || !g.isDefault(hint) {
		named = d.extended(g, named, hint)
	}
	return d.create(g, spec, named)
}

// extended fills the family that a pair lacks from another pair, if that address is free and of
// a pool that goes with it.
func (d *Decision) extended(g *gateway, addresses, from pair) pair {
	for addr := range from.all {
		both := addresses
		both[familyOf(addr)] = cmp.Or(both[familyOf(addr)], addr)
		if d.taken[addr] == nil && g.checkPools(both) == nil {
			addresses = both
		}
	}
	return addresses
}

// checkSharing says why an owner cannot share the record that has one of the addresses it names.
func (d *Decision) checkSharing(g *gateway, r *record, owner v1beta1.Owner, named pair) *verdict {
	if r == leaving {
		return beingReleased(named)
	}
	user := describe(r.Spec.Owners[0])
	if d.orphans[r.Spec.Owners[0]] {
		user += ", which is missing but may be restored (to free the address now, delete EgressAddress " + r.Name + ")"
	}
	switch {
	case r.gateway != g:
		return because(v1beta1.ReasonAddressConflict, "%s is in use on gateway %s, by %s", r.pair, r.Spec.Gateway, user)
	case r.Spec.Claim == v1beta1.ClaimOwn:
		return because(v1beta1.ReasonAddressConflict, "%s cannot be shared: it was allocated to %s", r.pair, user)
	case !r.pair.includes(named):
		return because(v1beta1.ReasonAddressConflict, "%s is not the same pair as %s, which is in use by %s", named, r.pair, user)
	case !r.isOpenTo(owner):
		return because(v1beta1.ReasonAddressConflict, "gateway %s has addressSharing Namespace, and %s is in use by %s", g.Name, r.pair, user)
	}
	return nil
}

func beingReleased(addresses pair) *verdict {
	return because(v1beta1.ReasonPending, "%s is being released", addresses)
}

// checkPools says why the gateway's pools cannot give the addresses as a pair.
func (g *gateway) checkPools(addresses pair) *verdict {
	var home *pool
	for addr := range addresses.all {
		p := g.poolOf(addr)
		switch {
		case p == nil && g.hasStatic(pair{addr}):
			return because(v1beta1.ReasonAddressNotInPool, "%s is on a node's interface, so its partner must be on that node too, or in "+
				"a pool of that node that has no route", addr)
		case p == nil:
			return because(v1beta1.ReasonAddressNotInPool, "%s is neither an address that the pools of gateway %s hand out, nor on "+
				"an interface of one of its nodes", addr, g.Name)
		case home != nil && !home.pairsWith(p):
			return because(v1beta1.ReasonAddressNotInPool, "%s are from %s and %s, whose nodes or routes differ: name a pair from one pool",
				addresses, home, p)
		}
		home = p
	}
	return nil
}
