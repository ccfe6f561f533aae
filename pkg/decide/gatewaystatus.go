package decide

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// Gateways yields each gateway with the status that it should have, oldest first.
func (d *Decision) Gateways(yield func(*Gateway, v1beta1.GatewayStatus) bool) {
	released := d.Released()
	for _, g := range d.gateways {
		status := v1beta1.GatewayStatus{ObservedGeneration: g.Generation, IPUsage: d.usage(g), NodeList: g.nodeList()}
		for _, r := range g.records {
			if r.hasAddress() {
				status.Addresses++
			}
		}
		status.ReadyNodes = int32(len(filter(g.members, (*node).isReady)))
		for _, addr := range released {
			if g.poolOf(addr) != nil {
				status.Released = append(status.Released, addr.String())
			}
		}
		status.Conditions = d.gatewayConditions(g, &status).list
		if !yield(g.Gateway, status) {
			return
		}
	}
}

func (d *Decision) usage(g *gateway) v1beta1.IPUsage {
	var total, used [2]uint64
	for _, p := range g.pools {
		for _, r := range p.set.Ranges() {
			total[familyOf(r.From())] += ipset.Size(r)
		}
	}
	for _, r := range g.records {
		for addr := range r.pair.all {
			if g.poolOf(addr) != nil {
				used[familyOf(addr)]++
			}
		}
	}
	saturate := func(count uint64) int32 { return int32(min(count, math.MaxInt32)) }
	return v1beta1.IPUsage{
		IPv4Total: saturate(total[ipv4]), IPv4Free: saturate(total[ipv4] - used[ipv4]),
		IPv6Total: saturate(total[ipv6]), IPv6Free: saturate(total[ipv6] - used[ipv6]),
	}
}

func (g *gateway) nodeList() []v1beta1.GatewayNode {
	var list []v1beta1.GatewayNode
	position := make(map[*node]int, len(g.members))
	for i, n := range g.members {
		list, position[n] = append(list, v1beta1.GatewayNode{Name: n.Name, Status: n.summary()}), i
	}
	room := v1beta1.MaxListedPolicies
	for _, r := range g.records {
		holder := r.holder()
		i, isMember := position[holder]
		if !isMember {
			continue
		}
		held := v1beta1.HeldAddress{AddressPair: r.Spec.AddressPair, Policies: r.Spec.Owners[:min(room, len(r.Spec.Owners))]}
		if r.hasAddress() {
			list[i].Addresses++
		} else {
			held.AddressPair = holder.ownAddresses().api()
		}
		if room > 0 {
			list[i].EIPs = append(list[i].EIPs, held)
			room -= len(held.Policies)
		}
	}
	return list
}

func (d *Decision) gatewayConditions(g *gateway, status *v1beta1.GatewayStatus) *conditionList {
	var hops hopReport
	var notReady *verdict
	if g.nextHops {
		hops = d.reportHops(g)
		notReady = hops.unusable
	} else if status.ReadyNodes == 0 {
		notReady = d.whyNoHolder(g, g.members, "")
	}
	if refused := g.checkPools(g.defaultPair); refused != nil {
		notReady = because(v1beta1.ReasonInvalidSpec, "the default address cannot be used: %s", refused.message)
	}
	conditions := d.conditions(g.Status.Conditions, g.Generation)
	conditions.ready(cmp.Or(listing(v1beta1.ReasonInvalidSpec, g.faults), notReady), "the gateway can carry traffic")
	warn := func(kind string, faults []string) { conditions.warn(kind, listing(kind, faults)) }
	warn(v1beta1.ConditionHopsUnavailable, hops.faults)
	warn(v1beta1.ConditionPoolOverlap, g.overlaps)
	warn(v1beta1.ConditionPoolExhausted, exhausted(status.IPUsage))
	warn(v1beta1.ConditionRouteFault, g.routeFaults())
	var annotations []string
	for _, n := range g.members {
		annotations = append(annotations, n.faults...)
	}
	warn(v1beta1.ConditionInvalidAnnotation, annotations)
	if g.clusterDefault && g != d.defaultGateway {
		warn(v1beta1.ConditionDefaultIgnored, []string{"the older gateway " + d.defaultGateway.Name + " is the cluster's default"})
	}
	g.warnOfRecords(conditions)
	return conditions
}

func exhausted(usage v1beta1.IPUsage) []string {
	var faults []string
	if usage.IPv4Total > 0 && usage.IPv4Free == 0 {
		faults = append(faults, "every IPv4 address is in use")
	}
	if usage.IPv6Total > 0 && usage.IPv6Free == 0 {
		faults = append(faults, "every IPv6 address is in use")
	}
	return faults
}

func (g *gateway) routeFaults() []string {
	var faults []string
	for _, p := range g.pools {
		for _, n := range p.members {
			if fault, _ := n.routeFault(p.routeText); fault != "" {
				faults = append(faults, fmt.Sprintf("node %s cannot serve %s: %s", n.Name, p, fault))
			}
		}
	}
	return faults
}

func (g *gateway) warnOfRecords(conditions *conditionList) {
	var outside, crowded []string
	for _, r := range g.records {
		if r.isOutsidePools() {
			outside = append(outside, Addresses(r.Spec.AddressPair))
		}
		if r.whyNoStandby() == noStandbyRoom {
			crowded = append(crowded, Addresses(r.Spec.AddressPair))
		}
	}
	if outside != nil {
		conditions.warn(v1beta1.ConditionOutsidePool, because(v1beta1.ReasonAddressNotInPool, "in use, but no longer in a pool: %s", some(outside, ", ")))
	}
	if crowded != nil {
		conditions.warn(v1beta1.ConditionNoStandby, because(v1beta1.ReasonNoRoom, "no standby has room for %s", some(crowded, ", ")))
	}
}

// SameGatewayStatus reports whether two statuses are equal, without the cost of reflection.
func SameGatewayStatus(a, b *v1beta1.GatewayStatus) bool {
	sameHeld := func(a, b v1beta1.HeldAddress) bool {
		return a.AddressPair == b.AddressPair && slices.Equal(a.Policies, b.Policies)
	}
	sameNode := func(a, b v1beta1.GatewayNode) bool {
		return a.Name == b.Name && a.Status == b.Status && a.Addresses == b.Addresses && slices.EqualFunc(a.EIPs, b.EIPs, sameHeld)
	}
	return a.ObservedGeneration == b.ObservedGeneration && a.IPUsage == b.IPUsage && a.Addresses == b.Addresses &&
		a.ReadyNodes == b.ReadyNodes && slices.Equal(a.Released, b.Released) && slices.Equal(a.Conditions, b.Conditions) &&
		slices.EqualFunc(a.NodeList, b.NodeList, sameNode)
}
