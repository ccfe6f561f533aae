package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/placement"
)

// maxHops is the most hops that an EgressAddress can list.
const maxHops = 1024

// hopKey tells a hop from all others, across gateways.
func hopKey(hop v1beta1.Hop) string {
	if hop.Pod != nil {
		return hopName(hop) + " " + string(hop.Pod.UID)
	}
	return hop.IP
}

func hopName(hop v1beta1.Hop) string {
	if hop.Pod != nil {
		return "pod " + hop.Pod.Namespace + "/" + hop.Pod.Name
	}
	return hop.IP
}

// keepHopIDs reserves the tunnel ids that hops have.
func (d *Decision) keepHopIDs() {
	for _, r := range d.records {
		for _, hop := range r.Spec.Hops {
			if key := hopKey(hop); d.hopIDs[key] == 0 && d.reserveID(hop.TunnelID) {
				d.hopIDs[key] = hop.TunnelID
			}
		}
	}
}

// listHops brings the record of each gateway with next hops up to date.
func (d *Decision) listHops() {
	for _, g := range d.gateways {
		if !g.nextHops {
			continue
		}
		r, refused := d.sharedRecord(g, v1beta1.NextHopsAddress)
		if refused != nil {
			continue
		}
		if pods, known := d.in.HopPods[g.Name]; known || g.Pods == nil {
			r.Spec.Hops = d.hopsOf(g, pods)
		}
		for _, hop := range r.Spec.Hops {
			if n := d.hostOf(hop); n != nil {
				n.listed = true
			}
		}
	}
}

func (d *Decision) hopsOf(g *gateway, pods []*Pod) []v1beta1.Hop {
	var hops []v1beta1.Hop
	for _, addr := range g.staticHops {
		hops = append(hops, v1beta1.Hop{IP: addr.String()})
	}
	for _, pod := range slices.SortedFunc(slices.Values(pods), func(a, b *Pod) int { return cmp.Compare(a.Name, b.Name) }) {
		if pod.Node != "" && !pod.Finished && !pod.HostNetwork && len(hops) < maxHops {
			hops = append(hops, v1beta1.Hop{Pod: &v1beta1.HopPod{
				Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: pod.Node, Ready: pod.Ready,
			}})
		}
	}
	for i := range hops {
		hop := &hops[i]
		key := hopKey(*hop)
		if d.hopIDs[key] == 0 {
			d.hopIDs[key] = d.newID()
		}
		hop.TunnelID = d.hopIDs[key]
		if hop.Pod != nil {
			n := d.hostOf(*hop)
			hop.Pod.Ready = hop.Pod.Ready && n != nil && slices.Contains(n.Report.Linked, hop.TunnelID)
		}
	}
	return filter(hops, func(hop v1beta1.Hop) bool { return hop.TunnelID != 0 })
}

// hostOf returns the node of a gateway pod, or nil.
func (d *Decision) hostOf(hop v1beta1.Hop) *node {
	if hop.Pod == nil {
		return nil
	}
	return d.nodeNamed[hop.Pod.Node]
}

// hopReport says how a gateway's next hops are doing.
type hopReport struct {
	// faults has a line for each hop that some node cannot use.
	faults []string
	// unusable is set if some node can use no hop at all.
	unusable *verdict
}

func (d *Decision) reportHops(g *gateway) hopReport {
	var report hopReport
	for _, pod := range d.in.HopPods[g.Name] {
		if pod.HostNetwork {
			report.faults = append(report.faults, fmt.Sprintf("pod %s/%s uses the host's network", pod.Namespace, pod.Name))
		}
	}
	slices.Sort(report.faults)
	var hops []v1beta1.Hop
	if g.shared != nil {
		hops = g.shared.Spec.Hops
	}
	usable, served := false, map[*node]bool{}
	for _, hop := range hops {
		fault := d.podFault(hop)
		if fault == "" {
			usable, fault = true, d.reach(hop, served)
		}
		if fault != "" {
			report.faults = append(report.faults, hopName(hop)+" "+fault)
		}
	}
	switch {
	case len(hops)+len(report.faults) == 0:
		report.unusable = because(v1beta1.ReasonNoReadyHop, "nextHops of gateway %s selects no running pod", g.Name)
	case !usable || len(served) < len(d.present):
		report.unusable = because(v1beta1.ReasonNoReadyHop, "gateway %s has no next hop for some or all nodes: %s", g.Name, some(report.faults, "; "))
	}
	return report
}

// podFault says why no node can use a gateway pod.
func (d *Decision) podFault(hop v1beta1.Hop) string {
	switch n := d.hostOf(hop); {
	case hop.Pod == nil:
		return ""
	case n == nil:
		return "is on a node that does not exist"
	case n.state.Health > placement.Unheard || n.seemsDead():
		return fmt.Sprintf("is on node %s, which is %s", n.Name, n.summary())
	case n.hopProblem(hop) != "":
		return "is not linked: " + n.hopProblem(hop)
	case !slices.Contains(n.Report.Linked, hop.TunnelID):
		return "is not linked yet"
	case !hop.Pod.Ready:
		return "is not Ready"
	}
	return ""
}

// reach marks the nodes that can send to a hop, and says which cannot.
func (d *Decision) reach(hop v1beta1.Hop, served map[*node]bool) string {
	var cutOff []string
	var cause string
	host := d.hostOf(hop)
	for _, n := range d.present {
		problem := n.hopProblem(hop)
		if host != nil && n != host && n.isWitness() && !slices.Contains(n.Report.Up, host.Name) {
			problem = "no tunnel to node " + host.Name
		}
		if problem == "" {
			served[n] = true
		} else {
			cutOff, cause = append(cutOff, n.Name), cmp.Or(cause, problem)
		}
	}
	if cutOff == nil {
		return ""
	}
	return fmt.Sprintf("cannot be reached from %s: %s", some(cutOff, ", "), cause)
}

func (n *node) hopProblem(hop v1beta1.Hop) string {
	for _, problem := range n.Report.Problems {
		if problem.Hop == hop.TunnelID {
			return cmp.Or(problem.Message, problem.Reason)
		}
	}
	return ""
}
