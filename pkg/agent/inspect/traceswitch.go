package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/host"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/pkg/unixctl"
)

// throughSwitch asks ovs-vswitchd what it does with the packet, which enters as told.
func (t *tracer) throughSwitch(ctx context.Context, entry string) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	trace, err := t.vswitchd().Trace(limited, t.Settings.Bridge, entry+","+matchOf(t.Packet))
	if err != nil {
		return err
	}
	live := t.read(trace)
	t.Fate = live.Fate
	differences := trace.Warnings
	if at := slices.IndexFunc(t.Fates, live.Agrees); at >= 0 {
		t.Fate = t.Fates[at]
	} else {
		differences = append(differences, "by the plan it is "+t.Fates[0].String())
	}
	if t.Fate.Action == explain.FellBack {
		t.Fate.SeenAs = masqueradeAddress(t.Packet.Destination)
	}
	if planned, ok := t.Winner(); ok && live.winner != "" && live.winner != t.Label(t.Policy(t.Decide(t.Packet).Winner.ID)) {
		differences = append(differences, fmt.Sprintf("the switch's winner is %s, and the plan's is %s", live.winner, planned))
	}
	if live.stranger != "" {
		differences = append(differences, "a flow in table "+live.stranger+" is "+explain.Stranger)
	}
	t.step("switch", strings.Join(live.tables, " > ")+": "+live.String(), strings.Join(differences, "; "))
	t.Steps[len(t.Steps)-1].Flows = live.flows
	if live.port == "" {
		return nil
	}
	return t.fromBridge(live.port, live.source)
}

// matchOf writes a packet for ofproto/trace, from numbers and addresses alone.
func matchOf(p explain.Packet) string {
	match := fmt.Sprintf("ip,nw_src=%s,nw_dst=%s", p.Source, p.Destination)
	if p.Destination.Is6() {
		match = fmt.Sprintf("ipv6,ipv6_src=%s,ipv6_dst=%s", p.Source, p.Destination)
	}
	match += fmt.Sprintf(",nw_ttl=64,nw_proto=%d", p.Protocol)
	if p.Protocol == plan.TCP || p.Protocol == plan.UDP || p.Protocol == plan.SCTP {
		match += fmt.Sprintf(",%s_src=%d,%[1]s_dst=%[3]d", explain.ProtocolName(p.Protocol), p.SourcePort, p.Port)
	}
	return match
}

// switched is what the switch does, in the plan's words.
type switched struct {
	explain.Fate
	tables, flows []string
	// winner labels the first flow in the Policy table, and stranger names the first table with a foreign flow.
	winner, stranger string
	// port is the host's port that the packet comes out of, if it does, and source what it then has.
	port   string
	source netip.Addr
}

func (t *tracer) read(trace unixctl.Trace) (s switched) {
	for _, lookup := range trace.Lookups {
		table, owner := explain.TableName(of.Table(lookup.Table)), t.Owner(lookup.Cookie, lookup.Match)
		if !lookup.Hit {
			s.flows = append(s.flows, table+": no match")
			continue
		}
		s.flows = append(s.flows, fmt.Sprintf("%s: priority=%d %s (%s)", table, lookup.Priority, cmp.Or(lookup.Match, "any"), t.Label(owner)))
		if !slices.Contains(s.tables, table) {
			s.tables = append(s.tables, table)
		}
		if owner == nil {
			s.stranger = cmp.Or(s.stranger, table)
		} else if of.Table(lookup.Table) == flows.Policy && owner.Key().Kind == plan.PolicyPart {
			s.winner = cmp.Or(s.winner, t.Label(owner))
		}
	}
	s.Fate = explain.Fate{Action: explain.Dropped, Node: t.Node().Name}
	if port, err := strconv.ParseUint(trace.Last("output:", ""), 10, 32); err == nil && !trace.Dropped {
		t.output(&s, of.Port(port), trace)
	} else if err == nil {
		s.Why = fmt.Sprintf("the switch cannot send by port %d", port)
	}
	return s
}

// output ignores the errors of parsing: an action that did not run leaves a zero, which names nothing.
func (t *tracer) output(s *switched, port of.Port, trace unixctl.Trace) {
	exit := explain.First(t.Plan, func(exit *plan.Exit) bool { return flows.ExitPort(exit.ID) == port })
	link := explain.First(t.Plan, func(link *plan.Link) bool { return flows.LinkPort(link) == port })
	s.source, _ = netip.ParseAddr(strings.Trim(trace.Last("nat(src=", ")"), "[]"))
	switch {
	case port == flows.TunnelPort:
		id, _ := strconv.ParseUint(trace.Last("set_field:", "->tun_id"), 0, 32)
		endpoint, _ := netip.ParseAddr(cmp.Or(trace.Last("set_field:", "->tun_dst"), trace.Last("set_field:", "->tun_ipv6_dst")))
		if peer := explain.First(t.Plan, func(peer *plan.Peer) bool { return peer.Endpoint == endpoint }); peer != nil {
			s.Action, s.Node, s.TunnelID = explain.Tunnelled, peer.Name, plan.TunnelID(id)
		} else {
			s.Why = fmt.Sprintf("it is tunnelled to %s, which is no peer", endpoint)
		}
	case link != nil:
		s.Action, s.Hop = explain.Handed, link.Pod.String()
	case exit != nil && exit.Hop:
		s.Action, s.Hop, s.port, s.source = explain.Handed, exit.Name, host.ExitPort(t.Settings, exit), t.Packet.Source
	case !s.source.IsValid() || exit == nil && port != flows.HostPort:
		s.Why = fmt.Sprintf("it leaves by port %d, where nothing takes it", port)
	default:
		if s.port = t.Settings.HostPort(); exit != nil {
			s.port = host.ExitPort(t.Settings, exit)
		}
		t.translation(s)
	}
}

// translation says what the source that the switch gave stands for.
func (t *tracer) translation(s *switched) {
	if s.source == t.Settings.Transit(settings.NodeSNATTransit, s.source) {
		s.Action = explain.FellBack
		return
	}
	s.Action, s.SeenAs = explain.Translated, s.source
	for address := range explain.All[*plan.Address](t.Plan) {
		if addr := explain.InFamily(address.Addrs, s.source); address.Served &&
			(addr == s.source || address.Transit != 0 && t.Settings.Transit(address.Transit, s.source) == s.source) {
			s.TunnelID, s.SeenAs = address.ID, addr
		}
	}
}
