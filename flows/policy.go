package flows

import (
	"math"
	"net/netip"
	"slices"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// source maps a pod's address to its class. A bystander has no flow, as it never enters the bridge.
func (p *pipeline) source(source *plan.Source) {
	if source.Class != 0 {
		p.flow(Source, normal, of.Match{of.SourceAddr(source.Addr)}, RegClass.Set(uint32(source.Class)), of.GotoTable(Class))
	}
}

// class tries its policies from the last to the first. Each that covers the packet overwrites the
// winner, so the best is left. A policy's destinations stand once, however many classes it is in.
func (p *pipeline) class(class *plan.Class) {
	var actions of.Actions
	for _, member := range slices.Backward(class.Members) {
		actions = append(actions, RegTrying.Set(uint32(member.ID)), of.Resubmit(Destination))
	}
	p.flow(Class, normal, of.Match{RegClass.Is(uint32(class.ID))}, append(actions, of.GotoTable(Policy))...)
}

func (p *pipeline) policy(policy *plan.Policy) {
	p.reach(policy)
	p.bindings(policy)
	p.failure(policy)
}

// reach makes the policy the winner if it covers the packet's destination.
func (p *pipeline) reach(policy *plan.Policy) {
	trying := RegTrying.Is(uint32(policy.ID))
	win := of.Actions{RegWinner.Set(uint32(policy.ID))}
	if policy.Failure == plan.ClusterDrop {
		win = append(win, RegBackstop.Set(uint32(policy.ID)))
	}
	covered := win
	if len(policy.Reach.Ports) > 0 {
		covered = of.Actions{of.Resubmit(Port)}
	}
	for _, prefix := range policy.Reach.Except.Prefixes() {
		p.flow(Destination, special, of.Match{trying, of.Destination(prefix)})
	}
	for _, prefix := range policy.Reach.To.Prefixes() {
		p.flow(Destination, normal, of.Match{trying, of.Destination(prefix)}, covered...)
	}
	eachFamily(func(_ netip.Addr, ip of.Term) { p.ports(policy, of.Match{trying, ip}, win) })
}

// ports runs win for the packets of match whose port the policy covers.
//
// The kernel datapath hands over a datagram whole. The userspace one splits it again after
// conntrack, and shows the ports of only the first fragment. The others go by their protocol, so
// where two policies differ only in ports they may take the wrong one's way, and the datagram is lost.
func (p *pipeline) ports(policy *plan.Policy, match of.Match, win of.Actions) {
	add := func(terms ...of.Term) { p.flow(Port, normal, slices.Concat(match, terms), win...) }
	seen := map[of.Protocol]bool{}
	for _, ports := range policy.Reach.Ports {
		protocol := of.Protocol(ports.Protocol)
		tracked := of.Match{of.CTStateHas(of.Tracked), of.CTStateLacks(of.Invalid), of.CTProto.Is(protocol)}
		for _, mask := range of.PortMasks(ports.First, ports.Last) {
			add(of.NotFragment, of.DestinationPort(protocol, mask))
			add(append(tracked, of.FirstFragment, of.CTDstPort.Masked(mask.Value, mask.Mask))...)
		}
		if !seen[protocol] {
			seen[protocol] = true
			add(append(tracked, of.LaterFragment)...)
		}
	}
}

// bindings sends the winner's packets toward its address, or with none to its failure policy.
func (p *pipeline) bindings(policy *plan.Policy) {
	winner := RegWinner.Is(uint32(policy.ID))
	var tag of.Actions
	if policy.Tag != nil {
		tag = of.Actions{of.EthSrc.Set(policy.Tag[:])}
	}
	for _, binding := range policy.Bindings {
		match := of.Match{winner, ipOf(binding.Family)}
		if binding.Class != 0 {
			match = append(match, RegClass.Is(uint32(binding.Class)))
		}
		p.flow(Policy, normal, match, slices.Concat(tag, p.toward(binding))...)
	}
	p.flow(Policy, general, of.Match{winner}, slices.Concat(tag, of.Actions{of.GotoTable(Failure)})...)
}

func (p *pipeline) toward(binding plan.Binding) of.Actions {
	switch binding.Via {
	case plan.ViaGatewayPods:
		return of.Actions{RegHops.Set(uint32(binding.Address)), of.CT{Zone: p.SharedZone(), Table: Pinned}}
	case plan.ViaExternalHops:
		return of.Actions{of.ToGroup(hopsGroup(binding.Address, binding.Family))}
	default:
		return of.Actions{of.TunID.Set(uint64(binding.Address)), of.ToGroup(failoverGroup | of.GroupID(binding.Address))}
	}
}

// failure is the policy's failurePolicy.
func (p *pipeline) failure(policy *plan.Policy) {
	winner := of.Match{RegWinner.Is(uint32(policy.ID))}
	if policy.Failure.Drops() {
		p.flow(Failure, normal, winner)
		return
	}
	if policy.Failure == plan.TenantSNAT {
		p.flow(Failure, general, winner,
			of.Move(RegBackstop, RegWinner), of.EthSrc.Set(settings.HostMAC[:]), of.Resubmit(Policy))
		winner = append(of.Match{RegBackstop.Is(0)}, winner...)
	}
	eachFamily(func(like netip.Addr, ip of.Term) {
		p.flow(Failure, normal, append(of.Match{ip}, winner...), translate(p.NodeSNATZone(), p.Transit(settings.NodeSNATTransit, like))...)
	})
}

// limit meters a policy's packets, which bear its tag as their source MAC through the tunnel.
func (p *pipeline) limit(limit *plan.Limit) {
	kilobits := func(bits int64) uint32 { return uint32(min(max(bits/1000, 1), math.MaxUint32)) }
	p.Meters = append(p.Meters, of.Meter{ID: of.MeterID(limit.ID), Rate: kilobits(limit.Rate), Burst: kilobits(limit.Burst)})
	p.flow(Limit, normal, of.Match{of.EthSrc.Is(limit.Tag[:])}, of.ToMeter(limit.ID))
}
