package decide

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// PolicyOutcome is what a policy's status and annotations should be.
type PolicyOutcome struct {
	Policy *Policy
	Status v1beta1.PolicyStatus
	Notes  Notes
}

// Policies yields the outcome for each policy, oldest first.
func (d *Decision) Policies(yield func(PolicyOutcome) bool) {
	f := d.survey()
	for _, p := range d.policies {
		if !yield(PolicyOutcome{Policy: p.Policy, Status: f.status(p), Notes: p.notes()}) {
			return
		}
	}
}

func (f *fleet) status(p *policy) v1beta1.PolicyStatus {
	status := v1beta1.PolicyStatus{
		ObservedGeneration: p.Generation,
		AppliedGeneration:  p.Status.AppliedGeneration,
		Gateway:            p.gatewayName(),
	}
	if p.perNamespace() {
		status.Namespaces = &v1beta1.NamespaceCounts{Selected: int32(len(p.claims))}
		for _, c := range p.claims {
			if c.record == nil {
				status.Namespaces.WithoutAddress++
			}
		}
	} else if r := p.claims[0].record; r != nil {
		status.EIP = r.Spec.AddressPair
		if holder := r.holder(); holder != nil {
			status.Node = holder.Name
			if p.useNodeIP {
				status.EIP = holder.ownAddresses().api()
			}
		}
	}
	notReady := f.judge(p, &status)
	if notReady == nil {
		status.AppliedGeneration = p.Generation
	}
	conditions := f.conditions(p.Status.Conditions, p.Generation).ready(notReady, readyMessage(status.EIP))
	f.warn(p, conditions)
	status.Conditions = conditions.list
	return status
}

func readyMessage(eip v1beta1.AddressPair) string {
	switch {
	case eip.IPv4 != "" && eip.IPv6 == "":
		return "IPv4 leaves by the gateway; there is no IPv6 address, so failurePolicy applies to IPv6"
	case eip.IPv4 == "" && eip.IPv6 != "":
		return "IPv6 leaves by the gateway; there is no IPv4 address, so failurePolicy applies to IPv4"
	}
	return "traffic leaves by the gateway"
}

// judge says why a policy's packets do not flow. What a user must mend comes before what only
// needs time.
func (f *fleet) judge(p *policy, status *v1beta1.PolicyStatus) *verdict {
	if p.refused != nil {
		return p.refused
	}
	if v := p.firstOf(f.whyUnserved); v != nil {
		return v
	}
	if v := cmp.Or(f.fault, f.problems[p.Key], p.firstOf(f.whyUnreachable)); v != nil {
		return v
	}
	// A policy that works goes on working while a standby, a fellow owner or a node's range is
	// added, so only a change to the policy or its address waits for every node.
	previous := &p.Status
	settled := meta.IsStatusConditionTrue(previous.Conditions, v1beta1.ConditionReady) && previous.AppliedGeneration == p.Generation &&
		(p.useNodeIP || previous.EIP == status.EIP) && sameCounts(previous.Namespaces, status.Namespaces)
	if settled && previous.Node == status.Node && !p.perNamespace() {
		return nil
	}
	if v := p.firstOf(whyHolderWaits); v != nil || settled {
		return v
	}
	return cmp.Or(f.whyUnapplied(p), p.firstOf(f.whyStarting), f.whyAway(p))
}

func sameCounts(a, b *v1beta1.NamespaceCounts) bool {
	return a == b || a != nil && b != nil && *a == *b
}

// firstOf returns the first verdict on one of the policy's claims.
func (p *policy) firstOf(check func(*claim) *verdict) *verdict {
	for i := range p.claims {
		v := check(&p.claims[i])
		if namespace := p.claims[i].owner.ForNamespace; v != nil && namespace != "" {
			return because(v.reason, "namespace %s: %s", namespace, v.message)
		} else if v != nil {
			return v
		}
	}
	return nil
}

func (f *fleet) whyUnserved(c *claim) *verdict {
	switch r := c.record; {
	case r == nil:
		return c.refused
	case r.gateway.nextHops:
		return f.hops[r.gateway].unusable
	case r.holder() == nil:
		return f.whyNoHolder(r.gateway, r.members(), r.routeText())
	case !r.holder().Live:
		// The agent answers ARP and NDP, so without it the address works only until a cache expires.
		return because(v1beta1.ReasonAgentAway, "no agent reports from %s, and no other node can hold the address", r.holder().Name)
	}
	return nil
}

func (f *fleet) whyUnreachable(c *claim) *verdict {
	if holder := c.record.holder(); holder != nil {
		return f.reaches(holder)
	}
	return nil
}

var unrecorded = because(v1beta1.ReasonPending, "the allocation is being recorded")

func whyHolderWaits(c *claim) *verdict {
	r := c.record
	holder, version := r.holder(), r.version()
	if version == 0 {
		return unrecorded
	}
	if holder == nil {
		return nil
	}
	if _, tried := holder.routeFault(r.routeText()); !tried || holder.Report.Applied.Addresses < version {
		return because(v1beta1.ReasonPending, "waiting for node %s to take up the address", holder.Name)
	}
	return nil
}

func (f *fleet) whyUnapplied(p *policy) *verdict {
	var newest uint64
	for _, c := range p.claims {
		newest = max(newest, c.record.version())
	}
	hasAll := func(applied v1beta1.Applied) bool {
		return p.isAppliedBy(applied) && applied.Addresses >= newest && applied.ClusterInfo >= f.infoVersion
	}
	switch {
	case f.infoVersion == 0:
		return because(v1beta1.ReasonPending, "the cluster's ranges are being recorded")
	case hasAll(f.applied):
		return nil
	}
	slow := find(f.present, func(n *node) bool { return !hasAll(n.Report.Applied) })
	return because(v1beta1.ReasonPending, "waiting for node %s to apply the policy", slow.Name)
}

func (f *fleet) whyStarting(c *claim) *verdict {
	if holder := c.record.holder(); holder != nil && holder.state.Starting {
		return because(v1beta1.ReasonPending, "the tunnels to node %s are starting", holder.Name)
	}
	return nil
}

// whyAway holds back a new generation for a node that has no agent but, for all anyone can tell,
// runs pods. Those pods are not covered yet.
func (f *fleet) whyAway(p *policy) *verdict {
	if p.Status.AppliedGeneration == p.Generation {
		return nil
	}
	if slices.ContainsFunc(f.away, func(n *node) bool { return n.state.Downs == 0 && !p.isAppliedBy(n.Report.Applied) }) {
		return f.awayWarning
	}
	return nil
}

func (f *fleet) warn(p *policy, conditions *conditionList) {
	conditions.warn(v1beta1.ConditionAgentsAway, f.awayWarning)
	if p.refused != nil {
		return
	}
	warn := func(kind string, check func(*record) *verdict) {
		conditions.warn(kind, p.firstOf(func(c *claim) *verdict {
			if c.record == nil {
				return nil
			}
			return check(c.record)
		}))
	}
	warn(v1beta1.ConditionNoStandby, (*record).whyNoStandby)
	warn(v1beta1.ConditionOutsidePool, func(r *record) *verdict {
		if !r.isOutsidePools() {
			return nil
		}
		return because(v1beta1.ReasonAddressNotInPool, "%s is no longer in the gateway's pools, and stays in use until it is given up", r.pair)
	})
	warn(v1beta1.ConditionPoolExhausted, func(r *record) *verdict {
		if !r.lacksFamily {
			return nil
		}
		return because(v1beta1.ReasonPoolExhausted, "%s has no free address of the other family to go with %s", r.pool, r.pair)
	})
	conditions.warn(v1beta1.ConditionHopsUnavailable, listing(v1beta1.ConditionHopsUnavailable, f.hops[p.gateway].faults))
}

// SameStatus reports whether two statuses are equal, without the cost of reflection.
func SameStatus(a, b *v1beta1.PolicyStatus) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.AppliedGeneration == b.AppliedGeneration &&
		a.Gateway == b.Gateway && a.EIP == b.EIP && a.Node == b.Node && sameCounts(a.Namespaces, b.Namespaces) &&
		slices.Equal(a.Conditions, b.Conditions)
}
