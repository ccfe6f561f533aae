package decide

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// Tunnels returns each node's tunnel, by node name.
func (d *Decision) Tunnels() map[string]Tunnel {
	tunnels := make([]Tunnel, len(d.nodes))
	for i, n := range d.nodes {
		tunnels[i] = d.newTunnel(n)
	}
	for _, g := range d.gateways {
		for _, p := range g.pools {
			for _, n := range p.members {
				tunnels[n.index].Gateway = true
				tunnels[n.index].addRoute(p.route)
			}
		}
	}
	d.number(tunnels)
	named := make(map[string]Tunnel, len(tunnels))
	for i, tunnel := range tunnels {
		slices.SortFunc(tunnel.Spec.Routes, func(a, b v1beta1.Route) int { return cmp.Compare(a.String(), b.String()) })
		named[d.nodes[i].Name] = tunnel
	}
	return named
}

func (d *Decision) newTunnel(n *node) Tunnel {
	tunnel := Tunnel{Gateway: n.listed}
	tunnel.Spec.ID, tunnel.Spec.NodeIP = d.in.Tunnels[n.Name].Spec.ID, n.ownAddresses().api()
	if len(n.Addresses) > 0 {
		tunnel.Spec.Endpoint = n.Addresses[0].String()
	}
	if !n.Live && !n.Renewed.IsZero() {
		tunnel.Spec.AwaySince = new(metav1.NewMicroTime(n.Renewed))
	}
	for _, route := range n.routes {
		tunnel.addRoute(route)
	}
	return tunnel
}

// ownAddresses is the node's first address of each family.
func (n *node) ownAddresses() pair {
	var own pair
	for _, addr := range slices.Backward(n.Addresses) {
		own[familyOf(addr)] = addr
	}
	return own
}

func (t *Tunnel) addRoute(route *v1beta1.Route) {
	if route != nil && !t.hasRoute(route) {
		t.Spec.Routes = append(t.Spec.Routes, *route)
	}
}

// number gives ids to the tunnels that have none, or another's. It counts on from the highest in
// use, so that a node does not get the id of one that has just left.
func (d *Decision) number(tunnels []Tunnel) {
	var last uint16
	for _, tunnel := range d.in.Tunnels {
		last = max(last, tunnel.Spec.ID)
	}
	used := map[uint16]bool{0: true}
	var unnumbered []*Tunnel
	for i := range tunnels {
		if used[tunnels[i].Spec.ID] {
			unnumbered = append(unnumbered, &tunnels[i])
		}
		used[tunnels[i].Spec.ID] = true
	}
	for _, tunnel := range unnumbered {
		for len(used) <= v1beta1.MaxNodeID && used[last] {
			last = last%v1beta1.MaxNodeID + 1
		}
		tunnel.Spec.ID, used[last] = last, true
	}
}

// Untaint lists the nodes that have the start-up taint and whose agents have applied everything.
func (d *Decision) Untaint() []string {
	nodes := filter(d.nodes, func(n *node) bool {
		return n.Tainted && n.isWitness() && d.infoVersion > 0 && n.Report.Applied.ClusterInfo >= d.infoVersion &&
			!slices.ContainsFunc(d.policies, func(p *policy) bool { return !p.isAppliedBy(n.Report.Applied) })
	})
	return names(nodes)
}

// NewTunnel reads the controller's half of an EgressTunnel.
func NewTunnel(object *v1beta1.EgressTunnel) Tunnel {
	return Tunnel{Spec: object.Spec, Gateway: object.Labels[v1beta1.GatewayLabel] == "true"}
}

// CopyTo sets the controller's half of an EgressTunnel.
func (t Tunnel) CopyTo(object *v1beta1.EgressTunnel) {
	object.Spec = *t.Spec.DeepCopy()
	if t.Gateway {
		metav1.SetMetaDataLabel(&object.ObjectMeta, v1beta1.GatewayLabel, "true")
	} else {
		delete(object.Labels, v1beta1.GatewayLabel)
	}
}

// Equal reports whether two tunnels are the same.
func (t Tunnel) Equal(other Tunnel) bool { return t.Covers(other) && other.Covers(t) }

// Covers reports whether another tunnel is the same, or only lacks routes or the gateway label.
func (t Tunnel) Covers(other Tunnel) bool {
	a, b := &t.Spec, &other.Spec
	return a.ID == b.ID && a.Endpoint == b.Endpoint && a.NodeIP == b.NodeIP && a.AwaySince.Equal(b.AwaySince) &&
		(t.Gateway || !other.Gateway) && !slices.ContainsFunc(b.Routes, func(route v1beta1.Route) bool { return !t.hasRoute(&route) })
}

func (t Tunnel) hasRoute(route *v1beta1.Route) bool {
	return slices.ContainsFunc(t.Spec.Routes, func(r v1beta1.Route) bool { return sameRoute(&r, route) })
}
