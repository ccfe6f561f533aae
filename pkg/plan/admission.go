package plan

import (
	"maps"
	"slices"
)

// guards counts the Drop policies that can select each namespace. A pod whose labels are not
// known may send only if that count is zero.
type guards struct {
	count        map[string]int
	clusterDrops set[*policy]
	changed      bool
}

func (g *guards) add(namespace string, n int) {
	before := g.count[namespace]
	g.count[namespace] += n
	if before+n == 0 {
		delete(g.count, namespace)
	}
	g.changed = g.changed || (before == 0) != (before+n == 0)
}

// guardPolicy counts a policy in (1) or out (-1).
func (p *Planner) guardPolicy(policy *policy, n int) {
	switch policy.rule.Failure {
	case Drop:
		p.guards.add(policy.Namespace, n)
	case ClusterDrop:
		p.guards.clusterDrops.put(policy, n > 0)
		p.guards.changed = true
		for _, namespace := range p.namespaces {
			if policy.selectsNamespace(namespace) {
				p.guards.add(namespace.Name, n)
			}
		}
	case TenantSNAT, ClusterSNAT:
	}
}

// guardNamespace counts a namespace in (1) or out (-1).
func (p *Planner) guardNamespace(namespace *NamespaceObject, n int) {
	for policy := range p.guards.clusterDrops {
		p.guards.changed = true
		if policy.selectsNamespace(namespace) {
			p.guards.add(namespace.Name, n)
		}
	}
}

// guarded reports whether a Drop policy can select a pod of the namespace.
func (p *Planner) guarded(namespace string) bool {
	return p.guards.count[namespace] > 0 || len(p.guards.clusterDrops) > 0 && p.namespaces[namespace] == nil
}

func (p *Planner) anyDrop() bool { return len(p.guards.count)+len(p.guards.clusterDrops) > 0 }

// Guarded says which namespaces a Drop policy can select: exactly those listed or, if a cluster
// policy might select one that does not exist yet, all but those listed.
func (p *Planner) Guarded() (listed []string, allBut bool) {
	if len(p.guards.clusterDrops) == 0 {
		return slices.Sorted(maps.Keys(p.guards.count)), false
	}
	for name := range p.namespaces {
		if !p.guarded(name) {
			listed = append(listed, name)
		}
	}
	slices.Sort(listed)
	return listed, true
}
