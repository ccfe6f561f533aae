package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Status is the state of Outflow, as far as a user may see it.
type Status struct {
	// Healthy is true if everything here is Ready.
	Healthy    bool            `json:"healthy"`
	Controller *Health         `json:"controller,omitempty"`
	Ranges     *Health         `json:"clusterRanges,omitempty"`
	Gateways   []GatewayStatus `json:"gateways"`
	Addresses  []AddressStatus `json:"addresses"`
	Policies   []PolicyStatus  `json:"policies"`
	Nodes      []NodeStatus    `json:"nodes"`
	// Hidden are the resources that the user may not list.
	Hidden []string `json:"hidden,omitempty"`
}

// Health says whether something works, and why not.
type Health struct {
	Ready    bool     `json:"ready"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// GatewayStatus is an EgressGateway.
type GatewayStatus struct {
	Name string `json:"name"`
	Health
	ReadyNodes int32           `json:"readyNodes"`
	Nodes      []string        `json:"nodes,omitempty"`
	Usage      v1beta1.IPUsage `json:"ipUsage"`
}

// AddressStatus is an EgressAddress.
type AddressStatus struct {
	v1beta1.AddressPair
	Type     v1beta1.AddressType `json:"type"`
	Gateway  string              `json:"gateway"`
	Holder   string              `json:"holder,omitempty"`
	Standbys []string            `json:"standbys,omitempty"`
	// Hops are the ready ones of a gateway that has next hops.
	Hops     []string `json:"hops,omitempty"`
	Policies []string `json:"policies"`
	TunnelID uint32   `json:"tunnelID"`
}

// PolicyStatus is an EgressPolicy or an EgressClusterPolicy.
type PolicyStatus struct {
	plan.Name
	Health
	Gateway string `json:"gateway,omitempty"`
	v1beta1.AddressPair
	Node string `json:"node,omitempty"`
}

// NodeStatus is an EgressTunnel.
type NodeStatus struct {
	Name string `json:"name"`
	Health
	Endpoint string `json:"endpoint"`
	Gateway  bool   `json:"gateway"`
	Holds    int    `json:"holds"`
	StandsBy int    `json:"standsBy"`
	// Down are the gateways that the node cannot use.
	Down []string `json:"down,omitempty"`
}

// Status prints the state of Outflow, and with watch goes on to print it whenever it changes.
func (c *Cluster) Status(ctx context.Context, out Output, watch bool) error {
	only := ""
	if c.Narrowed {
		only = c.Namespace
	}
	first, err := c.load(ctx, gateways, policies.in(only), clusterPolicies, addresses, tunnels, clusterInfo, controllerLease)
	if err != nil {
		return err
	}
	if len(first.readable) == 0 {
		return errors.New(mayNotList(first.hidden) + "; name a namespace of yours with --namespace")
	}
	if len(first.hidden) > 0 {
		out.Note("note: %s, so this is only a part", mayNotList(first.hidden))
	}
	var shown *Status
	show := func(now objects) (bool, error) {
		status := statusOf(now, only, time.Now())
		if reflect.DeepEqual(status, shown) {
			return false, nil
		}
		if watch {
			separate(out, shown == nil)
		}
		shown = status
		return false, Print(out, status, status.describe)
	}
	if watch {
		if err := c.follow(ctx, first, show); ctx.Err() == nil {
			return err
		}
		return nil
	}
	if _, err := show(first); err != nil || shown.Healthy {
		return err
	}
	return ErrUnwell
}

// separate sets one state of a watch apart from the last.
func separate(out Output, first bool) {
	switch {
	case out.Format == JSON:
	case out.Format == YAML:
		fmt.Fprintln(out.Out, "---")
	case out.Terminal:
		fmt.Fprint(out.Out, "\x1b[H\x1b[2J")
	case !first:
		fmt.Fprintf(out.Out, "\n--- %s\n", time.Now().Format(time.TimeOnly))
	}
}

func statusOf(o objects, namespace string, now time.Time) *Status {
	s := &Status{Gateways: []GatewayStatus{}, Addresses: []AddressStatus{}, Policies: []PolicyStatus{}, Nodes: nodesOf(o), Hidden: o.hidden}
	if !o.hides(controllerLease) {
		s.Controller = controllerHealth(each[*coordinationv1.Lease](o), now)
	}
	for _, info := range each[*v1beta1.EgressClusterInfo](o) {
		s.Ranges = new(healthOf(0, info.Status.Conditions))
	}
	for _, g := range each[*v1beta1.EgressGateway](o) {
		gateway := GatewayStatus{Name: g.Name, Health: healthOf(g.Generation, g.Status.Conditions), ReadyNodes: g.Status.ReadyNodes, Usage: g.Status.IPUsage}
		for _, node := range g.Status.NodeList {
			gateway.Nodes = append(gateway.Nodes, node.Name)
		}
		s.Gateways = append(s.Gateways, gateway)
	}
	for _, a := range each[*v1beta1.EgressAddress](o) {
		if namespace == "" || slices.ContainsFunc(a.Spec.Owners, func(o v1beta1.Owner) bool {
			return cmp.Or(o.Namespace, o.ForNamespace, namespace) == namespace
		}) {
			s.Addresses = append(s.Addresses, addressOf(a.Spec))
		}
	}
	slices.SortStableFunc(s.Addresses, func(a, b AddressStatus) int {
		return cmp.Or(cmp.Compare(a.Gateway, b.Gateway), parseOrZero(a.IPv4).Compare(parseOrZero(b.IPv4)), parseOrZero(a.IPv6).Compare(parseOrZero(b.IPv6)))
	})
	for _, p := range policiesOf(o) {
		s.Policies = append(s.Policies, PolicyStatus{p.Name, healthOf(p.generation, p.status.Conditions), p.status.Gateway, p.status.EIP, p.status.Node})
	}
	s.Healthy = (s.Controller == nil || s.Controller.Ready) && (s.Ranges == nil || s.Ranges.Ready) &&
		allReady(s.Gateways) && allReady(s.Policies) && allReady(s.Nodes)
	return s
}

func (h Health) health() Health { return h }

func allReady[T interface{ health() Health }](all []T) bool {
	return !slices.ContainsFunc(all, func(one T) bool { return !one.health().Ready })
}

// policy is either kind of policy.
type policy struct {
	plan.Name
	generation int64
	spec       *v1beta1.PolicySpec
	status     *v1beta1.PolicyStatus
}

func policiesOf(o objects) (all []policy) {
	for _, object := range o.all {
		switch p := object.(type) {
		case *v1beta1.EgressPolicy:
			all = append(all, policy{plan.Name{Namespace: p.Namespace, Name: p.Name}, p.Generation, &p.Spec, &p.Status})
		case *v1beta1.EgressClusterPolicy:
			all = append(all, policy{plan.Name{Name: p.Name}, p.Generation, &p.Spec, &p.Status})
		}
	}
	return all
}

// healthOf reads conditions. Every one but Ready is a warning.
func healthOf(generation int64, conditions []metav1.Condition) Health {
	h := Health{Reason: v1beta1.ReasonPending, Message: "the controller has not reported on this spec yet"}
	if ready := meta.FindStatusCondition(conditions, v1beta1.ConditionReady); ready != nil && ready.ObservedGeneration >= generation {
		if h = (Health{Ready: ready.Status == metav1.ConditionTrue, Reason: ready.Reason}); !h.Ready {
			h.Message = ready.Message
		}
	}
	for _, condition := range conditions {
		if condition.Type != v1beta1.ConditionReady {
			h.Warnings = append(h.Warnings, condition.Type+": "+condition.Message)
		}
	}
	return h
}

// skew is how far this machine's clock may be ahead of the controller's.
const skew = 5 * time.Second

func controllerHealth(leases []*coordinationv1.Lease, now time.Time) *Health {
	h := &Health{Reason: "NoLeader", Message: "no controller leads, so statuses are out of date and no address is given out"}
	for _, lease := range leases {
		spec := lease.Spec
		if spec.HolderIdentity != nil && *spec.HolderIdentity != "" && spec.RenewTime != nil && spec.LeaseDurationSeconds != nil &&
			now.Sub(spec.RenewTime.Time) < time.Duration(*spec.LeaseDurationSeconds)*time.Second+skew {
			h = &Health{Ready: true, Reason: v1beta1.ReasonReady}
		}
	}
	return h
}

func addressOf(spec v1beta1.AddressSpec) AddressStatus {
	a := AddressStatus{AddressPair: spec.AddressPair, Type: spec.Type, Gateway: spec.Gateway, Policies: []string{}, TunnelID: spec.TunnelID}
	if len(spec.Nodes) > 0 {
		a.Holder, a.Standbys = spec.Nodes[0], spec.Nodes[1:]
	}
	for _, hop := range spec.Hops {
		if hop.Pod == nil {
			a.Hops = append(a.Hops, hop.IP)
		} else if hop.Pod.Ready {
			a.Hops = append(a.Hops, hop.Pod.Namespace+"/"+hop.Pod.Name)
		}
	}
	for _, owner := range spec.Owners {
		name := ownerName(owner).String()
		if owner.ForNamespace != "" {
			name += "(" + owner.ForNamespace + ")"
		}
		a.Policies = append(a.Policies, name)
	}
	return a
}

func ownerName(owner v1beta1.Owner) plan.Name {
	return plan.Name{Namespace: owner.Namespace, Name: owner.Name}
}

func isGateway(t *v1beta1.EgressTunnel) bool { return t.Labels[v1beta1.GatewayLabel] == "true" }

// draining is a node's status in a gateway's list while it has the annotation.
const draining = "Draining"

func drainingNodes(o objects) map[string]bool {
	nodes := map[string]bool{}
	for _, gateway := range each[*v1beta1.EgressGateway](o) {
		for _, node := range gateway.Status.NodeList {
			nodes[node.Name] = nodes[node.Name] || node.Status == draining
		}
	}
	return nodes
}

func nodesOf(o objects) []NodeStatus {
	holds, listed, drained := map[string]int{}, map[string]int{}, drainingNodes(o)
	for _, address := range each[*v1beta1.EgressAddress](o) {
		for i, node := range address.Spec.Nodes {
			if listed[node]++; i == 0 {
				holds[node]++
			}
		}
	}
	nodes := []NodeStatus{}
	for _, t := range each[*v1beta1.EgressTunnel](o) {
		n := NodeStatus{Name: t.Name, Endpoint: t.Spec.Endpoint, Gateway: isGateway(t), Holds: holds[t.Name], StandsBy: listed[t.Name] - holds[t.Name]}
		if n.Health, n.Down = nodeHealth(t), t.Status.Down; t.Spec.AwaySince != nil {
			n.Down = nil
		} else if n.Ready && drained[t.Name] {
			n.Reason = draining
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func nodeHealth(t *v1beta1.EgressTunnel) Health {
	if away := t.Spec.AwaySince; away != nil {
		return Health{Reason: v1beta1.ReasonAgentAway, Message: "its agent last reported at " + away.UTC().Format(time.RFC3339)}
	}
	h := Health{Ready: t.Status.Phase == v1beta1.TunnelReady, Reason: string(t.Status.Phase), Message: t.Status.Message}
	if t.Status.Phase == v1beta1.TunnelPending {
		h.Message = cmp.Or(h.Message, "no agent has reported from it")
	}
	for _, problem := range t.Status.Problems {
		h.Warnings = append(h.Warnings, problem.Reason+": "+problem.Message)
	}
	return h
}

// manyNodes is the number beyond which those with nothing to tell are only counted.
const manyNodes = 20

func (s *Status) describe(p *Page) {
	var rows []row
	for _, g := range s.Gateways {
		rows = append(rows, g.row(g.Name, fmt.Sprintf("%d/%d", g.ReadyNodes, len(g.Nodes)),
			poolUse(g.Usage.IPv4Total, g.Usage.IPv4Free), poolUse(g.Usage.IPv6Total, g.Usage.IPv6Free), p.some(g.Nodes)))
	}
	p.table("GATEWAY\tSTATE\tNODES\tIPV4 USED\tIPV6 USED\t+NODE NAMES\t", rows)

	rows = nil
	for _, a := range s.Addresses {
		name := cmp.Or(a.IPv4, map[v1beta1.AddressType]string{v1beta1.NodeAddress: "(the node's)", v1beta1.NextHopsAddress: "(next hops)"}[a.Type], "-")
		r := cells(name, orDash(a.IPv6), a.Gateway, cmp.Or(a.Holder, p.some(a.Hops)), p.some(a.Standbys), string(a.Type), fmt.Sprintf("%#x", a.TunnelID), p.some(a.Policies))
		if a.Holder == "" && len(a.Hops) == 0 {
			r = r.in(bad, 0)
		}
		rows = append(rows, r)
	}
	p.table("ADDRESS\tIPV6\tGATEWAY\tHOLDER\tSTANDBYS\t+TYPE\t+TUNNEL ID\tPOLICIES", rows)

	rows = nil
	for _, policy := range s.Policies {
		if p.Wide || policy.notable() || len(s.Addresses) == 0 {
			rows = append(rows, policy.row(policy.String(), orDash(policy.Gateway), orDash(cmp.Or(policy.IPv4, policy.IPv6)), orDash(policy.Node)))
		}
	}
	p.table("POLICY\tSTATE\tGATEWAY\tADDRESS\tNODE\t", rows)

	rows = nil
	for _, n := range s.Nodes {
		if p.Wide || len(s.Nodes) <= manyNodes || n.Gateway || n.notable() || len(n.Down) > 0 {
			role := map[bool]string{true: "gateway", false: "-"}[n.Gateway]
			rows = append(rows, n.row(n.Name, role, strconv.Itoa(n.Holds), strconv.Itoa(n.StandsBy), p.some(n.Down), n.Endpoint))
		}
	}
	p.table("NODE\tSTATE\tROLE\tHOLDS\tSTANDS BY\tCANNOT USE\t+ENDPOINT\t", rows)
	s.summarize(p)
}

func (s *Status) summarize(p *Page) {
	p.Gap()
	for _, h := range []*Health{s.Controller, s.Ranges} {
		if h != nil && !h.Ready {
			p.line(bad, h.Reason+": "+h.Message)
		}
	}
	counts := []string{countReady(s.Policies, "policies")}
	if !slices.Contains(s.Hidden, gateways.resource) {
		counts = append(counts, countReady(s.Gateways, "gateways"))
	}
	if !slices.Contains(s.Hidden, tunnels.resource) {
		counts = append(counts, countReady(s.Nodes, "nodes"))
	}
	p.line(map[bool]tone{true: good, false: bad}[s.Healthy], "Ready: "+strings.Join(counts, ", "))
}

func countReady[T interface{ health() Health }](all []T, what string) string {
	ready := slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !one.health().Ready })
	return fmt.Sprintf("%d/%d %s", len(ready), len(all), what)
}

func (h Health) notable() bool { return !h.Ready || h.Message != "" || len(h.Warnings) > 0 }

// row puts the state after the name, and what there is to say of it last.
func (h Health) row(name string, more ...string) row {
	remarks, t := h.Warnings, good
	if h.Message != "" {
		remarks = append([]string{h.Message}, remarks...)
	}
	if !h.Ready {
		t = bad
	} else if len(remarks) > 0 {
		t = doubt
	}
	return cells(slices.Concat([]string{name, h.Reason}, more, []string{strings.Join(remarks, " | ")})...).in(t, 1)
}

func poolUse(total, free int32) string {
	switch total {
	case 0:
		return "-"
	case math.MaxInt32: // The counts have saturated.
		return "plenty free"
	default:
		return fmt.Sprintf("%d/%d", total-free, total)
	}
}
