package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Candidate is a policy of a pod's namespace or of the cluster, whether or not it selects the pod.
type Candidate struct {
	ID       PolicyID
	Priority int32
	Rule
	// Miss says why the policy does not select the pod. It is empty if it does.
	Miss string

	created int64
}

// Candidates returns the policies that could select a local address, in order of priority. Unlike
// planning, it looks at every policy.
func (p *Planner) Candidates(addr netip.Addr) (candidates []Candidate) {
	name, pod, _ := p.owner(addr)
	namespace := p.namespaces[name.Namespace]
	if pod == nil || namespace == nil {
		return nil
	}
	var policies []*policy
	for _, policy := range p.policies {
		if policy.clusterWide() || policy.Namespace == name.Namespace {
			policies = append(policies, policy)
		}
	}
	slices.SortFunc(policies, byPriority)
	for _, policy := range policies {
		candidates = append(candidates, Candidate{policy.id, policy.priority, policy.rule, policy.miss(namespace, pod, addr), policy.Created})
	}
	return candidates
}

func (p *policy) miss(namespace *NamespaceObject, pod *PodObject, addr netip.Addr) string {
	switch {
	case !p.selectsNamespace(namespace):
		return fmt.Sprintf("namespaceSelector wants {%s}, and the namespace has {%s}", p.namespaces, labels.Set(namespace.Labels))
	case !p.selectsPod(pod):
		return fmt.Sprintf("podSelector wants {%s}, and the pod has {%s}", p.pods, labels.Set(pod.Labels))
	case !p.selectsAddr(addr):
		return fmt.Sprintf("podSubnet does not have %s", addr)
	default:
		return ""
	}
}

// Behind puts into words why a candidate ranks after another.
func (c Candidate) Behind(ahead Candidate) string {
	switch {
	case c.Priority != ahead.Priority:
		return fmt.Sprintf("%s has the lower priority number, %d", ahead.Name, ahead.Priority)
	case c.Name.Namespace != ahead.Name.Namespace:
		return fmt.Sprintf("%s has the same priority and is a cluster policy", ahead.Name)
	case c.created != ahead.created:
		return fmt.Sprintf("%s has the same priority and is older", ahead.Name)
	default:
		return fmt.Sprintf("%s has the same priority and age, and comes first by name", ahead.Name)
	}
}
