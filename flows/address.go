package flows

import (
	"net/netip"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
)

func (p *pipeline) address(address *plan.Address) {
	switch {
	case address.Used && address.Type == v1beta1.NextHopsAddress:
		p.hops(address)
	case address.Used:
		p.failover(address)
	}
	if address.Served {
		p.serve(address)
	}
}

// failover sends to the first live node of the address's list, or else to the failure policy.
func (p *pipeline) failover(address *plan.Address) {
	var buckets []of.Bucket
	for _, node := range address.Nodes {
		bucket := of.Bucket{WatchPort: SessionPort(node), Actions: of.Actions{RegPeer.Set(uint32(node)), of.Resubmit(Send)}}
		if node == plan.Self {
			bucket.WatchPort, bucket.WatchGroup = 0, servingGroup
		}
		buckets = append(buckets, bucket)
	}
	p.group(failoverGroup|of.GroupID(address.ID), of.FastFailover, append(buckets, always(of.Resubmit(Failure)))...)
}

// serve translates to the address, in a zone of its own. A standby has these flows too.
func (p *pipeline) serve(address *plan.Address) {
	zone, port := p.Zone(uint32(address.ID)), HostPort
	if address.Exit != 0 {
		port = ExitPort(address.Exit)
	}
	for _, addr := range address.Addrs {
		if address.HostOwns(addr) {
			addr = p.Transit(address.Transit, addr)
		} else {
			p.unclaimed(zone, addr, address.Absent)
		}
		p.flow(Receive, normal, of.Match{of.TunID.Is(uint64(address.ID)), of.IPFamilyOf(addr)}, translate(zone, addr)...)
		p.translated(zone, addr, port)
	}
}

// unclaimed offers what came from outside, and belongs to no connection here, to the gateways that
// may still translate to the address. They pass it on to no one.
func (p *pipeline) unclaimed(zone uint16, addr netip.Addr, absent []plan.NodeID) {
	if len(absent) == 0 {
		return
	}
	offer := of.Actions{of.TunID.Set(keyUnclaimed)}
	for _, node := range absent {
		offer = append(offer, RegPeer.Set(uint32(node)), of.Resubmit(Send))
	}
	p.flow(Return, general, of.Match{of.CTZone.Is(zone), of.DestinationAddr(addr), RegPeer.Is(uint32(plan.Self))}, offer...)
}

var rememberPeer = of.Actions{of.Move(RegPeer, of.CTMark)}

// translate is source NAT, within the policy's bandwidth.
func translate(zone uint16, to netip.Addr) of.Actions {
	return of.Actions{of.Resubmit(Limit), of.CT{Commit: true, Zone: zone, SNAT: to, Exec: rememberPeer, Table: Check}}
}

// translated has what follows from translate: the way out by a port, and the way back. Conntrack
// passes on untranslated what is invalid, and in userspace also what it has no room for.
func (p *pipeline) translated(zone uint16, addr netip.Addr, port of.Port) {
	p.flow(Check, normal, of.Match{of.CTZone.Is(zone), of.SourceAddr(addr)}, deliver(port)...)
	p.flow(Check, general, of.Match{of.CTZone.Is(zone), of.IPFamilyOf(addr)})
	p.flow(FromHost, normal, of.Match{of.DestinationAddr(addr)}, of.CT{Zone: zone, NAT: true, Table: Return})
}
