package explain

import (
	"net/netip"

	"github.com/outflow-io/outflow/pkg/plan"
)

// Passage is a packet's way through one node, as the live switch and the host's rules have it.
type Passage struct {
	// Forecast is what the plan says. On a node other than the pod's it has only the fate.
	Forecast
	Steps []Step `json:"steps"`
	// Fate is what really happens.
	Fate Fate `json:"fate"`
}

// Step is what one layer of a node does with a packet.
type Step struct {
	Node  string `json:"node"`
	Layer string `json:"layer"`
	Text  string `json:"text"`
	// Flows are those that the packet meets in the switch.
	Flows []string `json:"flows,omitempty"`
	// Disagreement says how the step differs from the plan, if it does.
	Disagreement string `json:"disagreement,omitempty"`
}

// Translation is a connection whose source a node translates.
type Translation struct {
	Protocol    string         `json:"protocol"`
	Source      netip.AddrPort `json:"source"`
	SeenAs      netip.AddrPort `json:"seenAs"`
	Destination netip.AddrPort `json:"destination"`
	// PodNode is where the connection comes from, and Gateway where it is translated.
	PodNode string `json:"podNode"`
	Gateway string `json:"gateway"`
	// FellBack is true if it has its node's address because no gateway was live.
	FellBack bool `json:"nodeSNAT,omitempty"`
}

// Sender is the pod that owns a packet's source now, and the policy whose way it takes.
type Sender struct {
	Pod    plan.Name `json:"pod,omitzero"`
	Policy plan.Name `json:"policy,omitzero"`
}

// Sender says who sends a packet.
func (p *Plan) Sender(packet Packet, up func(plan.NodeID) bool) (sender Sender) {
	if source := p.Source(packet.Source); source != nil {
		sender.Pod = source.Pod
	}
	verdict := p.Decide(packet)
	if verdict.Winner != nil {
		sender.Policy = verdict.Winner.Name
	}
	if verdict.Backstop != nil {
		if fates, _ := (way{p, packet, up}).gateways(verdict.Winner); len(fates) == 0 {
			sender.Policy = verdict.Backstop.Name
		}
	}
	return sender
}

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Warning is for what may stop traffic, and Problem for what does.
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is one result of a check.
type Finding struct {
	// Node is empty for what concerns the cluster.
	Node  string `json:"node,omitempty"`
	Check string `json:"check"`
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Cure  string `json:"cure,omitempty"`
}

// Examination is a node's answer to the checks.
type Examination struct {
	Findings []Finding `json:"findings"`
	// These should be the same on all nodes.
	Version    string `json:"version"`
	TunnelPort uint16 `json:"tunnelPort"`
	UplinkMTU  int    `json:"uplinkMTU"`
}
