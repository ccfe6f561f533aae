package decide

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// record is a Record while it is being decided.
type record struct {
	Record
	// before is the record as the Cluster had it, or nil if it is new.
	before *Record
	pair   pair
	// gateway is nil if the gateway is missing. The record then waits for it, with no nodes.
	gateway *gateway
	pool    *pool
	// used is true if an owner exists and may use the record.
	used bool
	// lacksFamily is true if the pool has run out of the family that the pair lacks.
	lacksFamily bool
	nodes       []*node
}

// leaving stands for any record that is being deleted.
var leaving = &record{}

// adoptRecords takes over the existing records, oldest first, so that the earlier of two that
// claim one address, owner or tunnel id keeps it.
func (d *Decision) adoptRecords() {
	sorted := slices.SortedFunc(slices.Values(d.in.Records), func(a, b *Record) int {
		if order := a.Spec.AllocatedAt.Compare(b.Spec.AllocatedAt.Time); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	})
	for _, addr := range d.in.Released {
		d.release(addr)
	}
	var dropped []*Record
	var renumber []*record
	for _, before := range sorted {
		r := d.adopt(before)
		if r == nil {
			dropped = append(dropped, before)
		} else if !d.reserveID(r.Spec.TunnelID) {
			renumber = append(renumber, r)
		}
	}
	for _, old := range slices.Concat(d.in.Leaving, dropped) {
		d.reserveID(old.Spec.TunnelID)
		addresses, _ := parsePair(old.Spec.IPv4, old.Spec.IPv6)
		for addr := range addresses.all {
			if d.taken[addr] == nil {
				d.taken[addr] = leaving
				d.release(addr)
			}
		}
	}
	d.keepHopIDs()
	for _, r := range renumber {
		r.Spec.TunnelID = cmp.Or(d.newID(), r.Spec.TunnelID)
	}
}

func (d *Decision) release(addr netip.Addr) {
	if !d.wasReleased[addr] {
		d.released, d.wasReleased[addr] = append(d.released, addr), true
	}
}

// adopt keeps a record with those of its owners that still have a right to it, or returns nil.
func (d *Decision) adopt(before *Record) *record {
	r := &record{Record: *before, before: before, gateway: d.gatewayNamed[before.Spec.Gateway]}
	r.pair, _ = parsePair(r.Spec.IPv4, r.Spec.IPv6)
	if !d.isAdmissible(r) {
		return nil
	}
	r.Spec.Owners = make([]v1beta1.Owner, 0, len(before.Spec.Owners))
	for _, owner := range before.Spec.Owners {
		d.adoptOwner(r, owner)
	}
	// Next hops are linked and probed before any policy needs them.
	if len(r.Spec.Owners) == 0 && (r.Spec.Type != v1beta1.NextHopsAddress || r.gateway == nil) {
		return nil
	}
	d.locate(r)
	d.register(r)
	if holder := d.nodeNamed[first(r.Spec.Nodes)]; holder != nil && r.hasAddress() {
		holder.load++
	} else if r.pool != nil && r.used {
		r.pool.expect()
	}
	return r
}

func first(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

func (r *record) hasAddress() bool {
	return r.Spec.Type == v1beta1.PoolAddress || r.Spec.Type == v1beta1.StaticAddress
}

// isAdmissible reports whether a record suits its gateway and repeats no earlier record.
func (d *Decision) isAdmissible(r *record) bool {
	g := r.gateway
	if g != nil && g.nextHops != (r.Spec.Type == v1beta1.NextHopsAddress) {
		return false
	}
	if !r.hasAddress() {
		return g != nil && g.shared == nil
	}
	return !r.pair.isEmpty() && d.takerOf(r.pair) == nil
}

// takerOf returns a record that has one of the addresses, or nil.
func (d *Decision) takerOf(addresses pair) *record {
	return cmp.Or(d.taken[addresses[ipv4]], d.taken[addresses[ipv6]])
}

func (d *Decision) adoptOwner(r *record, owner v1beta1.Owner) {
	p := d.policyNamed[policyOf(owner)]
	if !r.isOpenTo(owner) || p != nil && !p.wants(r) {
		return
	}
	if p != nil {
		if c := p.claimOf(owner); c != nil {
			if c.record == nil {
				r.give(c, p.refused == nil)
			}
			return
		}
		if _, exists := d.in.Namespaces[owner.ForNamespace]; exists || !p.perNamespace() {
			return
		}
	}
	gone := d.in.Gone[owner] || p == nil && d.in.Gone[policyOf(owner)] || d.in.Gone[v1beta1.Owner{ForNamespace: owner.ForNamespace}]
	if !gone && !d.orphans[owner] {
		d.orphans[owner] = true
		r.Spec.Owners = append(r.Spec.Owners, owner)
	}
}

// isOpenTo reports whether an owner may join those that the record has.
func (r *record) isOpenTo(owner v1beta1.Owner) bool {
	switch {
	case len(r.Spec.Owners) == 0:
		return true
	case r.Spec.Claim == v1beta1.ClaimOwn:
		return false
	case r.Spec.Claim == v1beta1.ClaimNamed && r.gateway != nil && r.gateway.sharing != v1beta1.ShareInCluster:
		return owner.Namespace == r.Spec.Owners[0].Namespace
	}
	return true
}

func (r *record) give(c *claim, usable bool) {
	r.Spec.Owners = append(r.Spec.Owners, c.owner)
	r.used = r.used || usable
	c.record = r
}

// locate finds the pool of a record's address. One that has dropped out of the pools stays with
// the pool that it came from, or failing that with the first, which has all the gateway's nodes.
func (d *Decision) locate(r *record) {
	g := r.gateway
	if g == nil || !r.hasAddress() {
		return
	}
	home := g.poolOf(r.own().first())
	switch {
	case r.Spec.Claim == v1beta1.ClaimNamed && home == nil && g.hasStatic(r.own()):
		r.Spec.Type = v1beta1.StaticAddress
	case home != nil:
		r.Spec.Type, r.Spec.Partner = v1beta1.PoolAddress, ""
	}
	if r.Spec.Type == v1beta1.StaticAddress {
		r.Spec.Pool, r.Spec.Route = "", nil
		return
	}
	if home == nil {
		home = find(g.pools, func(p *pool) bool { return p.name == r.Spec.Pool })
	}
	r.pool = cmp.Or(home, g.pools[0])
	r.Spec.Pool, r.Spec.Route = r.pool.name, r.pool.route
}

func (d *Decision) register(r *record) {
	d.records = append(d.records, r)
	if r.Spec.AllocatedAt.After(d.latest) {
		d.latest = r.Spec.AllocatedAt.Time
	}
	for addr := range r.pair.all {
		d.taken[addr] = r
	}
	g := r.gateway
	if g == nil {
		return
	}
	g.records = append(g.records, r)
	if !r.hasAddress() {
		g.shared = r
	} else if r.Spec.Claim == v1beta1.ClaimDefault {
		g.defaults = append(g.defaults, r)
	}
}

// create adds a record that has no owner yet.
func (d *Decision) create(g *gateway, spec v1beta1.AddressSpec, addresses pair) (*record, *verdict) {
	if spec.TunnelID = d.newID(); spec.TunnelID == 0 {
		return nil, because(v1beta1.ReasonTooManyAddresses, "the cluster has reached its limit of %d addresses and next hops", v1beta1.TunnelIDSlots)
	}
	// A new record is never the earliest, whatever the clock of an earlier leader said.
	at := d.now.Truncate(time.Microsecond)
	if !at.After(d.latest) {
		at = d.latest.Add(time.Microsecond)
	}
	spec.Gateway, spec.AddressPair, spec.AllocatedAt = g.Name, addresses.api(), metav1.NewMicroTime(at)
	r := &record{Record: Record{Name: recordName(&spec, addresses), Spec: spec}, pair: addresses, gateway: g}
	d.locate(r)
	d.register(r)
	if r.pool != nil {
		r.pool.expect()
	}
	return r, nil
}

// recordName starts with the address. It ends with the random tunnel id, so that a restore can
// bring back the record of an address that has meanwhile been allocated again.
func recordName(spec *v1beta1.AddressSpec, addresses pair) string {
	stem := strings.ReplaceAll(addresses.first().String(), ":", "-")
	if addresses.isEmpty() {
		stem = strings.TrimRight(spec.Gateway[:min(len(spec.Gateway), 200)], ".-") + "-" + strings.ToLower(string(spec.Type))
	}
	return fmt.Sprintf("%s-%06x", stem, spec.TunnelID)
}

// complete gives an address a partner, where a pool has the other family.
func (d *Decision) complete(r *record) {
	if r.gateway == nil || !r.hasAddress() || !r.used || r.pair[ipv4].IsValid() && r.pair[ipv6].IsValid() {
		return
	}
	addresses, whole := r.pair, true
	if named := r.gateway.defaultPair; r.Spec.Claim == v1beta1.ClaimDefault && named.includes(addresses) {
		addresses = d.extended(r.gateway, addresses, named)
	}
	if r.pool == nil {
		addresses = d.partnered(r)
	} else {
		addresses, whole = d.completed(addresses, r.pool)
	}
	r.lacksFamily = !whole
	if addresses == r.pair {
		return
	}
	r.pair, r.Spec.AddressPair = addresses, addresses.api()
	for addr := range addresses.all {
		d.taken[addr] = r
	}
}

// reserveID reports whether a tunnel id was valid and its slot was free.
func (d *Decision) reserveID(id uint32) bool {
	slot := id % v1beta1.TunnelIDSlots
	if id == 0 || id > v1beta1.MaxTunnelID || d.slots[slot] {
		return false
	}
	d.slots[slot] = true
	return true
}

// newID returns a random tunnel id whose slot is free, or 0 if none is.
func (d *Decision) newID() uint32 {
	if len(d.slots) >= v1beta1.TunnelIDSlots {
		return 0
	}
	for {
		if id := d.random.Uint32N(v1beta1.MaxTunnelID) + 1; d.reserveID(id) {
			return id
		}
	}
}

// result returns the record as a value that the decision no longer changes.
func (r *record) result() *Record {
	if r.isUnchanged() {
		return r.before
	}
	return &Record{Name: r.Name, Spec: r.Spec}
}

func (r *record) isUnchanged() bool { return r.before != nil && SameSpec(&r.before.Spec, &r.Spec) }

// version is the resource version that has the record as decided, or 0 if there is none yet.
func (r *record) version() uint64 {
	if r.isUnchanged() {
		return r.before.Version
	}
	return 0
}

// SameSpec reports whether two allocations are equal. It is on the path of every record in every
// decision, where reflection would cost more than all the rest.
func SameSpec(a, b *v1beta1.AddressSpec) bool {
	return a.Gateway == b.Gateway && a.Type == b.Type && a.Claim == b.Claim && a.Pool == b.Pool &&
		a.AddressPair == b.AddressPair && a.Partner == b.Partner && a.TunnelID == b.TunnelID && a.AllocatedAt.Equal(&b.AllocatedAt) &&
		slices.Equal(a.Owners, b.Owners) && slices.Equal(a.Nodes, b.Nodes) &&
		sameRoute(a.Route, b.Route) && slices.EqualFunc(a.Hops, b.Hops, sameHop)
}

func sameRoute(a, b *v1beta1.Route) bool {
	return a == b || a != nil && b != nil && a.Interface == b.Interface && a.VLAN == b.VLAN && slices.Equal(a.Via, b.Via)
}

func sameHop(a, b v1beta1.Hop) bool {
	return a.TunnelID == b.TunnelID && a.IP == b.IP && (a.Pod == b.Pod || a.Pod != nil && b.Pod != nil && *a.Pod == *b.Pod)
}
