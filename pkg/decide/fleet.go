package decide

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// fleet sums up the agents once, so that a policy's status costs the same on any number of nodes.
type fleet struct {
	*Decision
	// applied is what every present node has applied.
	applied v1beta1.Applied
	// fault holds for every policy, and problems for one each.
	fault    *verdict
	problems map[v1beta1.Owner]*verdict
	// away are the nodes that may be running pods with no agent to report on them.
	away        []*node
	awayWarning *verdict

	unreachable map[*node]*verdict
	hops        map[*gateway]hopReport
}

func (d *Decision) survey() *fleet {
	const all = math.MaxUint64
	f := &fleet{
		Decision:    d,
		applied:     v1beta1.Applied{Policies: all, ClusterPolicies: all, Addresses: all, ClusterInfo: all},
		fault:       d.rangesUnknown,
		problems:    map[v1beta1.Owner]*verdict{},
		unreachable: map[*node]*verdict{},
		hops:        map[*gateway]hopReport{},
	}
	for _, n := range d.present {
		f.add(n)
	}
	f.away = filter(d.nodes, func(n *node) bool { return !n.Live && n.Ready == corev1.ConditionTrue })
	if len(f.away) > 0 {
		f.awayWarning = because(v1beta1.ReasonAgentAway, "no agent reports from %s, so changes do not reach the pods there", some(names(f.away), ", "))
	}
	for _, g := range d.gateways {
		if g.nextHops {
			f.hops[g] = d.reportHops(g)
		}
	}
	return f
}

// validReason is what the API server accepts as the reason of a condition.
var validReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,127}$`)

func (f *fleet) add(n *node) {
	applied := n.Report.Applied
	f.applied = v1beta1.Applied{
		Policies:        min(f.applied.Policies, applied.Policies),
		ClusterPolicies: min(f.applied.ClusterPolicies, applied.ClusterPolicies),
		Addresses:       min(f.applied.Addresses, applied.Addresses),
		ClusterInfo:     min(f.applied.ClusterInfo, applied.ClusterInfo),
	}
	for _, problem := range n.Report.Problems {
		v := because(cmp.Or(validReason.FindString(problem.Reason), v1beta1.ReasonNodeFailed), "node %s: %s", n.Name, problem.Message)
		if problem.Policy != nil {
			key := policyOf(*problem.Policy)
			f.problems[key] = cmp.Or(f.problems[key], v)
		} else if problem.Hop == 0 {
			f.fault = cmp.Or(f.fault, v)
		}
	}
}

// reaches says why not every node can send to a holder.
func (f *fleet) reaches(holder *node) *verdict {
	v, known := f.unreachable[holder]
	if known {
		return v
	}
	cutOff := filter(f.present, func(n *node) bool { return slices.Contains(n.state.SeesDown, holder.index) })
	if len(cutOff) > 0 {
		v = because(v1beta1.ReasonHolderUnreachable, "the tunnel to %s, which holds the address, is down on %s", holder.Name, some(names(cutOff), ", "))
	}
	f.unreachable[holder] = v
	return v
}
