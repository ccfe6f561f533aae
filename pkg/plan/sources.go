package plan

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
)

func (p *Planner) replaceNamespace(name string, now *NamespaceObject) {
	if old := p.namespaces[name]; old != nil {
		p.guardNamespace(old, -1)
		delete(p.namespaces, name)
	}
	if now != nil {
		p.guardNamespace(now, 1)
		p.namespaces[name] = now
	}
	p.touchNamespace(name)
}

func (p *Planner) replacePod(old, now *PodObject) {
	if old != nil {
		p.indexPod(old, false)
	}
	if now != nil {
		if ghost := p.departed[now.Name]; ghost != nil {
			p.indexPod(ghost, false)
			delete(p.departed, now.Name)
		}
		p.indexPod(now, true)
	} else if len(p.sandboxesOf[old.Name]) > 0 {
		// A pod that was deleted by force runs on for a while, and stays covered until it stops.
		ghost := *old
		ghost.Addrs = nil
		p.departed[old.Name] = &ghost
		p.indexPod(&ghost, true)
	}
}

func (p *Planner) indexPod(pod *PodObject, in bool) {
	if p.podsIn[pod.Namespace] == nil {
		p.podsIn[pod.Namespace] = map[string]*PodObject{}
	}
	if pods := p.podsIn[pod.Namespace]; in {
		pods[pod.Name.Name] = pod
	} else if delete(pods, pod.Name.Name); len(pods) == 0 {
		delete(p.podsIn, pod.Namespace)
	}
	for _, addr := range pod.Addrs {
		p.podsAt.put(addr, pod, in)
	}
	p.touchPod(pod)
}

func (p *Planner) replaceSandbox(old, now *SandboxObject) {
	for _, sandbox := range []*SandboxObject{old, now} {
		if sandbox == nil {
			continue
		}
		p.sandboxesOf.put(sandbox.Pod, sandbox, sandbox == now)
		for _, addr := range sandbox.Addrs {
			p.sandboxesAt.put(addr, sandbox, sandbox == now)
			p.dirty.sources.add(addr)
		}
		p.dirty.exits = p.dirty.exits || p.isGatewayPod(sandbox.Pod)
	}
	if old != nil && p.departed[old.Pod] != nil && len(p.sandboxesOf[old.Pod]) == 0 {
		p.indexPod(p.departed[old.Pod], false)
		delete(p.departed, old.Pod)
	}
}

func newest(sandboxes []*SandboxObject) *SandboxObject {
	if len(sandboxes) == 0 {
		return nil
	}
	return slices.MaxFunc(sandboxes, func(a, b *SandboxObject) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}

// owner says whose an address is. The CNI's word counts before any status. The pod is nil if
// only its name is known.
func (p *Planner) owner(addr netip.Addr) (name Name, pod *PodObject, owned bool) {
	if sandbox := newest(p.sandboxesAt[addr]); sandbox != nil {
		pod = p.podsIn[sandbox.Pod.Namespace][sandbox.Pod.Name]
		if pod == nil || sandbox.UID != "" && sandbox.UID != pod.UID && sandbox.UID != pod.StaticUID {
			return sandbox.Pod, nil, true
		}
		return pod.Name, pod, !pod.Finished
	}
	if len(p.podsAt[addr]) == 0 {
		return Name{}, nil, false
	}
	pod = slices.MaxFunc(p.podsAt[addr], func(a, b *PodObject) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name.String(), b.Name.String()))
	})
	return pod.Name, pod, true
}

// source returns the part for an address, or nil to leave the address to the gate.
func (p *Planner) source(addr netip.Addr) Part {
	name, pod, owned := p.owner(addr)
	namespace := p.namespaces[name.Namespace]
	stranger := owned && (pod == nil || namespace == nil)
	p.strangers.put(addr, stranger)
	p.strays.put(addr, false)
	if !owned || stranger && p.guarded(name.Namespace) {
		return nil
	}
	source := &Source{Addr: addr, Pod: name}
	if stranger {
		return source
	}
	var policies []*policy
	for _, policy := range p.selecting(namespace, pod, addr) {
		record := p.recordOf(policy, pod.Namespace)
		if record != nil && record.way == ViaGatewayPods && p.isGatewayPod(name) {
			continue // It would be handed its own traffic.
		}
		source.Handed = source.Handed || record != nil && record.way == ViaExternalHops && len(record.Spec.Hops) > 0
		policies = append(policies, policy)
	}
	source.Class = p.classOf(policies, pod.Namespace)
	p.strays.put(addr, source.Class != 0 && !p.Node().Inside.Contains(addr))
	return source
}

// updateSources returns the addresses that the changed sources used before.
func (p *Planner) updateSources() (former []Release) {
	for _, addr := range slices.SortedFunc(maps.Keys(p.dirty.sources), netip.Addr.Compare) {
		old, now := p.Source(addr), p.source(addr)
		if source, _ := now.(*Source); old != nil && (source == nil || *source != *old) {
			former = append(former, p.uses(old)...)
		}
		p.put(Key{Kind: SourcePart, Addr: addr}, now)
	}
	return former
}

// uses returns where a source may have translations.
func (p *Planner) uses(source *Source) (uses []Release) {
	if source == nil || source.Class == 0 {
		return nil
	}
	for _, member := range p.Class(source.Class).Members {
		if !member.Failure.Drops() {
			uses = append(uses, Release{source.Addr, 0, []NodeID{Self}})
		}
		binding := p.Policy(member.ID).Binding(source.Class, FamilyOf(source.Addr))
		if binding == nil {
			continue
		}
		address := p.Address(binding.Address)
		if binding.Via == ViaNodes {
			uses = append(uses, Release{source.Addr, address.ID, address.Nodes})
		}
		for _, hop := range address.Hops {
			if binding.Via == ViaGatewayPods {
				uses = append(uses, Release{source.Addr, hop.ID, []NodeID{hop.Node}})
			}
		}
	}
	return uses
}

// released keeps those former uses that have ended.
func (p *Planner) released(former []Release) []Release {
	var at netip.Addr
	var still set[TunnelID]
	return slices.DeleteFunc(former, func(use Release) bool {
		if use.Source != at {
			at, still = use.Source, set[TunnelID]{}
			for _, now := range p.uses(p.Source(at)) {
				still.add(now.ID)
			}
		}
		return still.has(use.ID)
	})
}
