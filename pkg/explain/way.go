package explain

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/outflow-io/outflow/pkg/plan"
)

// way follows a packet that has entered the bridge.
type way struct {
	*Plan
	packet Packet
	up     func(plan.NodeID) bool
}

func (w way) of(member, backstop *plan.Member) []Fate {
	fates, lack := w.gateways(member)
	if len(fates) == 0 {
		return w.failure(member, backstop, lack+", and ")
	}
	return fates
}

// gateways returns where a policy's live gateways take the packet, or else what it lacks.
func (w way) gateways(member *plan.Member) (fates []Fate, lack string) {
	family := plan.FamilyOf(w.packet.Destination)
	binding := w.Policy(member.ID).Binding(w.Source(w.packet.Source).Class, family)
	if binding == nil {
		return nil, fmt.Sprintf("%s has no IPv%d address", member.Name, family)
	}
	address := w.Address(binding.Address)
	if binding.Via != plan.ViaNodes {
		return w.hops(address), fmt.Sprintf("no next hop of %s is live", member.Name)
	}
	for _, node := range address.Nodes {
		if node == plan.Self && w.Node().Serving {
			return []Fate{w.Arrival(address.ID, w.packet)}, ""
		}
		if node != plan.Self && w.up(node) {
			return []Fate{{Action: Tunnelled, Node: w.NodeName(node), TunnelID: address.ID, SeenAs: w.expected(address)}}, ""
		}
	}
	if len(address.Nodes) == 0 {
		return nil, fmt.Sprintf("no node serves the address of %s", member.Name)
	}
	return nil, fmt.Sprintf("no gateway of %s (%s) is live", member.Name, w.nodeNames(address.Nodes))
}

// expected is the address that another node should translate to, unless that is its own.
func (w way) expected(address *plan.Address) netip.Addr {
	if record := w.records[address.Name]; record.IPv4 == "" && record.IPv6 == "" {
		return netip.Addr{}
	}
	return InFamily(address.Addrs, w.packet.Destination)
}

func (w way) hops(address *plan.Address) (fates []Fate) {
	for _, hop := range address.Hops {
		name := w.hopName(address, hop.ID)
		switch exit := w.Exit(hop.Exit); {
		case exit != nil && (!exit.Alive || hop.Family != plan.FamilyOf(w.packet.Destination)):
		case exit != nil || hop.Node == plan.Self:
			fates = append(fates, Fate{Action: Handed, Node: w.Node().Name, Hop: name})
		case w.up(hop.Node):
			fates = append(fates, Fate{Action: Tunnelled, Node: w.NodeName(hop.Node), TunnelID: hop.ID, Hop: name})
		}
	}
	return fates
}

// failure applies a policy's failurePolicy. Cause starts the sentence that says why.
func (w way) failure(member, backstop *plan.Member, cause string) []Fate {
	switch {
	case member.Failure.Drops():
		return []Fate{{Action: Dropped, Node: w.Node().Name, Why: cause + "its failurePolicy is Drop"}}
	case backstop == nil:
		return []Fate{{Action: FellBack, Node: w.Node().Name, Why: cause + "its failurePolicy is NodeSNAT"}}
	}
	fates := w.of(backstop, nil)
	for i, fate := range fates {
		fates[i].Why = fmt.Sprintf("%sits NodeSNAT gives way to %s", cause, backstop.Name)
		if fate.Why != "" {
			fates[i].Why += "; " + fate.Why
		}
	}
	return fates
}

// Arrival is the fate of a packet that comes with a tunnel id.
func (p *Plan) Arrival(id plan.TunnelID, packet Packet) Fate {
	node := p.Node().Name
	if link := p.Link(id); link != nil {
		return Fate{Action: Handed, Node: node, Hop: link.Pod.String()}
	}
	if address := p.Address(id); address != nil && address.Served {
		if addr := InFamily(address.Addrs, packet.Destination); addr.IsValid() {
			return Fate{Action: Translated, Node: node, TunnelID: id, SeenAs: addr}
		}
	}
	return Fate{Action: Dropped, Node: node, Why: fmt.Sprintf("it serves nothing with the tunnel id %#x", uint32(id))}
}

// InFamily returns the address of the family of like, if there is one.
func InFamily(addrs []netip.Addr, like netip.Addr) netip.Addr {
	if at := slices.IndexFunc(addrs, func(addr netip.Addr) bool { return addr.Is4() == like.Is4() }); at >= 0 {
		return addrs[at]
	}
	return netip.Addr{}
}
