package explain

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Packet is the first packet of a connection.
type Packet struct {
	Source      netip.Addr    `json:"source"`
	Destination netip.Addr    `json:"destination"`
	Protocol    plan.Protocol `json:"protocol"`
	SourcePort  uint16        `json:"sourcePort,omitempty"`
	Port        uint16        `json:"port,omitempty"`
}

// ParsePacket reads a query's packet. The source may be missing.
func ParsePacket(in v1beta1.Packet) (packet Packet, err error) {
	packet = Packet{Protocol: plan.Protocol(in.Protocol), SourcePort: in.SourcePort, Port: in.Port}
	if packet.Destination, err = ipset.ParseAddr(in.Destination); err != nil || in.Source == "" {
		return packet, err
	}
	if packet.Source, err = ipset.ParseAddr(in.Source); err == nil && packet.Source.Is4() != packet.Destination.Is4() {
		err = fmt.Errorf("%s and %s are of different families", packet.Source, packet.Destination)
	}
	return packet, err
}

// Query is the inverse of ParsePacket.
func (p Packet) Query() v1beta1.Packet {
	out := v1beta1.Packet{Destination: p.Destination.String(), Protocol: uint8(p.Protocol), SourcePort: p.SourcePort, Port: p.Port}
	if p.Source.IsValid() {
		out.Source = p.Source.String()
	}
	return out
}

func (p Packet) to() plan.Destination {
	return plan.Destination{Addr: p.Destination, Protocol: p.Protocol, Port: p.Port}
}

// Action is what a node does with a packet.
type Action string

// The actions.
const (
	// Untouched packets go the CNI's way.
	Untouched Action = "Untouched"
	Dropped   Action = "Dropped"
	// Tunnelled packets go to another node, which has the last word.
	Tunnelled Action = "Tunnelled"
	// Translated packets leave with an egress address, and FellBack ones with their own node's.
	Translated Action = "Translated"
	FellBack   Action = "NodeSNAT"
	// Handed packets go to a gateway pod or an external next hop, with their source.
	Handed Action = "Handed"
)

// Fate is what becomes of a packet on one node.
type Fate struct {
	Action Action `json:"action"`
	// Node is where the packet is tunnelled to, leaves or is dropped.
	Node     string        `json:"node,omitempty"`
	TunnelID plan.TunnelID `json:"tunnelID,omitempty"`
	// SeenAs is the source that the far end sees, where Outflow decides it.
	SeenAs netip.Addr `json:"seenAs,omitzero"`
	Hop    string     `json:"hop,omitempty"`
	Why    string     `json:"why,omitempty"`
}

// Agrees reports whether two fates are the same way. Only one of them may know the details.
func (f Fate) Agrees(other Fate) bool {
	switch {
	case f.Action != other.Action || f.Node != other.Node:
		return false
	case f.Action == Tunnelled:
		return f.TunnelID == other.TunnelID
	case f.Action == Translated:
		return f.SeenAs == other.SeenAs
	default:
		return f.Hop == other.Hop
	}
}

func (f Fate) String() string {
	text := map[Action]string{
		Untouched:  "leaves the CNI's way, untouched by Outflow",
		Dropped:    "dropped on " + f.Node,
		Tunnelled:  "tunnelled to " + f.Node,
		Translated: "leaves " + f.Node,
		FellBack:   "falls back to NodeSNAT on " + f.Node,
		Handed:     "handed to " + f.Hop + " by " + f.Node + ", with the pod's own source",
	}[f.Action]
	if f.SeenAs.IsValid() {
		text += " as " + f.SeenAs.String()
	}
	if f.Why != "" {
		text += ": " + f.Why
	}
	return text
}

// Standing is how a policy fares with a packet.
type Standing string

// The standings.
const (
	Wins Standing = "wins"
	// BacksUp is for the cluster's Drop policy that takes over from a winner's NodeSNAT.
	BacksUp    Standing = "backs up"
	Outranked  Standing = "outranked"
	NotCovered Standing = "other destination"
	NotChosen  Standing = "other pods"
)

// Ruling is one policy's standing, with the reason.
type Ruling struct {
	Policy   plan.Name `json:"policy"`
	Priority int32     `json:"priority"`
	Standing Standing  `json:"standing"`
	Why      string    `json:"why,omitempty"`
}

// Forecast is what the plan says of a packet from a local pod.
type Forecast struct {
	Packet   Packet   `json:"packet"`
	Policies []Ruling `json:"policies,omitempty"`
	// Fates has more than one only where next hops share the load.
	Fates []Fate `json:"fates"`
	// WithoutGateway is the fate of a covered packet when none of the winner's gateways is live.
	WithoutGateway *Fate `json:"withoutGateway,omitempty"`
}

// Winner returns the winning policy, if there is one.
func (f Forecast) Winner() (plan.Name, bool) {
	at := slices.IndexFunc(f.Policies, func(r Ruling) bool { return r.Standing == Wins })
	if at < 0 {
		return plan.Name{}, false
	}
	return f.Policies[at].Policy, true
}

// SourceOf returns a local pod's address in the family of like, if the planner knows one.
func SourceOf(planner *plan.Planner, pod plan.Name, like netip.Addr) (addr netip.Addr) {
	for source := range plan.All[*plan.Source](planner) {
		if source.Pod == pod && source.Addr.Is4() == like.Is4() && source.Addr.Compare(addr) > 0 {
			addr = source.Addr
		}
	}
	return addr
}

// Decide says which policy covers a packet.
func (p *Plan) Decide(packet Packet) plan.Verdict {
	return p.Node().Decide(p.Source(packet.Source), p.Class, packet.to())
}

// Forecast follows a packet through the plan. Up says whether a peer's session is.
func (p *Plan) Forecast(packet Packet, candidates []plan.Candidate, up func(plan.NodeID) bool) Forecast {
	verdict := p.Decide(packet)
	forecast := Forecast{Packet: packet, Policies: p.rulings(packet, verdict, candidates)}
	if fate, ok := p.keptOut(packet, verdict); ok {
		forecast.Fates = []Fate{fate}
		return forecast
	}
	way := way{p, packet, up}
	forecast.Fates = way.of(verdict.Winner, verdict.Backstop)
	forecast.WithoutGateway = &way.failure(verdict.Winner, verdict.Backstop, "")[0]
	return forecast
}

// keptOut returns the fate of a packet that does not enter the bridge.
func (p *Plan) keptOut(packet Packet, verdict plan.Verdict) (Fate, bool) {
	node := p.Node()
	fate := func(action Action, why string) (Fate, bool) {
		return Fate{Action: action, Node: node.Name, Why: why}, true
	}
	const unknownRanges = "the pod's address is in none of the cluster's ranges; add the pod network to spec.extraCidr of the EgressClusterInfo"
	switch stray := !node.Inside.Contains(packet.Source); {
	case node.Inside.Contains(packet.Destination):
		return fate(Untouched, "the destination is inside the cluster. For a Service with outside endpoints, trace an endpoint")
	case p.Source(packet.Source) == nil && p.Gated(packet.Source):
		return fate(Dropped, "the agent does not know the pod yet, and a Drop policy might select it")
	case verdict.Winner == nil:
		return fate(Untouched, "no policy covers it")
	case stray && verdict.Strict():
		return fate(Dropped, unknownRanges)
	case stray:
		return fate(Untouched, unknownRanges)
	case node.SwitchDown && verdict.Strict():
		return fate(Dropped, "Open vSwitch is away, and the failure policy is Drop")
	case node.SwitchDown:
		return fate(FellBack, "Open vSwitch is away")
	default:
		return Fate{}, false
	}
}

// Gated reports whether an address may send only while a known pod owns it.
func (p *Plan) Gated(addr netip.Addr) bool {
	return p.Node().Gated(p.Settings.GateExempt).Contains(addr)
}

func (p *Plan) rulings(packet Packet, verdict plan.Verdict, candidates []plan.Candidate) (rulings []Ruling) {
	members := map[plan.PolicyID]bool{}
	if source := p.Source(packet.Source); source != nil && source.Class != 0 {
		for _, member := range p.Class(source.Class).Members {
			members[member.ID] = true
		}
	}
	var winner plan.Candidate
	for _, c := range candidates {
		r := Ruling{Policy: c.Name, Priority: c.Priority}
		switch {
		case c.Miss != "":
			r.Standing, r.Why = NotChosen, c.Miss
		case !members[c.ID]:
			r.Standing, r.Why = NotChosen, "the pod is itself a gateway pod, or has too many policies"
		case p.Node().Inside.Contains(packet.Destination):
			r.Standing, r.Why = NotCovered, "no policy covers the cluster's own addresses"
		case !c.Reach.Covers(packet.to()):
			r.Standing, r.Why = NotCovered, uncovered(c.Reach, packet)
		case c.ID == verdict.Winner.ID:
			r.Standing, winner = Wins, c
		case verdict.Backstop != nil && c.ID == verdict.Backstop.ID:
			r.Standing, r.Why = BacksUp, c.Behind(winner)+"; this one takes over when that has no gateway"
		default:
			r.Standing, r.Why = Outranked, c.Behind(winner)
		}
		rulings = append(rulings, r)
	}
	return rulings
}

func uncovered(reach *plan.Reach, packet Packet) string {
	switch {
	case !reach.To.Contains(packet.Destination):
		return fmt.Sprintf("destSubnet does not have %s", packet.Destination)
	case reach.Except.Contains(packet.Destination):
		return fmt.Sprintf("exceptSubnet has %s", packet.Destination)
	case packet.Port == 0:
		return "it has destPorts, and the packet has no port"
	default:
		return fmt.Sprintf("destPorts does not have %d/%s", packet.Port, ProtocolName(packet.Protocol))
	}
}

// The protocols of echo requests.
const (
	ICMP   plan.Protocol = 1
	ICMPv6 plan.Protocol = 58
)

// Protocols has the names that conntrack and ovs-ofctl give protocols.
var Protocols = map[string]plan.Protocol{"tcp": plan.TCP, "udp": plan.UDP, "sctp": plan.SCTP, "icmp": ICMP, "icmpv6": ICMPv6}

// ProtocolName returns a protocol's name, or else its number.
func ProtocolName(protocol plan.Protocol) string {
	for name, number := range Protocols {
		if number == protocol {
			return name
		}
	}
	return fmt.Sprint(uint8(protocol))
}
