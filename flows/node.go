package flows

import (
	"net/netip"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// node has the flows that every bridge has.
func (p *pipeline) node(node *plan.Node) {
	p.fromHostPort(HostPort)
	eachFamily(func(like netip.Addr, ip of.Term) {
		// Fragments have no ports until conntrack has put them together.
		p.flow(FromHost, general, of.Match{ip, of.AnyFragment}, of.CT{Zone: p.SharedZone(), Table: Source})
		p.translated(p.NodeSNATZone(), p.Transit(settings.NodeSNATTransit, like), HostPort)

		p.flow(Pin, normal, of.Match{ip},
			of.CT{Commit: true, Zone: p.SharedZone(), Exec: of.Actions{of.Move(RegHops, of.CTMark)}}, of.GotoTable(Send))
		p.flow(Receive, normal, of.Match{ip, of.TunID.Is(keyPinnedReply)},
			append(of.Actions{of.CT{Zone: p.SharedZone()}}, deliver(HostPort)...)...)
	})
	p.flow(FromHost, otherwise, nil, of.GotoTable(Source))
	p.flow(Pinned, otherwise, nil, of.GotoTable(Choose))

	p.flow(Return, normal, isReply(), sendBack(keyReply)...)
	p.flow(Send, normal, of.Match{RegPeer.Is(uint32(plan.Self))}, of.GotoTable(Receive))
	p.flow(Receive, normal, of.Match{of.TunID.Is(keyReply)}, deliver(HostPort)...)
	p.flow(Receive, normal, of.Match{of.TunID.Is(keyForget)}, of.ToController)
	// What the holder offers is taken as a reply from the host would be, and never as a pod's packet.
	p.flow(Receive, normal, of.Match{of.TunID.Is(keyUnclaimed)}, of.Resubmit(FromHost))
	p.flow(FromHost, narrow, of.Match{of.TunID.Is(keyUnclaimed)})

	// These only count what would be dropped anyway.
	for _, table := range []of.Table{Ingress, Source, Policy, Return, Receive} {
		p.flow(table, otherwise, nil)
	}
	p.flag(servingGroup, node.Serving)
}

// fromHostPort clears the packet mark, which the kernel datapath would carry through the bridge
// and the tunnel, and back into our ip rule.
func (p *pipeline) fromHostPort(port of.Port) {
	p.flow(Ingress, normal, of.Match{of.InPort.Is(port)}, of.PktMark.Set(0), of.GotoTable(FromHost))
}

func isReply() of.Match {
	return of.Match{of.CTStateHas(of.Tracked | of.Reply), of.CTStateLacks(of.Invalid)}
}

func sendBack(key uint64) of.Actions {
	return of.Actions{of.Move(of.CTMark, RegPeer), of.TunID.Set(key), of.GotoTable(Send)}
}

// peer joins a node's BFD session and its traffic to the tunnel. Packets from any other endpoint
// match nothing.
func (p *pipeline) peer(peer *plan.Peer) {
	from := of.Match{of.InPort.Is(TunnelPort), of.TunnelSource(peer.Endpoint)}
	to := tunnelTo(peer.Endpoint)

	p.flow(Ingress, special, of.Match{of.InPort.Is(WirePort(peer.ID))}, append(of.Actions{of.TunID.Set(keyBFD)}, to...)...)
	p.flow(Ingress, special, append(of.Match{of.TunID.Is(keyBFD)}, from...), of.Output(WirePort(peer.ID)))

	p.flow(Ingress, normal, from, RegPeer.Set(uint32(peer.ID)), of.GotoTable(Receive))
	p.flow(Send, normal, of.Match{RegPeer.Is(uint32(peer.ID))}, to...)
}

func tunnelTo(endpoint netip.Addr) of.Actions {
	return of.Actions{of.SetTunnelDestination(endpoint), of.Output(TunnelPort)}
}
