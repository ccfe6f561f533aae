// Package explain puts a node's plan into an operator's words: whose a flow is, which policy wins
// and why, and where a packet should go. It has no effects.
package explain

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Plan is a node's plan at one moment. Parts never change, so any goroutine may read it.
type Plan struct {
	Settings settings.Settings
	parts    map[plan.Key]plan.Part
	records  map[string]*v1beta1.AddressSpec
}

// Snapshot copies what a planner holds as of its last Update.
func Snapshot(s settings.Settings, planner *plan.Planner) *Plan {
	p := &Plan{Settings: s, parts: map[plan.Key]plan.Part{}, records: map[string]*v1beta1.AddressSpec{}}
	for part := range plan.All[plan.Part](planner) {
		p.parts[part.Key()] = part
	}
	for object := range planner.Objects() {
		if record, ok := object.(*plan.AddressObject); ok {
			p.records[record.Name] = &record.Spec
		}
	}
	return p
}

// All yields the parts of one type, in no order.
func All[T plan.Part](p *Plan) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, part := range p.parts {
			if part, ok := part.(T); ok && !yield(part) {
				return
			}
		}
	}
}

// First returns a part of one type that is wanted, or nil.
func First[T plan.Part](p *Plan, wanted func(T) bool) (none T) {
	for part := range All[T](p) {
		if wanted(part) {
			return part
		}
	}
	return none
}

func find[T plan.Part, ID ~uint16 | ~uint32](p *Plan, kind plan.Kind, id ID) T {
	part, _ := p.parts[plan.Key{Kind: kind, ID: uint32(id)}].(T)
	return part
}

// Node returns the node's own part.
func (p *Plan) Node() *plan.Node { return find[*plan.Node](p, plan.NodePart, plan.Self) }

// Peer returns a peer, or nil.
func (p *Plan) Peer(id plan.NodeID) *plan.Peer { return find[*plan.Peer](p, plan.PeerPart, id) }

// Exit returns an exit, or nil.
func (p *Plan) Exit(id plan.ExitID) *plan.Exit { return find[*plan.Exit](p, plan.ExitPart, id) }

// Link returns the link to a local gateway pod, or nil.
func (p *Plan) Link(id plan.TunnelID) *plan.Link { return find[*plan.Link](p, plan.LinkPart, id) }

// Address returns an address that the node uses or serves, or nil.
func (p *Plan) Address(id plan.TunnelID) *plan.Address {
	return find[*plan.Address](p, plan.AddressPart, id)
}

// Policy returns a policy that selects a local pod, or nil.
func (p *Plan) Policy(id plan.PolicyID) *plan.Policy {
	return find[*plan.Policy](p, plan.PolicyPart, id)
}

// Limit returns a policy's bandwidth, or nil.
func (p *Plan) Limit(id plan.PolicyID) *plan.Limit { return find[*plan.Limit](p, plan.LimitPart, id) }

// Class returns a class, or nil.
func (p *Plan) Class(id plan.ClassID) *plan.Class { return find[*plan.Class](p, plan.ClassPart, id) }

// Source returns a local pod's address, or nil.
func (p *Plan) Source(addr netip.Addr) *plan.Source {
	source, _ := p.parts[plan.Key{Kind: plan.SourcePart, Addr: addr}].(*plan.Source)
	return source
}

// NodeName names this node or a peer.
func (p *Plan) NodeName(id plan.NodeID) string {
	if id == plan.Self {
		return p.Node().Name
	}
	if peer := p.Peer(id); peer != nil {
		return peer.Name
	}
	return ""
}

// Stranger is the label of what belongs to no part.
const Stranger = "not in the plan"

// Label says what a part stands for.
func (p *Plan) Label(part plan.Part) string {
	switch part := part.(type) {
	case *plan.Node:
		return "pipeline"
	case *plan.Peer:
		return "node " + part.Name
	case *plan.Exit:
		if part.Hop {
			return "next hop " + part.Name
		}
		return "route " + part.Name
	case *plan.Limit:
		return "policy " + part.Policy.String()
	case *plan.Address:
		return p.addressLabel(part)
	case *plan.Policy:
		return "policy " + part.Name.String()
	case *plan.Class:
		return "class " + andMore(part.Members[0].Name, len(part.Members))
	case *plan.Link:
		return "gateway pod " + part.Pod.String()
	case *plan.Source:
		return "pod " + part.Pod.String()
	default:
		return Stranger
	}
}

func (p *Plan) addressLabel(address *plan.Address) string {
	record := p.records[address.Name]
	label := "address " + cmp.Or(record.IPv4, record.IPv6, "of the node")
	if address.Type == v1beta1.NextHopsAddress {
		label = "gateway " + record.Gateway
	}
	if owners := record.Owners; len(owners) > 0 {
		label += " (" + andMore(nameOf(owners[0]), len(owners)) + ")"
	}
	return label
}

func nameOf(owner v1beta1.Owner) plan.Name {
	return plan.Name{Namespace: owner.Namespace, Name: owner.Name}
}

func andMore(first plan.Name, count int) string {
	if count == 1 {
		return first.String()
	}
	return fmt.Sprintf("%s +%d", first, count-1)
}

// hopName names the gateway pod or external hop with a tunnel id.
func (p *Plan) hopName(address *plan.Address, id plan.TunnelID) string {
	hops := p.records[address.Name].Hops
	hop := hops[slices.IndexFunc(hops, func(hop v1beta1.Hop) bool { return plan.TunnelID(hop.TunnelID) == id })]
	if hop.Pod == nil {
		return hop.IP
	}
	return hop.Pod.Namespace + "/" + hop.Pod.Name
}

func (p *Plan) nodeNames(ids []plan.NodeID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = p.NodeName(id)
	}
	return strings.Join(names, ", ")
}
