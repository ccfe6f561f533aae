package plan

import (
	"encoding/binary"
	"slices"
)

// class is the identity of a Class.
type class struct {
	name     string
	policies []PolicyID
	// namespace is set if a policy of the class has an address for each namespace.
	namespace string
}

func (p *Planner) replacePolicy(name Name, now *policy) {
	if old := p.policies[name]; old != nil {
		p.indexPolicy(old, -1)
		delete(p.policies, name)
		delete(p.policiesByID, old.id)
	}
	if now == nil {
		p.policyIDs.release(name.String())
		return
	}
	now.id = PolicyID(p.policyIDs.of(name.String()))
	p.policies[name], p.policiesByID[now.id] = now, now
	p.indexPolicy(now, 1)
}

// indexPolicy counts a policy in (1) or out (-1).
func (p *Planner) indexPolicy(policy *policy, n int) {
	p.anchored.put(policy.anchor(), policy, n > 0)
	p.guardPolicy(policy, n)
	p.dirty.selectors = append(p.dirty.selectors, policy)
	p.dirty.policies.add(policy.id)
	for id := range p.users.ofPolicy[policy.id] {
		p.dirty.classes.add(id)
	}
}

// classOf returns the class of a pod with these policies, making it if it is new.
func (p *Planner) classOf(policies []*policy, namespace string) ClassID {
	if len(policies) == 0 {
		return 0
	}
	c := &class{}
	for _, policy := range policies {
		c.policies = append(c.policies, policy.id)
		if policy.perNamespace() {
			c.namespace = namespace
		}
	}
	slices.Sort(c.policies)
	name := []byte(c.namespace + "/")
	for _, id := range c.policies {
		name = binary.BigEndian.AppendUint32(name, uint32(id))
	}
	c.name = string(name)
	id := ClassID(p.classIDs.of(c.name))
	if p.classes[id] == nil {
		p.classes[id] = c
	}
	return id
}

// ranked returns a class's policies, the winner first, and those for which it has no room.
// A tenant's many policies never displace the cluster's.
func (p *Planner) ranked(c *class) (kept, surplus []*policy) {
	var cluster, tenant []*policy
	for _, id := range c.policies {
		if policy := p.policiesByID[id]; policy.clusterWide() {
			cluster = append(cluster, policy)
		} else {
			tenant = append(tenant, policy)
		}
	}
	slices.SortFunc(cluster, byPriority)
	slices.SortFunc(tenant, byPriority)
	all := slices.Concat(cluster, tenant)
	room := min(len(all), MaxPoliciesPerPod)
	slices.SortFunc(all[:room], byPriority)
	return all[:room], all[room:]
}

func (p *Planner) updateClasses() {
	for id := range p.dirty.classes {
		key, c := Key{Kind: ClassPart, ID: uint32(id)}, p.classes[id]
		if p.users.ofClass[id] == 0 {
			p.put(key, nil)
			p.classIDs.release(c.name)
			delete(p.classes, id)
			continue
		}
		part := &Class{ID: id}
		policies, _ := p.ranked(c)
		for _, policy := range policies {
			part.Members = append(part.Members, Member{policy.id, policy.rule})
		}
		p.put(key, part)
	}
}

func (p *Planner) updatePolicies() {
	for id := range p.dirty.policies {
		var part, limitPart Part
		if policy := p.policiesByID[id]; policy != nil {
			var tag *[6]byte
			if limit := policy.limit(); limit != nil {
				limitPart, tag = limit, &limit.Tag
			}
			if len(p.users.ofPolicy[id]) > 0 {
				part = &Policy{ID: id, Rule: policy.rule, Tag: tag, Bindings: p.bindings(policy)}
			}
		}
		p.put(Key{Kind: PolicyPart, ID: uint32(id)}, part)
		p.put(Key{Kind: LimitPart, ID: uint32(id)}, limitPart)
	}
}

func (p *Planner) bindings(policy *policy) (bindings []Binding) {
	bind := func(id ClassID, namespace string) {
		if record := p.recordOf(policy, namespace); record != nil {
			for _, family := range p.familiesOf(record) {
				bindings = append(bindings, Binding{id, family, record.id(), record.way})
			}
		}
	}
	if !policy.perNamespace() {
		bind(0, "")
		return bindings
	}
	for _, id := range sorted(p.users.ofPolicy[policy.id]) {
		bind(id, p.classes[id].namespace)
	}
	return bindings
}

// Binding returns where the policy sends a class's traffic of one family, or nil.
func (p *Policy) Binding(class ClassID, family Family) *Binding {
	for i, binding := range p.Bindings {
		if (binding.Class == 0 || binding.Class == class) && binding.Family == family {
			return &p.Bindings[i]
		}
	}
	return nil
}
