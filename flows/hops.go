package flows

import (
	"net/netip"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
)

func hopsGroup(id plan.TunnelID, family plan.Family) of.GroupID {
	if family == plan.IPv4 {
		return hops4Group | of.GroupID(id)
	}
	return hops6Group | of.GroupID(id)
}

// hops shares a gateway's connections among its live hops. With none, the failure policy applies.
func (p *pipeline) hops(address *plan.Address) {
	gateway := RegHops.Is(uint32(address.ID))
	for _, family := range plan.Families {
		entry := hopsGroup(address.ID, family)
		spread := entry - hops4Group + spread4Group
		p.spread(spread, address.Hops, family)
		p.group(entry, of.FastFailover, of.Bucket{WatchGroup: spread, Actions: of.Actions{of.ToGroup(spread)}}, always(of.Resubmit(Failure)))
		p.flow(Choose, normal, of.Match{gateway, ipOf(family)}, of.ToGroup(entry))
	}
	// Replicas come and go, and a connection must stay with the one that has its NAT state.
	for _, hop := range address.Hops {
		if hop.Exit == 0 {
			pinned := pinnedGroup | of.GroupID(hop.ID)
			p.group(pinned, of.FastFailover, toGatewayPod(hop), always(of.Resubmit(Choose)))
			p.flow(Pinned, normal, of.Match{gateway, of.CTMark.Is(uint32(hop.ID))}, of.ToGroup(pinned))
		}
	}
}

// spread picks one of the hops that take a family. Buckets are named after their
// hops, so that one hop leaving moves no other's connections.
func (p *pipeline) spread(id of.GroupID, hops []plan.Hop, family plan.Family) {
	group := of.Group{ID: id, Type: of.Select, HashSourcePorts: true}
	for _, hop := range hops {
		if hop.Exit == 0 {
			bucket := toGatewayPod(hop)
			bucket.ID = uint32(hop.ID)
			group.Buckets = append(group.Buckets, bucket)
		} else if hop.Family == family {
			// Replies from an external hop do not pass the bridge, so its connections cannot be pinned.
			group.Buckets = append(group.Buckets, of.Bucket{
				ID:         uint32(hop.ID),
				WatchGroup: aliveGroup | of.GroupID(hop.Exit),
				Actions:    of.Actions{RegHops.Set(uint32(hop.Exit)), of.Resubmit(Hand)},
			})
		}
	}
	p.Groups = append(p.Groups, group)
}

func toGatewayPod(hop plan.Hop) of.Bucket {
	bucket := always(of.TunID.Set(uint64(hop.ID)), RegPeer.Set(uint32(hop.Node)), RegHops.Set(uint32(hop.ID)), of.Resubmit(Pin))
	if hop.Node != plan.Self {
		bucket.WatchPort = SessionPort(hop.Node)
	}
	return bucket
}

func (p *pipeline) exit(exit *plan.Exit) {
	if exit.Hop {
		p.flag(aliveGroup|of.GroupID(exit.ID), exit.Alive)
		p.flow(Hand, normal, of.Match{RegHops.Is(uint32(exit.ID))}, append(of.Actions{of.Resubmit(Limit)}, deliver(ExitPort(exit.ID))...)...)
	} else {
		p.fromHostPort(ExitPort(exit.ID))
	}
}

// link hands packets to a gateway pod with their source, and takes nothing from it but replies.
func (p *pipeline) link(link *plan.Link) {
	zone, from := p.Zone(uint32(link.ID)), of.InPort.Is(LinkPort(link))
	eachFamily(func(_ netip.Addr, ip of.Term) {
		track := of.Actions{of.Resubmit(Limit), of.CT{Commit: true, Zone: zone, Exec: rememberPeer}}
		p.flow(Receive, normal, of.Match{of.TunID.Is(uint64(link.ID)), ip}, append(track, deliver(LinkPort(link))...)...)
		p.flow(Ingress, normal, of.Match{from, ip}, of.PktMark.Set(0), of.CT{Zone: zone, Table: Return})
	})
	p.flow(Return, special, append(isReply(), from), sendBack(keyPinnedReply)...)
}
