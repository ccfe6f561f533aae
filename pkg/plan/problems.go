package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// Problem is something that the node cannot do for a policy, for a hop or, naming neither, for all.
type Problem struct {
	Policy  Name
	Hop     TunnelID
	Reason  string
	Message string
}

// Compare orders problems, with those that concern every policy first.
func (p Problem) Compare(other Problem) int {
	return cmp.Or(cmp.Compare(p.Policy.String(), other.Policy.String()), cmp.Compare(p.Hop, other.Hop), cmp.Compare(p.Message, other.Message))
}

// Problems returns what is wrong with the plan as of the last Update, in a stable order.
func (p *Planner) Problems() []Problem {
	byPolicy := map[Name]Problem{}
	for _, addr := range slices.SortedFunc(maps.Keys(p.strays), netip.Addr.Compare) {
		for _, member := range p.Class(p.Source(addr).Class).Members {
			if _, ok := byPolicy[member.Name]; !ok {
				byPolicy[member.Name] = Problem{Policy: member.Name, Reason: "ClusterRangesUnknown", Message: fmt.Sprintf(
					"pod address %s is in none of the cluster's ranges; add the pod network to spec.extraCidr of the EgressClusterInfo", addr)}
			}
		}
	}
	for _, c := range p.classes {
		if len(c.policies) <= MaxPoliciesPerPod {
			continue
		}
		_, surplus := p.ranked(c)
		for _, policy := range surplus {
			byPolicy[policy.Name] = Problem{Policy: policy.Name, Reason: "TooManyPolicies", Message: fmt.Sprintf(
				"more than %d policies select one pod, and this one is left out; merge policies that share an address", MaxPoliciesPerPod)}
		}
	}
	for name, err := range p.invalid {
		byPolicy[name] = Problem{Policy: name, Reason: "InvalidSpec", Message: err.Error()}
	}
	problems := slices.Concat(slices.Collect(maps.Values(byPolicy)), p.exitProblems, p.unlinked())
	slices.SortFunc(problems, Problem.Compare)
	return slices.Compact(problems)
}

// unlinked names the local gateway pods that run in a sandbox of which the CNI plugin never told.
func (p *Planner) unlinked() (problems []Problem) {
	for _, hop := range p.localHops {
		name := Name{hop.Pod.Namespace, hop.Pod.Name}
		if pod := p.podsIn[name.Namespace][name.Name]; pod != nil && len(pod.Addrs) > 0 && p.link(hop) == nil {
			problems = append(problems, Problem{Hop: TunnelID(hop.TunnelID), Reason: "GatewayPodNotLinked", Message: fmt.Sprintf(
				"pod %s started before Outflow's CNI plugin was installed; delete the pod so that it starts again", name)})
		}
	}
	return problems
}
