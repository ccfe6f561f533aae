package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/query"
	"github.com/outflow-io/outflow/pkg/settings"
)

// TraceRequest is a packet as the user typed it.
type TraceRequest struct {
	Pod, Destination, Protocol string
	SourcePort                 uint16
}

// DefaultPort is traced to when the destination has none.
const DefaultPort = 443

// Trace is the way of one packet.
type Trace struct {
	Pod      plan.Name        `json:"pod"`
	Node     string           `json:"node"`
	Packet   explain.Packet   `json:"packet"`
	Policy   plan.Name        `json:"policy,omitzero"`
	Policies []explain.Ruling `json:"policies,omitempty"`
	Steps    []explain.Step   `json:"steps,omitempty"`

	Result         explain.Fate  `json:"result"`
	WithoutGateway *explain.Fate `json:"withoutGateway,omitempty"`
	// Choices is the number of next hops that share the load, if several do.
	Choices int `json:"choices,omitempty"`
	// Live is true if every node on the way was asked, and Disagrees if one of them differs from its plan.
	Live      bool `json:"live"`
	Disagrees bool `json:"disagrees"`
}

// Trace prints the way of a packet. Where it cannot ask an agent, it prints what the plan says.
func (c *Cluster) Trace(ctx context.Context, out Output, request TraceRequest) error {
	name, err := c.podName(request.Pod)
	if err != nil {
		return err
	}
	host, packet, err := request.parse()
	if err != nil {
		return err
	}
	pod, err := c.pod(ctx, name)
	if err != nil {
		return err
	}
	if packet, err = complete(ctx, out, packet, host, pod); err != nil {
		return err
	}
	t := &Trace{Pod: name, Node: pod.Spec.NodeName}
	failure := c.traceLive(ctx, t, packet)
	if failure != nil && t.Steps == nil {
		if err := c.tracePlanned(ctx, out, t, packet, pod); err != nil {
			return errors.Join(explainRefusal(failure), err)
		}
	}
	if err := Print(out, t, t.describe); err != nil {
		return err
	}
	switch {
	case apierrors.IsForbidden(failure):
		out.Note("note: %v", errMayNotAsk)
	case failure != nil:
		return failure
	}
	if t.Disagrees || t.Result.Action == explain.Dropped || t.Result.Action == explain.FellBack {
		return ErrUnwell
	}
	return nil
}

// parse returns the packet without its source, and without its destination if that is a host's name.
func (r TraceRequest) parse() (host string, packet explain.Packet, err error) {
	if host, packet.Port, err = splitEndpoint(r.Destination); err != nil {
		return host, packet, err
	}
	packet.Destination, err = ipset.ParseAddr(host)
	mistyped := strings.Trim(host, "0123456789.") == ""
	if err != nil && (mistyped || len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(host, ".")))) > 0) {
		return host, packet, usage("%w, nor a host's name", err)
	}
	switch packet.Protocol = explain.Protocols[strings.ToLower(r.Protocol)]; packet.Protocol {
	case plan.TCP, plan.UDP, plan.SCTP:
		packet.Port, packet.SourcePort = cmp.Or(packet.Port, DefaultPort), r.SourcePort
	case explain.ICMP, explain.ICMPv6:
		if packet.Port != 0 {
			return host, packet, usage("ICMP has no ports: remove :%d", packet.Port)
		}
	default:
		return host, packet, usage("--protocol must be tcp, udp, sctp or icmp, not %q", r.Protocol)
	}
	return host, packet, nil
}

// complete fills in the addresses. The pod's status may have none yet, and its agent know better.
func complete(ctx context.Context, out Output, packet explain.Packet, host string, pod *corev1.Pod) (explain.Packet, error) {
	sources := plan.ObjectOf(pod).(*plan.PodObject).Addrs
	if !packet.Destination.IsValid() {
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return packet, err
		}
		at := slices.IndexFunc(found, func(addr netip.Addr) bool { return explain.InFamily(sources, addr.Unmap()).IsValid() })
		packet.Destination = found[max(at, 0)].Unmap()
		out.Note("note: here, %s is %s; the pod's resolver may say otherwise", host, packet.Destination)
	}
	if packet.Port == 0 {
		packet.Protocol = map[bool]plan.Protocol{true: explain.ICMP, false: explain.ICMPv6}[packet.Destination.Is4()]
	}
	if packet.Source = explain.InFamily(sources, packet.Destination); !packet.Source.IsValid() && len(sources) > 0 {
		return packet, fmt.Errorf("pod %s/%s has no IPv%d address", pod.Namespace, pod.Name, plan.FamilyOf(packet.Destination))
	}
	return packet, nil
}

func (t *Trace) take(forecast explain.Forecast) {
	t.Packet, t.Policies, t.Result, t.WithoutGateway = forecast.Packet, forecast.Policies, forecast.Fates[0], forecast.WithoutGateway
	if t.Policy, _ = forecast.Winner(); len(forecast.Fates) > 1 {
		t.Choices = len(forecast.Fates)
	}
}

func (c *Cluster) traceLive(ctx context.Context, t *Trace, packet explain.Packet) error {
	defer func() {
		t.Disagrees = slices.ContainsFunc(t.Steps, func(step explain.Step) bool { return step.Disagreement != "" })
	}()
	start, err := query.One[explain.Passage](ctx, c.agents, v1beta1.QuerySpec{
		Node: t.Node, Trace: &v1beta1.TraceQuery{Pod: v1beta1.ObjectName(t.Pod), Packet: packet.Query()},
	})
	if err != nil {
		return err
	}
	t.take(start.Forecast)
	t.Steps, t.Result = start.Steps, start.Fate
	if sent := start.Fate; sent.Action == explain.Tunnelled {
		end, err := query.One[explain.Passage](ctx, c.agents, v1beta1.QuerySpec{
			Node: sent.Node, Arrival: &v1beta1.ArrivalQuery{From: t.Node, TunnelID: uint32(sent.TunnelID), Packet: t.Packet.Query()},
		})
		if err != nil {
			return err
		}
		t.Steps, t.Result = append(t.Steps, end.Steps...), end.Fate
		t.Result.Why = cmp.Or(end.Fate.Why, sent.Why)
		if planned := end.Fates[0]; planned.Action == explain.Dropped || sent.SeenAs.IsValid() && sent.SeenAs != planned.SeenAs {
			t.Steps = append(t.Steps, explain.Step{
				Node: sent.Node, Layer: "plan", Text: planned.String(),
				Disagreement: fmt.Sprintf("by the plan of %s it is %s; one of the two agents lags", t.Node, sent),
			})
		}
	}
	t.Live = true
	return nil
}

// tracePlanned makes the node's plan here, from the objects that the user may read.
func (c *Cluster) tracePlanned(ctx context.Context, out Output, t *Trace, packet explain.Packet, pod *corev1.Pod) error {
	o, err := c.load(ctx, policies.in(pod.Namespace), clusterPolicies, addresses, tunnels, clusterInfo)
	switch {
	case err != nil:
		return err
	case o.hides(policies):
		return errors.New(mayNotList([]string{policies.resource + " in namespace " + pod.Namespace}))
	case !packet.Source.IsValid():
		return fmt.Errorf("pod %s has no address yet", t.Pod)
	}
	var namespace corev1.Namespace
	if err := c.core.Get().Resource("namespaces").Name(pod.Namespace).Do(ctx).Into(&namespace); apierrors.IsForbidden(err) {
		namespace.Name, namespace.Labels = pod.Namespace, map[string]string{corev1.LabelMetadataName: pod.Namespace}
		o.hidden = append(o.hidden, "namespaces")
	} else if err != nil {
		return err
	}
	o.all = append(o.all, pod, &namespace)
	t.take(forecast(o, t.Node, packet))
	if len(o.hidden) > 0 {
		out.Note("note: %s, so a policy or a range that you cannot see may decide otherwise", mayNotList(o.hidden))
	}
	if t.WithoutGateway != nil && (o.hides(addresses) || o.hides(tunnels)) {
		t.Result = t.byStatus(o)
	}
	return nil
}

func forecast(o objects, node string, packet explain.Packet) explain.Forecast {
	planner := plan.New(node)
	planner.Set(&plan.ClusterInfoObject{Pods: []string{packet.Source.String()}}) // Unless the real one can be read.
	for _, object := range o.all {
		if object := plan.ObjectOf(object); object != nil {
			planner.Set(object)
		}
	}
	up := map[string]bool{}
	for _, tunnel := range each[*v1beta1.EgressTunnel](o) {
		if tunnel.Name == node {
			planner.SetLocal(plan.Local{Serving: tunnel.Status.Phase == v1beta1.TunnelReady})
			for _, peer := range tunnel.Status.Up {
				up[peer] = true
			}
		}
	}
	planner.Update(time.Now())
	p := explain.Snapshot(settings.Default(), planner)
	return p.Forecast(packet, planner.Candidates(packet.Source), func(peer plan.NodeID) bool { return up[p.NodeName(peer)] })
}

// byStatus is the fate that the winner's status implies.
func (t *Trace) byStatus(o objects) explain.Fate {
	all := policiesOf(o)
	status := all[slices.IndexFunc(all, func(p policy) bool { return p.Name == t.Policy })].status
	health := healthOf(0, status.Conditions)
	addr := parseOrZero(status.EIP.IPv6)
	if t.Packet.Destination.Is4() {
		addr = parseOrZero(status.EIP.IPv4)
	}
	switch {
	case addr.IsValid() && status.Node != "":
		return explain.Fate{Action: explain.Translated, Node: status.Node, SeenAs: addr, Why: health.Message}
	case health.Ready && status.EIP == v1beta1.AddressPair{}:
		return explain.Fate{Action: explain.Handed, Node: t.Node, Hop: "gateway " + status.Gateway}
	default:
		fate := *t.WithoutGateway
		fate.Why = cmp.Or(health.Message, "the policy has no address of this family") + ", and " + fate.Why
		return fate
	}
}

// manyBystanders is how many policies that select other pods are shown, unless the page is wide.
const manyBystanders = 10

func (t *Trace) describe(p *Page) {
	to := t.Packet.Destination.String()
	if t.Packet.Port != 0 {
		to = netip.AddrPortFrom(t.Packet.Destination, t.Packet.Port).String()
	}
	result := t.Result.String()
	if t.Choices > 1 {
		result += fmt.Sprintf(" (one of %d next hops, chosen by the source port)", t.Choices)
	}
	tones := map[explain.Action]tone{explain.Dropped: bad, explain.FellBack: doubt, explain.Translated: good, explain.Handed: good}
	rows := []row{
		cells("Packet:", fmt.Sprintf("%s from pod %s (%s on %s) to %s", explain.ProtocolName(t.Packet.Protocol), t.Pod, t.Packet.Source, t.Node, to)),
		cells("Policy:", cmp.Or(t.Policy.String(), "none")),
		cells("Result:", result).in(tones[t.Result.Action], 1),
	}
	if t.WithoutGateway != nil {
		rows = append(rows, cells("With no gateway:", t.WithoutGateway.String()))
	}
	switch {
	case t.Disagrees:
		rows = append(rows, cells("Live rules:", "DISAGREE with the plan").in(bad, 1))
	case t.Live:
		rows = append(rows, cells("Live rules:", "agree with the plan"))
	default:
		rows = append(rows, cells("Live rules:", "not asked, or not on every node: this is what the plan says").in(doubt, 1))
	}
	p.table("\t", rows)
	t.describePolicies(p)
	t.describeSteps(p)
}

func (t *Trace) describePolicies(p *Page) {
	var rows []row
	bystanders := 0
	for _, ruling := range t.Policies {
		if ruling.Standing == explain.NotChosen {
			if bystanders++; bystanders > manyBystanders && !p.Wide {
				continue
			}
		}
		r := cells(ruling.Policy.String(), strconv.Itoa(int(ruling.Priority)), string(ruling.Standing), ruling.Why)
		if ruling.Standing == explain.Wins {
			r = r.in(good, 2)
		}
		rows = append(rows, r)
	}
	p.table("POLICY\tPRIORITY\tRESULT\tWHY", rows)
	if left := len(t.Policies) - len(rows); left > 0 {
		p.Line(fmt.Sprintf("%d more select other pods; -o wide lists them.", left))
	}
}

func (t *Trace) describeSteps(p *Page) {
	var rows []row
	for _, step := range t.Steps {
		rows = append(rows, cells(step.Node, step.Layer, step.Text))
		if p.Wide || step.Disagreement != "" {
			for _, flow := range step.Flows {
				rows = append(rows, cells("", "", "  "+flow))
			}
		}
		if step.Disagreement != "" {
			rows = append(rows, cells("", "", "DISAGREES: "+step.Disagreement).in(bad, 2))
		}
	}
	p.table("NODE\tLAYER\tWHAT HAPPENS", rows)
}
