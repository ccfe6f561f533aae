package decide

import (
	"net/netip"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

func (g *gateway) hasStatic(addresses pair) bool {
	return slices.ContainsFunc(g.members, func(n *node) bool { return n.has(addresses) })
}

// own returns the record's addresses without a static one's partner.
func (r *record) own() pair {
	own := r.pair
	if partner, err := netip.ParseAddr(r.Spec.Partner); err == nil {
		own[familyOf(partner)] = netip.Addr{}
	}
	return own
}

// canPartner reports whether a pool's addresses can be served beside a static one: from the same
// node, and by the host's routing.
func (p *pool) canPartner(static pair) bool {
	return p != nil && p.route == nil && slices.ContainsFunc(p.members, func(n *node) bool { return n.has(static) })
}

// asStatic returns the spec for addresses that are all on one node's interfaces, or of which one
// is and the other can be its partner.
func (g *gateway) asStatic(addresses pair) (spec v1beta1.AddressSpec, ok bool) {
	spec = v1beta1.AddressSpec{Type: v1beta1.StaticAddress, Claim: v1beta1.ClaimNamed}
	if g.hasStatic(addresses) {
		return spec, true
	}
	for partner := range addresses.all {
		own := addresses
		if own[familyOf(partner)] = (netip.Addr{}); !own.isEmpty() && g.poolOf(partner).canPartner(own) {
			spec.Partner = partner.String()
			return spec, true
		}
	}
	return spec, false
}

// partnered gives a static address a partner from the first pool that has one for it.
func (d *Decision) partnered(r *record) pair {
	for _, p := range r.gateway.pools {
		if !p.canPartner(r.pair) {
			continue
		}
		if both, _ := d.completed(r.pair, p); both != r.pair {
			r.Spec.Partner = both[ipv4+ipv6-familyOf(r.pair.first())].String()
			return both
		}
	}
	return r.pair
}
