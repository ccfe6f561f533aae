package host

import (
	"github.com/outflow-io/outflow/pkg/host/conntrack"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Suspect reports whether a connection could be Stale, from the node's ranges alone.
func Suspect(s settings.Settings, node *plan.Node, e conntrack.Entry) bool {
	from, to := e.Original.From.Addr(), e.Reply.From.Addr()
	return e.Zone == 0 &&
		(Marked(s, e) || node.Inside.Contains(from) && !node.Nodes.Contains(from) && !node.Inside.Contains(to) || inTransit(s, e))
}

// Marked reports whether a policy covered the connection when it began.
func Marked(s settings.Settings, e conntrack.Entry) bool { return e.Mark&s.ConntrackMark != 0 }

// Ours reports whether a connection exists only because of Outflow.
func Ours(s settings.Settings, e conntrack.Entry) bool {
	if e.Zone == 0 {
		return Marked(s, e) || inTransit(s, e)
	}
	return e.Zone >= s.FirstZone && e.Zone-s.FirstZone < settings.Zones
}

func inTransit(s settings.Settings, e conntrack.Entry) bool {
	return s.Transit4.Contains(e.Original.From.Addr()) || s.Transit6.Contains(e.Original.From.Addr())
}

// Stale reports whether a connection is bound to another way than the plan gives it. Its packets
// are dropped, or under NodeSNAT take the old way, until its entry is deleted. With unguarded, the
// nftables table has been missing, and the CNI may have translated transit addresses.
func Stale(s settings.Settings, p *plan.Planner, e conntrack.Entry, unguarded bool) bool {
	from, node := e.Original.From.Addr(), p.Node()
	verdict := p.Decide(from, plan.Destination{Addr: e.Reply.From.Addr(), Protocol: plan.Protocol(e.Protocol), Port: e.Reply.From.Port()})
	masqueraded := e.Reply.To.Addr() != from
	switch {
	case inTransit(s, e):
		return unguarded
	case verdict.Winner == nil:
		return Marked(s, e)
	case !node.Inside.Contains(from): // Nothing is diverted while the pod network is unknown.
		return false
	case node.SwitchDown && !verdict.Strict():
		return Marked(s, e) && !masqueraded
	case Marked(s, e):
		return masqueraded
	default: // It is older than its policy. Under NodeSNAT, TCP may finish.
		return verdict.Strict() || plan.Protocol(e.Protocol) != plan.TCP
	}
}
