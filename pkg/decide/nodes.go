package decide

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/placement"
)

// node is a Node with what its agent and the other agents say about it.
type node struct {
	*Node
	Agent
	// index is the node's place in Decision.nodes and in the placement.
	index int
	state placement.Node
	// interfaces are the addresses that the agent found on the node.
	interfaces []netip.Addr
	// ups counts the live nodes that report this one up.
	ups int
	// load counts the addresses that the node holds or is expected to.
	load int
	// faults are the annotations that make no sense.
	faults []string
	// listed is true if a record names the node, and routes are those of the records' pools.
	listed bool
	routes []*v1beta1.Route
}

// openNodes joins nodes and agents, and weighs what the agents report of each other.
func (d *Decision) openNodes() {
	sorted := slices.SortedFunc(slices.Values(d.in.Nodes), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for i, spec := range sorted {
		n := &node{Node: spec, Agent: d.in.Agents[spec.Name], index: i}
		for _, prefix := range ParsePrefixes(n.Report.Addresses) {
			n.interfaces = append(n.interfaces, prefix.Addr())
		}
		n.state = placement.Node{
			Draining:  n.Draining,
			MaxHeld:   n.parseCap(v1beta1.MaxAddressesAnnotation, n.MaxHeld, cmp.Or(d.in.MaxAddresses, placement.Unlimited)),
			MaxListed: n.parseCap(v1beta1.MaxListedAnnotation, n.MaxListed, placement.Unlimited),
			Applied:   n.Report.Applied.Addresses,
		}
		d.nodes, d.nodeNamed[n.Name] = append(d.nodes, n), n
	}
	for _, n := range d.nodes {
		if n.isWitness() {
			d.hear(n)
		}
	}
	for _, n := range d.nodes {
		n.state.Health = n.health()
		if n.isPresent() {
			d.present = append(d.present, n)
		}
	}
}

func (n *node) parseCap(annotation, text string, fallback int) int {
	if text == "" {
		return fallback
	}
	limit, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		n.faults = append(n.faults, fmt.Sprintf("node %s: %s is %.40q, not a whole number", n.Name, annotation, text))
		return fallback
	}
	return int(limit)
}

// limit is the most addresses that the node can hold.
func (n *node) limit() int { return min(n.state.MaxHeld, n.state.MaxListed) }

// isWitness reports whether the node's view of other nodes is evidence.
func (n *node) isWitness() bool {
	return n.Live && (n.Report.Phase == v1beta1.TunnelReady || n.Report.Phase == v1beta1.TunnelWithdrawn)
}

func (d *Decision) hear(witness *node) {
	for _, name := range witness.Report.Up {
		if n := d.nodeNamed[name]; n != nil {
			n.ups++
		}
	}
	for _, name := range witness.Report.Down {
		if n := d.nodeNamed[name]; n != nil {
			n.state.Downs++
			n.state.RecentDowns++
			witness.state.SeesDown = append(witness.state.SeesDown, n.index)
		}
	}
	for _, name := range witness.Recovered {
		if n := d.nodeNamed[name]; n != nil && !slices.Contains(witness.Report.Down, name) {
			n.state.RecentDowns++
		}
	}
}

func (n *node) health() placement.Health {
	switch phase := n.Report.Phase; {
	case n.Live && phase == v1beta1.TunnelReady:
		return placement.Serving
	case n.Live && phase == v1beta1.TunnelWithdrawn:
		return placement.Withdrawn
	case phase == v1beta1.TunnelReady && (n.state.Downs == 0 || n.ups > 0):
		return placement.Unheard
	}
	return placement.Dead
}

// seemsDead reports whether a node says that it is ready while most others see it down. A node
// that loses power looks like that until its lease lapses.
func (n *node) seemsDead() bool {
	return n.Report.Phase == v1beta1.TunnelReady && n.state.Downs > n.ups
}

// isPresent reports whether a policy's status waits for the node and heeds its reports.
func (n *node) isPresent() bool {
	return n.Live && !n.seemsDead() && (n.Ready == "" || n.Ready == corev1.ConditionTrue)
}

// routeFault says why the node cannot use a route, and whether its agent has tried it.
func (n *node) routeFault(route string) (fault string, tried bool) {
	for _, state := range n.Report.Routes {
		if state.Route == route {
			return state.Fault, true
		}
	}
	return "", route == ""
}

// has reports whether all of a pair is on the node's interfaces.
func (n *node) has(addresses pair) bool {
	for addr := range addresses.all {
		if !slices.Contains(n.interfaces, addr) {
			return false
		}
	}
	return true
}

// summary is the node's state in a word, as a gateway's status shows it.
func (n *node) summary() string {
	switch phase := cmp.Or(n.Report.Phase, v1beta1.TunnelPending); {
	case phase != v1beta1.TunnelPending && (!n.Live || n.seemsDead()):
		return "Unreachable"
	case phase == v1beta1.TunnelReady && n.Draining:
		return "Draining"
	default:
		return string(phase)
	}
}

func (n *node) isReady() bool { return n.summary() == string(v1beta1.TunnelReady) }

func names(nodes []*node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
