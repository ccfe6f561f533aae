package plan

import (
	"maps"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// anchor is one thing that a pod must have for a policy to select it. Policies are indexed by
// their anchors, so that a pod is tested only against those that might select it.
type anchor struct {
	namespace   string
	key, value  string
	ofNamespace bool
}

func (p *policy) anchor() anchor {
	if key, value, ok := firstLabel(p.Spec.AppliedTo.PodSelector); ok {
		return anchor{namespace: p.Namespace, key: key, value: value}
	}
	if key, value, ok := firstLabel(p.Spec.AppliedTo.NamespaceSelector); ok && p.clusterWide() {
		return anchor{key: key, value: value, ofNamespace: true}
	}
	return anchor{namespace: p.Namespace}
}

func firstLabel(selector *metav1.LabelSelector) (key, value string, ok bool) {
	if selector == nil || len(selector.MatchLabels) == 0 {
		return "", "", false
	}
	key = slices.Min(slices.Collect(maps.Keys(selector.MatchLabels)))
	return key, selector.MatchLabels[key], true
}

// selecting returns the policies that select one address of a pod, the winner first.
func (p *Planner) selecting(namespace *NamespaceObject, pod *PodObject, addr netip.Addr) []*policy {
	var found []*policy
	try := func(at anchor) {
		for _, policy := range p.anchored[at] {
			if policy.selectsNamespace(namespace) && policy.selectsPod(pod) && policy.selectsAddr(addr) {
				found = append(found, policy)
			}
		}
	}
	for _, scope := range []string{pod.Namespace, ""} {
		try(anchor{namespace: scope})
		for key, value := range pod.Labels {
			try(anchor{namespace: scope, key: key, value: value})
		}
	}
	for key, value := range namespace.Labels {
		try(anchor{key: key, value: value, ofNamespace: true})
	}
	slices.SortFunc(found, byPriority)
	return found
}

// manyPolicies is the number of changed policies beyond which selecting anew for every pod is
// cheaper than finding the pods of each.
const manyPolicies = 64

// touchSelected marks the pods that the changed policies select, or did select.
func (p *Planner) touchSelected(changed []*policy) {
	if len(changed) > manyPolicies {
		for name := range p.podsIn {
			p.touchNamespace(name)
		}
		return
	}
	touch := func(policy *policy, name string) {
		if namespace := p.namespaces[name]; namespace != nil && policy.selectsNamespace(namespace) {
			for _, pod := range p.podsIn[name] {
				if policy.selectsPod(pod) {
					p.touchPod(pod)
				}
			}
		}
	}
	for _, policy := range changed {
		if !policy.clusterWide() {
			touch(policy, policy.Namespace)
			continue
		}
		for name := range p.podsIn {
			touch(policy, name)
		}
	}
}

func (p *Planner) touchNamespace(name string) {
	for _, pod := range p.podsIn[name] {
		p.touchPod(pod)
	}
}

func (p *Planner) touchPod(pod *PodObject) {
	p.dirty.sources.add(pod.Addrs...)
	for _, sandbox := range p.sandboxesOf[pod.Name] {
		p.dirty.sources.add(sandbox.Addrs...)
	}
}
