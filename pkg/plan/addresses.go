package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// Linger is how long a node still translates an address after it has left the list. Sources and
// routers learn of a move at different moments, and their packets meanwhile should arrive.
const Linger = 2 * time.Second

// Self is this node in a list of nodes.
const Self NodeID = 0

// record is an AddressObject, parsed.
type record struct {
	*AddressObject
	addrs []netip.Addr
	way   Way
}

// claim is something that a record names. Only one field is set.
type claim struct {
	addr       netip.Addr
	slot       uint32
	owner      v1beta1.Owner
	gatewayPod Name
}

func parseRecord(o *AddressObject) *record {
	r := &record{AddressObject: o, addrs: parseAddrs(o.Spec.IPv4, o.Spec.IPv6)}
	if o.Spec.Type == v1beta1.NextHopsAddress {
		r.way = ViaExternalHops
		if slices.ContainsFunc(o.Spec.Hops, func(hop v1beta1.Hop) bool { return hop.Pod != nil }) {
			r.way = ViaGatewayPods
		}
	}
	return r
}

// parseAddrs reads what the controller wrote, leaving out empty fields.
func parseAddrs(texts ...string) (addrs []netip.Addr) {
	for _, text := range texts {
		if text == "" {
			continue
		}
		if addr, err := ipset.ParseAddr(text); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func (r *record) id() TunnelID { return TunnelID(r.Spec.TunnelID) }

func slotOf(id TunnelID) claim { return claim{slot: uint32(id)%v1beta1.TunnelIDSlots + 1} }

// exclusive returns the claims that no other record may share.
func (r *record) exclusive() []claim {
	claims := []claim{slotOf(r.id())}
	for _, addr := range r.addrs {
		claims = append(claims, claim{addr: addr})
	}
	return claims
}

func byAge(a, b *record) int {
	return cmp.Or(a.Spec.AllocatedAt.Compare(b.Spec.AllocatedAt.Time), cmp.Compare(a.Name, b.Name))
}

// counts reports whether a record is the earliest with its addresses and tunnel id. A restore
// from backup can bring rivals, until the controller removes the later.
func (p *Planner) counts(r *record) bool {
	return !slices.ContainsFunc(r.exclusive(), func(c claim) bool { return slices.MinFunc(p.claimants[c], byAge) != r })
}

// recordOf returns the address of a policy's pods in a namespace, or nil.
func (p *Planner) recordOf(policy *policy, namespace string) (earliest *record) {
	owner := v1beta1.Owner{Namespace: policy.Namespace, Name: policy.Name.Name}
	candidates := p.claimants[claim{owner: owner}]
	if policy.perNamespace() {
		owner.ForNamespace = namespace
		// Next hops have no address to give each namespace, so they serve them all.
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(r *record) bool { return r.way == ViaNodes })
		candidates = append(candidates, p.claimants[claim{owner: owner}]...)
	}
	for _, r := range candidates {
		if policy.fits(r) && p.counts(r) && (earliest == nil || byAge(r, earliest) < 0) {
			earliest = r
		}
	}
	return earliest
}

func (p *Planner) recordByID(id TunnelID) *record {
	for _, r := range p.claimants[slotOf(id)] {
		if r.id() == id && p.counts(r) {
			return r
		}
	}
	return nil
}

func (p *Planner) isGatewayPod(name Name) bool { return len(p.claimants[claim{gatewayPod: name}]) > 0 }

func (p *Planner) replaceRecord(name string, now *AddressObject) {
	old := p.records[name]
	if old != nil {
		p.indexRecord(old, false)
		delete(p.records, name)
	}
	if now == nil {
		return
	}
	r := parseRecord(now)
	p.records[name] = r
	p.indexRecord(r, true)
	if r.lists(p.self) {
		delete(p.leaving, r.id())
	} else if address := p.Address(r.id()); address != nil && slices.Contains(address.Nodes, Self) {
		p.leaving[r.id()] = time.Time{}
	}
}

func (r *record) lists(node string) bool { return slices.Contains(r.Spec.Nodes, node) }

func (p *Planner) indexRecord(r *record, in bool) {
	for _, c := range r.exclusive() {
		p.claimants.put(c, r, in)
		for _, rival := range p.claimants[c] {
			if rival != r {
				p.touchRecord(rival)
			}
		}
	}
	for _, owner := range r.Spec.Owners {
		p.claimants.put(claim{owner: owner}, r, in)
	}
	for _, hop := range r.Spec.Hops {
		if hop.Pod != nil && hop.Pod.Node == p.self {
			p.claimants.put(claim{gatewayPod: Name{hop.Pod.Namespace, hop.Pod.Name}}, r, in)
			p.touchNamespace(hop.Pod.Namespace)
		}
	}
	p.touchRecord(r)
}

func (p *Planner) touchRecord(r *record) {
	p.dirty.addresses.add(r.id())
	p.dirty.exits = p.dirty.exits || r.Spec.Type != v1beta1.PoolAddress || r.Spec.Route != nil
	for _, owner := range r.Spec.Owners {
		policy := p.policies[Name{owner.Namespace, owner.Name}]
		if policy == nil {
			continue
		}
		p.dirty.policies.add(policy.id)
		// A source depends on its policies' addresses only where next hops are among them.
		if r.way != ViaNodes || p.hasHops(owner) || p.hasHops(v1beta1.Owner{Namespace: owner.Namespace, Name: owner.Name}) {
			p.dirty.selectors = append(p.dirty.selectors, policy)
		}
	}
}

func (p *Planner) hasHops(owner v1beta1.Owner) bool {
	return slices.ContainsFunc(p.claimants[claim{owner: owner}], func(r *record) bool { return r.way != ViaNodes })
}

// expire starts and ends the lingering of addresses.
func (p *Planner) expire(now time.Time) {
	for id, until := range p.leaving {
		if until.IsZero() {
			p.leaving[id] = now.Add(Linger)
		} else if !now.Before(until) {
			delete(p.leaving, id)
			p.dirty.addresses.add(id)
			p.dirty.exits = true
		}
	}
}

func (p *Planner) serves(r *record) bool {
	_, leaving := p.leaving[r.id()]
	return leaving || r.lists(p.self)
}

// familiesOf returns the families in which an address can carry traffic.
func (p *Planner) familiesOf(r *record) []Family {
	has := func(addrs []netip.Addr, family Family) bool {
		return slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return FamilyOf(addr) == family })
	}
	return slices.DeleteFunc([]Family{IPv4, IPv6}, func(family Family) bool {
		switch r.Spec.Type {
		case v1beta1.NextHopsAddress:
			return false
		case v1beta1.NodeAddress:
			return slices.ContainsFunc(r.Spec.Nodes, func(node string) bool { return !has(p.nodeIP(node), family) })
		default:
			return !has(r.addrs, family)
		}
	})
}

func (p *Planner) updateAddresses() {
	for _, id := range sorted(p.dirty.addresses) {
		var part Part
		if r := p.recordByID(id); r != nil && (p.users.ofAddress[id] > 0 || p.serves(r)) {
			part = p.address(r)
		}
		p.put(Key{Kind: AddressPart, ID: uint32(id)}, part)
	}
}

func (p *Planner) address(r *record) *Address {
	a := &Address{
		ID: r.id(), Name: r.Name, Type: r.Spec.Type, Addrs: r.addrs,
		Used: p.users.ofAddress[r.id()] > 0, Served: p.serves(r), Hops: p.hops(r),
	}
	if r.Spec.Type == v1beta1.NodeAddress {
		a.Addrs = p.nodeIP(p.self)
	}
	for _, partner := range parseAddrs(r.Spec.Partner) {
		a.Partner = partner
	}
	if a.Served && r.hostOwned() {
		a.Transit = p.transits.numbers[r.Name]
		a.Served = a.Transit != 0
	}
	if a.Served && r.Spec.Route != nil {
		a.Exit = ExitID(p.exitIDs.numbers[r.Spec.Route.String()])
		a.Served = a.Exit != 0
	}
	for _, name := range r.Spec.Nodes {
		if id, ok := p.nodeID(name); ok && (id != Self || a.Served) {
			a.Nodes = append(a.Nodes, id)
		}
	}
	for _, name := range sorted(p.absent) {
		if id, ok := p.nodeID(name); ok && a.Served {
			a.Absent = append(a.Absent, id)
		}
	}
	return a
}

func (r *record) hostOwned() bool {
	return r.Spec.Type == v1beta1.StaticAddress || r.Spec.Type == v1beta1.NodeAddress
}

// HostOwns reports whether one of a served address's Addrs is on an interface of the host. The
// bridge then translates to a transit address instead. Any other is announced by the agent.
func (a *Address) HostOwns(addr netip.Addr) bool { return a.Transit != 0 && addr != a.Partner }

// peers returns the nodes through which the address is reached.
func (a *Address) peers() []NodeID {
	nodes := slices.Clone(a.Nodes)
	for _, hop := range a.Hops {
		nodes = append(nodes, hop.Node)
	}
	return nodes
}
