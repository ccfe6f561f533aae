package decide

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// Objects are the API objects of a cluster.
type Objects struct {
	Gateways        []v1beta1.EgressGateway
	Policies        []v1beta1.EgressPolicy
	ClusterPolicies []v1beta1.EgressClusterPolicy
	Namespaces      []corev1.Namespace
	Nodes           []corev1.Node
	// Pods matter only as gateway pods.
	Pods []corev1.Pod
	// Addresses, Tunnels and Info may be left out. If given, their allocations, ids and spec hold.
	Addresses []v1beta1.EgressAddress
	Tunnels   []v1beta1.EgressTunnel
	Info      v1beta1.EgressClusterInfo
}

// Offline returns the objects as the controller would leave them if every agent were healthy:
// with Addresses, Tunnels, Info and all statuses filled in. A namespace that policies or pods are
// in is added if it is missing. The same objects give the same result.
func Offline(objects Objects, settings Settings) Objects {
	objects.Namespaces = objects.WithImpliedNamespaces()
	in := objects.cluster(settings)
	// The first round allocates, the second takes in what the agents would report, and the third
	// finds all of it applied.
	var d *Decision
	for range 3 {
		d = Decide(in)
		in.Records, in.Tunnels = d.Records(), d.Tunnels()
		in.Info.Status, in.InfoVersion = d.Info(), 1
		for _, r := range in.Records {
			r.Version = 1
		}
		assumeHealthy(in)
	}
	return objects.withOutcome(d, in)
}

// WithImpliedNamespaces returns the namespaces with their name labels, and those that policies and pods are in.
func (o *Objects) WithImpliedNamespaces() []corev1.Namespace {
	var all []corev1.Namespace
	known := map[string]bool{}
	add := func(namespace corev1.Namespace) {
		if !known[namespace.Name] {
			namespace.Labels = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
			all, known[namespace.Name] = append(all, namespace), true
		}
	}
	for _, namespace := range o.Namespaces {
		add(namespace)
	}
	for _, policy := range o.Policies {
		add(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: policy.Namespace}})
	}
	for _, pod := range o.Pods {
		add(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}})
	}
	return all
}

func (o *Objects) cluster(settings Settings) *Cluster {
	in := &Cluster{
		Settings: settings, Now: time.Unix(0, 0).UTC(), Info: o.Info.DeepCopy(),
		Policies: map[v1beta1.Owner]*Policy{}, Namespaces: map[string]labels.Set{},
		Tunnels: map[string]Tunnel{}, Agents: map[string]Agent{}, HopPods: map[string][]*Pod{},
	}
	for _, gateway := range o.Gateways {
		g := NewGateway(&gateway)
		in.Gateways, in.HopPods[g.Name] = append(in.Gateways, g), o.selectPods(g.Pods)
	}
	for _, policy := range o.Policies {
		p := NewPolicy(&policy.ObjectMeta, &policy.Spec, policy.Status)
		in.Policies[p.Key] = p
	}
	for _, policy := range o.ClusterPolicies {
		policy.Namespace = ""
		p := NewPolicy(&policy.ObjectMeta, &policy.Spec, policy.Status)
		in.Policies[p.Key] = p
	}
	for _, namespace := range o.Namespaces {
		in.Namespaces[namespace.Name] = namespace.Labels
	}
	for _, node := range o.Nodes {
		in.Nodes = append(in.Nodes, NewNode(&node))
	}
	for _, address := range o.Addresses {
		in.Records = append(in.Records, &Record{Name: address.Name, Spec: address.Spec, Version: 1})
	}
	for _, tunnel := range o.Tunnels {
		in.Tunnels[tunnel.Name] = Tunnel{Spec: tunnel.Spec}
		in.Agents[tunnel.Name] = Agent{Report: tunnel.Status}
	}
	assumeHealthy(in)
	return in
}

func (o *Objects) selectPods(query *PodQuery) []*Pod {
	if query == nil {
		return nil
	}
	selector, _ := labels.Parse(query.Selector) // A parsed selector printed it.
	var pods []*Pod
	for _, pod := range o.Pods {
		if pod.Namespace == query.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			pod := NewPod(&pod)
			pod.Ready = true
			pods = append(pods, pod)
		}
	}
	return pods
}

// assumeHealthy gives every node an agent that has done all that it was asked to.
func assumeHealthy(in *Cluster) {
	const all = math.MaxInt64
	healthy := v1beta1.TunnelStatus{
		Phase:   v1beta1.TunnelReady,
		Applied: v1beta1.Applied{Policies: all, ClusterPolicies: all, Addresses: all, ClusterInfo: all},
	}
	for _, n := range in.Nodes {
		if in.Tunnels[n.Name].Gateway {
			healthy.Up = append(healthy.Up, n.Name)
		}
	}
	linked := map[string][]uint32{}
	for _, r := range in.Records {
		for _, hop := range r.Spec.Hops {
			if hop.Pod != nil {
				linked[hop.Pod.Node] = append(linked[hop.Pod.Node], hop.TunnelID)
			}
		}
	}
	for _, n := range in.Nodes {
		report := healthy
		report.Up = filter(healthy.Up, func(name string) bool { return name != n.Name })
		report.Linked, report.Addresses = linked[n.Name], in.Agents[n.Name].Report.Addresses
		if report.Addresses == nil {
			for _, addr := range n.Addresses {
				report.Addresses = append(report.Addresses, addr.String())
			}
		}
		for _, route := range in.Tunnels[n.Name].Spec.Routes {
			report.Routes = append(report.Routes, v1beta1.RouteState{Route: route.String()})
		}
		in.Agents[n.Name] = Agent{Live: true, Report: report}
	}
}

func (o Objects) withOutcome(d *Decision, in *Cluster) Objects {
	o.Info = *in.Info
	o.Info.Name = v1beta1.ClusterInfoName
	o.Addresses, o.Tunnels = nil, nil
	for _, r := range in.Records {
		o.Addresses = append(o.Addresses, v1beta1.EgressAddress{ObjectMeta: metav1.ObjectMeta{Name: r.Name}, Spec: r.Spec})
	}
	for _, n := range d.nodes {
		tunnel := v1beta1.EgressTunnel{ObjectMeta: metav1.ObjectMeta{Name: n.Name}, Status: n.Report}
		in.Tunnels[n.Name].CopyTo(&tunnel)
		o.Tunnels = append(o.Tunnels, tunnel)
	}
	o.Gateways, o.Policies, o.ClusterPolicies = slices.Clone(o.Gateways), slices.Clone(o.Policies), slices.Clone(o.ClusterPolicies)
	gateways := map[string]v1beta1.GatewayStatus{}
	for g, status := range d.Gateways {
		gateways[g.Name] = status
	}
	for i, g := range o.Gateways {
		o.Gateways[i].Status = gateways[g.Name]
	}
	policies := map[v1beta1.Owner]v1beta1.PolicyStatus{}
	for outcome := range d.Policies {
		policies[outcome.Policy.Key] = outcome.Status
	}
	for i, p := range o.Policies {
		o.Policies[i].Status = policies[v1beta1.Owner{Namespace: p.Namespace, Name: p.Name}]
	}
	for i, p := range o.ClusterPolicies {
		o.ClusterPolicies[i].Status = policies[v1beta1.Owner{Name: p.Name}]
	}
	return o
}
