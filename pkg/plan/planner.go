// Package plan decides what one node must do. It has no effects, client or clock.
//
// A Planner is given Objects and answers with Parts, which the packages flows and host render.
// The parts depend only on the objects that are present, not on their history, but a Planner
// works out just those that a change can touch: one more policy costs the same among ten or ten
// thousand.
//
//	pod address (Source) -> set of policies (Class) -> Policy -> Address -> Peer, Exit or Link
package plan

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// What one node has room for.
const (
	// MaxPoliciesPerPod keeps a class within one OpenFlow message and OVS's 4,096 resubmits.
	MaxPoliciesPerPod = 1000
	MaxExits          = 200
	MaxLinks          = 1000
	MaxTransits       = 250
)

// Planner keeps a node's plan true to a changing set of objects. It is not safe for concurrent use.
type Planner struct {
	self    string
	local   Local
	objects map[Ref]Object
	parts   [SourcePart + 1]map[Key]Part

	policies     map[Name]*policy
	policiesByID map[PolicyID]*policy
	anchored     index[anchor, *policy]
	invalid      map[Name]error
	guards       guards

	namespaces  map[string]*NamespaceObject
	podsIn      map[string]map[string]*PodObject
	podsAt      index[netip.Addr, *PodObject]
	sandboxesOf index[Name, *SandboxObject]
	sandboxesAt index[netip.Addr, *SandboxObject]
	// departed pods have left the API but still have a sandbox.
	departed map[Name]*PodObject
	// strangers are addresses whose pod or namespace is not known; strays are outside the cluster's ranges.
	strangers, strays set[netip.Addr]

	tunnels map[string]*TunnelObject
	// absent names the other gateways whose agents are away.
	absent    set[string]
	ranges    *ClusterInfoObject
	records   map[string]*record
	claimants index[claim, *record]
	// leaving has the time until which an address is still translated after this node left its list.
	leaving map[TunnelID]time.Time

	classes map[ClassID]*class
	users   users

	policyIDs, classIDs, exitIDs, linkPorts, transits numbering

	// localHops and exitProblems are by-products of planning the exits.
	localHops    []v1beta1.Hop
	exitProblems []Problem

	dirty   dirty
	changes Changes
}

// users says which parts refer to which. A part that nothing refers to is not planned.
type users struct {
	ofClass   map[ClassID]int
	ofPolicy  relation[PolicyID, ClassID]
	ofAddress map[TunnelID]int
	ofPeer    map[NodeID]int
}

// dirty is what must be worked out again.
type dirty struct {
	selectors          []*policy
	sources            set[netip.Addr]
	classes            set[ClassID]
	policies           set[PolicyID]
	addresses          set[TunnelID]
	node, peers, exits bool
}

func newDirty() dirty {
	return dirty{sources: set[netip.Addr]{}, classes: set[ClassID]{}, policies: set[PolicyID]{}, addresses: set[TunnelID]{}}
}

// Local is what the agent knows of its own node.
type Local struct {
	Serving, SwitchDown bool
	// DeadHops are the external next hops that do not answer.
	DeadHops []netip.Addr
}

// Changes is the difference between two plans.
type Changes struct {
	// Set has the new and changed parts and Gone the removed ones, both in order of their keys.
	Set, Gone []Part
	// Released are addresses that a pod no longer uses.
	Released []Release
	// Guarded is true if the answer of Planner.Guarded may have changed.
	Guarded bool
}

// Release says that some nodes may forget a pod's translations in the zone of a tunnel id.
// Id zero stands for NodeSNAT.
type Release struct {
	Source netip.Addr
	ID     TunnelID
	Nodes  []NodeID
}

// New returns a planner for the named node, with no objects.
func New(node string) *Planner {
	p := &Planner{
		self: node, objects: map[Ref]Object{},
		policies: map[Name]*policy{}, policiesByID: map[PolicyID]*policy{},
		anchored: index[anchor, *policy]{}, invalid: map[Name]error{},
		guards:     guards{count: map[string]int{}, clusterDrops: set[*policy]{}, changed: true},
		namespaces: map[string]*NamespaceObject{}, podsIn: map[string]map[string]*PodObject{},
		podsAt: index[netip.Addr, *PodObject]{}, departed: map[Name]*PodObject{},
		sandboxesOf: index[Name, *SandboxObject]{}, sandboxesAt: index[netip.Addr, *SandboxObject]{},
		strangers: set[netip.Addr]{}, strays: set[netip.Addr]{},
		tunnels: map[string]*TunnelObject{}, absent: set[string]{}, records: map[string]*record{},
		claimants: index[claim, *record]{}, leaving: map[TunnelID]time.Time{},
		classes:   map[ClassID]*class{},
		users:     users{map[ClassID]int{}, relation[PolicyID, ClassID]{}, map[TunnelID]int{}, map[NodeID]int{}},
		policyIDs: newNumbering(math.MaxInt32), classIDs: newNumbering(math.MaxInt32),
		exitIDs: newNumbering(MaxExits), linkPorts: newNumbering(MaxLinks), transits: newNumbering(MaxTransits),
		dirty: newDirty(),
	}
	for kind := range p.parts {
		p.parts[kind] = map[Key]Part{}
	}
	p.dirty.node, p.dirty.exits = true, true
	return p
}

// Set adds or replaces an object, which must not be changed afterwards. It reports whether that
// made a difference. A policy that cannot be read leaves its former version in force.
func (p *Planner) Set(object Object) bool {
	ref := object.Ref()
	if o, ok := object.(*PolicyObject); ok {
		delete(p.invalid, o.Name)
	}
	old := p.objects[ref]
	if reflect.DeepEqual(old, object) {
		return false
	}
	if o, ok := object.(*PolicyObject); ok {
		parsed, err := parsePolicy(o)
		if err != nil {
			p.invalid[o.Name] = err
			return false
		}
		p.replacePolicy(o.Name, parsed)
	} else {
		p.replace(old, object)
	}
	p.objects[ref] = object
	return true
}

// Delete removes an object and reports whether it was there.
func (p *Planner) Delete(ref Ref) bool {
	if ref.Kind == PolicyObjects || ref.Kind == ClusterPolicyObjects {
		delete(p.invalid, ref.Name)
	}
	old, ok := p.objects[ref]
	if ok {
		delete(p.objects, ref)
		p.replace(old, nil)
	}
	return ok
}

// replace updates the indexes. Either object may be nil, but not both.
func (p *Planner) replace(old, now Object) {
	either := now
	if either == nil {
		either = old
	}
	switch o := either.(type) {
	case *PolicyObject:
		p.replacePolicy(o.Name, nil)
	case *AddressObject:
		p.replaceRecord(o.Name, as[*AddressObject](now))
	case *TunnelObject:
		p.replaceTunnel(o.Name, as[*TunnelObject](now))
	case *ClusterInfoObject:
		p.replaceRanges(as[*ClusterInfoObject](now))
	case *NamespaceObject:
		p.replaceNamespace(o.Name, as[*NamespaceObject](now))
	case *PodObject:
		p.replacePod(as[*PodObject](old), as[*PodObject](now))
	case *SandboxObject:
		p.replaceSandbox(as[*SandboxObject](old), as[*SandboxObject](now))
	default:
		panic(fmt.Sprintf("plan: %T is not an Object", o))
	}
}

func as[T Object](object Object) T {
	o, _ := object.(T)
	return o
}

// Objects yields the objects in force, in no order.
func (p *Planner) Objects() iter.Seq[Object] { return maps.Values(p.objects) }

// SetLocal tells the planner what the agent knows.
func (p *Planner) SetLocal(local Local) {
	p.dirty.node = p.dirty.node || local.Serving != p.local.Serving || local.SwitchDown != p.local.SwitchDown
	p.dirty.exits = p.dirty.exits || !slices.Equal(local.DeadHops, p.local.DeadHops)
	p.local = local
}

// Update brings the plan up to date and returns what changed since the last call. Each step can
// make work only for the steps after it.
func (p *Planner) Update(now time.Time) Changes {
	p.touchSelected(p.dirty.selectors)
	if p.guards.changed {
		maps.Copy(p.dirty.sources, p.strangers)
		p.dirty.node = p.dirty.node || p.Node() == nil || p.Node().Gate != p.anyDrop()
	}
	p.expire(now)

	if p.dirty.node {
		p.put(Key{Kind: NodePart}, p.node())
	}
	formerUses := p.updateSources()
	p.updateClasses()
	p.updatePolicies()
	if p.dirty.exits {
		p.updateExits()
	}
	p.updateAddresses()
	if p.dirty.peers {
		p.updatePeers()
	}

	changes := p.changes
	changes.Released, changes.Guarded = p.released(formerUses), p.guards.changed
	for _, parts := range [][]Part{changes.Set, changes.Gone} {
		slices.SortFunc(parts, byKey)
	}
	p.changes, p.dirty, p.guards.changed = Changes{}, newDirty(), false
	return changes
}

func byKey(a, b Part) int { return a.Key().Compare(b.Key()) }

// put records a part, or with nil its absence, if that is news.
func (p *Planner) put(key Key, part Part) {
	old := p.parts[key.Kind][key]
	if reflect.DeepEqual(old, part) {
		return
	}
	p.account(old, -1)
	p.account(part, 1)
	if part == nil {
		delete(p.parts[key.Kind], key)
		p.changes.Gone = append(p.changes.Gone, old)
	} else {
		p.parts[key.Kind][key] = part
		p.changes.Set = append(p.changes.Set, part)
	}
}

// putAll makes the given parts the only ones of their kind.
func (p *Planner) putAll(kind Kind, parts []Part) {
	wanted := set[Key]{}
	for _, part := range parts {
		wanted.add(part.Key())
		p.put(part.Key(), part)
	}
	for key := range p.parts[kind] {
		if !wanted.has(key) {
			p.put(key, nil)
		}
	}
}

// account counts a part's references in (1) or out (-1).
func (p *Planner) account(part Part, n int) {
	switch part := part.(type) {
	case *Source:
		if part.Class != 0 && count(p.users.ofClass, part.Class, n) {
			p.dirty.classes.add(part.Class)
		}
	case *Class:
		for _, member := range part.Members {
			p.users.ofPolicy.put(member.ID, part.ID, n > 0)
			p.dirty.policies.add(member.ID)
		}
	case *Policy:
		for _, binding := range part.Bindings {
			if count(p.users.ofAddress, binding.Address, n) {
				p.dirty.addresses.add(binding.Address)
			}
		}
	case *Address:
		if part.Used {
			for _, node := range part.peers() {
				p.dirty.peers = count(p.users.ofPeer, node, n) || p.dirty.peers
			}
		}
	}
}

// count adds n to a counter and reports whether that took it from or to zero.
func count[K comparable](counters map[K]int, key K, n int) bool {
	counters[key] += n
	if counters[key] == 0 {
		delete(counters, key)
		return true
	}
	return counters[key] == n
}
