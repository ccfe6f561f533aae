package decide

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/placement"
)

// Decision is what the cluster should look like. Decide settles the records, which traffic waits
// for. Tunnels and statuses are worked out when asked for.
type Decision struct {
	in     *Cluster
	now    time.Time
	random *rand.Rand

	nodes     []*node
	nodeNamed map[string]*node
	// present are the nodes that statuses wait for.
	present []*node

	gateways       []*gateway
	gatewayNamed   map[string]*gateway
	defaultGateway *gateway

	policies    []*policy
	policyNamed map[v1beta1.Owner]*policy
	namespaces  []string

	// records are oldest first, and latest is the time of the newest.
	records []*record
	latest  time.Time
	taken   map[netip.Addr]*record
	// slots has the tunnel ids in use, modulo TunnelIDSlots.
	slots       map[uint32]bool
	hopIDs      map[string]uint32
	released    []netip.Addr
	wasReleased map[netip.Addr]bool
	orphans     map[v1beta1.Owner]bool

	placement *placement.Placement

	info v1beta1.ClusterInfoStatus
	// infoVersion is 0 until the API server has info.
	infoVersion   uint64
	rangesUnknown *verdict
}

// Decide allocates and places the addresses of a cluster.
func Decide(in *Cluster) *Decision {
	d := &Decision{
		in:           in,
		now:          in.Now,
		random:       rand.New(rand.NewPCG(in.Seed, 0)),
		nodeNamed:    make(map[string]*node, len(in.Nodes)),
		gatewayNamed: make(map[string]*gateway, len(in.Gateways)),
		policyNamed:  make(map[v1beta1.Owner]*policy, len(in.Policies)),
		taken:        make(map[netip.Addr]*record, 2*len(in.Records)),
		slots:        make(map[uint32]bool, len(in.Records)),
		hopIDs:       map[string]uint32{},
		wasReleased:  make(map[netip.Addr]bool, len(in.Released)),
		orphans:      map[v1beta1.Owner]bool{},
	}
	d.openNodes()
	d.findRanges()
	d.openGateways()
	for _, spec := range slices.SortedFunc(maps.Values(in.Policies), olderPolicy) {
		d.openPolicy(spec)
	}
	d.adoptRecords()
	d.listHops()
	d.bind(d.policies)
	for _, r := range d.records {
		d.complete(r)
	}
	d.place()
	d.skipUsed()
	return d
}

func olderPolicy(a, b *Policy) int {
	if order := a.created.Compare(b.created); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
}

// Admit carries the decision on with a policy that was created since, and returns the records
// that this adds or changes. Its cost does not grow with the cluster, so a new policy need not
// wait for the next Decide. It changes no other record's nodes.
func (d *Decision) Admit(spec *Policy, now time.Time) []*Record {
	if d.policyNamed[spec.Key] != nil || len(d.orphans) > 0 && d.hasOrphanOf(spec.Key) {
		return nil
	}
	d.now = now
	p := d.openPolicy(spec)
	placed := len(d.records)
	d.bind([]*policy{p})
	for _, r := range d.records[placed:] {
		d.complete(r)
		d.setNodes(r, d.placement.Add(d.toPlace(r)))
	}
	var changed []*Record
	for _, claim := range p.claims {
		if claim.record != nil {
			changed = append(changed, claim.record.result())
		}
	}
	return changed
}

func (d *Decision) hasOrphanOf(key v1beta1.Owner) bool {
	for orphan := range d.orphans {
		if policyOf(orphan) == key {
			return true
		}
	}
	return false
}

// Records returns the records that should exist, oldest first. One that needs no change is the
// very value that the Cluster had.
func (d *Decision) Records() []*Record {
	records := make([]*Record, len(d.records))
	for i, r := range d.records {
		records[i] = r.result()
	}
	return records
}

// Released returns the next decision's Cluster.Released.
func (d *Decision) Released() []netip.Addr {
	const most = 1024
	released := filter(d.released, func(addr netip.Addr) bool { return d.taken[addr] == nil || d.taken[addr] == leaving })
	return released[max(0, len(released)-most):]
}

// Orphans returns the owners that records name but the cluster does not have. They keep their
// addresses until they are in Cluster.Gone.
func (d *Decision) Orphans() map[v1beta1.Owner]bool { return d.orphans }

// policyOf returns the policy that an owner is, or is a part of.
func policyOf(owner v1beta1.Owner) v1beta1.Owner {
	owner.ForNamespace = ""
	return owner
}
