package decide

import (
	"fmt"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/placement"
)

// place gives every record its nodes.
func (d *Decision) place() {
	addresses := make([]placement.Address, len(d.records))
	for i, r := range d.records {
		addresses[i] = d.toPlace(r)
	}
	states := make([]placement.Node, len(d.nodes))
	for i, n := range d.nodes {
		n.state.Starting = d.isStarting(n)
		states[i] = n.state
	}
	d.placement = placement.Place(states, addresses)
	for i, r := range d.records {
		d.setNodes(r, d.placement.List(i))
	}
}

// isStarting reports whether some node has yet to say if it reaches a gateway node.
func (d *Decision) isStarting(gateway *node) bool {
	return slices.ContainsFunc(d.present, func(n *node) bool {
		return n != gateway && n.isWitness() && !slices.Contains(n.Report.Up, gateway.Name) && !slices.Contains(n.Report.Down, gateway.Name)
	})
}

// toPlace describes a record to the placement. Listed nodes that cannot carry its traffic at all
// are struck off here. Those that merely should not are left to hand over.
func (d *Decision) toPlace(r *record) placement.Address {
	if !r.used || r.Spec.Type == v1beta1.NextHopsAddress {
		return placement.Address{}
	}
	a := placement.Address{Version: r.version(), Uncounted: !r.hasAddress(), Nodes: make([]int, 0, len(r.Spec.Nodes))}
	if r.pool != nil {
		a.Candidates = r.pool.candidates
	} else {
		for _, n := range r.members() {
			a.Candidates = append(a.Candidates, n.index)
		}
	}
	for _, name := range r.Spec.Nodes {
		n := d.nodeNamed[name]
		if n == nil || r.Spec.Type == v1beta1.StaticAddress && !n.has(r.own()) {
			continue
		}
		if fault, _ := n.routeFault(r.routeText()); fault == "" {
			a.Nodes = append(a.Nodes, n.index)
		}
	}
	return a
}

// members are the nodes that are meant to serve a record, whatever their state.
func (r *record) members() []*node {
	if r.pool != nil {
		return r.pool.members
	}
	return filter(r.gateway.members, func(n *node) bool { return n.has(r.own()) })
}

func (r *record) routeText() string {
	if r.pool == nil {
		return ""
	}
	return r.pool.routeText
}

func (d *Decision) setNodes(r *record, list []int) {
	r.nodes = make([]*node, len(list))
	for i, index := range list {
		n := d.nodes[index]
		r.nodes[i], n.listed = n, true
		if r.routeText() != "" && !slices.Contains(n.routes, r.pool.route) {
			n.routes = append(n.routes, r.pool.route)
		}
	}
	if !slices.EqualFunc(r.nodes, r.Spec.Nodes, func(n *node, name string) bool { return n.Name == name }) {
		r.Spec.Nodes = names(r.nodes)
	}
}

// holder returns the node that answers for a record, or nil if none is known to.
func (r *record) holder() *node {
	if len(r.nodes) == 0 || r.nodes[0].state.Health > placement.Unheard || r.nodes[0].seemsDead() && r.nodes[0].ups == 0 {
		return nil
	}
	return r.nodes[0]
}

// whyNoHolder explains why none of the nodes holds an address.
func (d *Decision) whyNoHolder(g *gateway, members []*node, route string) *verdict {
	if len(g.members) == 0 {
		return because(v1beta1.ReasonNoGatewayNode, "nodeSelector of gateway %s selects no node", g.Name)
	}
	if len(members) == 0 {
		return because(v1beta1.ReasonNoGatewayNode, "no node of gateway %s is selected by the address's pool, or has it on an interface", g.Name)
	}
	reason := v1beta1.ReasonNoReadyNode
	var states []string
	for _, n := range members {
		state := "is " + n.summary()
		if fault, _ := n.routeFault(route); n.isReady() && fault != "" {
			reason, state = v1beta1.ReasonRouteFault, "cannot use the route: "+fault
		} else if n.isReady() {
			reason, state = v1beta1.ReasonNoRoom, fmt.Sprintf("is at its cap of %d", n.limit())
		}
		states = append(states, n.Name+" "+state)
	}
	return because(reason, "no node of gateway %s can hold the address: %s", g.Name, some(states, "; "))
}

// whyNoStandby explains why a held address has no standby, or returns nil if it has one.
func (r *record) whyNoStandby() *verdict {
	if len(r.nodes) != 1 || r.holder() == nil || r.Spec.Type == v1beta1.StaticAddress {
		return nil
	}
	for _, n := range r.members() {
		fault, _ := n.routeFault(r.routeText())
		if n != r.nodes[0] && n.isReady() && fault == "" && n.state.Downs == 0 && r.nodes[0].state.Downs == 0 {
			return noStandbyRoom
		}
	}
	return noOtherNode
}

var (
	noStandbyRoom = because(v1beta1.ReasonNoRoom, "no standby has room, so the address is lost if its holder fails: add a gateway node, or raise a cap")
	noOtherNode   = because(v1beta1.ReasonNoReadyNode, "no other node can stand by, so the address is lost if its holder fails")
)

// isOutsidePools reports whether a pool has shrunk from under the record.
func (r *record) isOutsidePools() bool {
	if r.pool == nil {
		return false
	}
	for addr := range r.pair.all {
		if !r.pool.set.Contains(addr) && r.gateway.poolOf(addr) == nil {
			return true
		}
	}
	return false
}
