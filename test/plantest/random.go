package plantest

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Node is the node that Random makes objects for.
const Node = "node1"

// Random makes objects from so few names, labels and addresses that they often meet and clash.
type Random struct{ *rand.Rand }

// NewRandom returns a Random that repeats for a seed.
func NewRandom(seed uint64) Random { return Random{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](r Random, choices ...T) T { return choices[r.IntN(len(choices))] }

func some[T any](r Random, choices ...T) (chosen []T) {
	for _, i := range r.Perm(len(choices))[:r.IntN(len(choices)+1)] {
		chosen = append(chosen, choices[i])
	}
	return chosen
}

func (r Random) namespace() string { return pick(r, "red", "blue") }

func (r Random) labels() map[string]string {
	return pick(r, nil, map[string]string{"a": "1"}, map[string]string{"a": "2"}, map[string]string{"a": "1", "b": "1"})
}

func (r Random) selector() *metav1.LabelSelector {
	exists := []metav1.LabelSelectorRequirement{{Key: "b", Operator: metav1.LabelSelectorOpDoesNotExist}}
	return pick(r, nil, &metav1.LabelSelector{MatchLabels: r.labels()}, &metav1.LabelSelector{MatchExpressions: exists})
}

func (r Random) podName() plan.Name {
	return plan.Name{Namespace: r.namespace(), Name: pick(r, "web", "db")}
}

func (r Random) policyName() plan.Name {
	return plan.Name{Namespace: pick(r, "", "red", "blue"), Name: pick(r, "p", "q", "r")}
}

// PodAddrs returns the two addresses of one of the few pods.
func (r Random) PodAddrs() []netip.Addr {
	n := 10 + r.IntN(4)
	return []netip.Addr{netip.MustParseAddr(fmt.Sprint("198.18.1.", n)), netip.MustParseAddr(fmt.Sprint("fd00:1::", n))}
}

// Destination returns one of the few destinations in the family of from.
func (r Random) Destination(from netip.Addr) plan.Destination {
	to := pick(r, "2001:db8:ffff::10", "2001:db8:ffff::11", "2001:db8:eeee::1")
	if from.Is4() {
		to = pick(r, "203.0.113.10", "203.0.113.11", "203.0.113.200", "198.51.100.1")
	}
	return plan.Destination{Addr: netip.MustParseAddr(to), Protocol: pick(r, plan.TCP, plan.UDP), Port: pick[uint16](r, 53, 443, 1000, 1999, 2000)}
}

// Policy returns a policy of either kind.
func (r Random) Policy() *plan.PolicyObject {
	subnets := func() []string {
		return pick(r, nil, some(r, "203.0.113.10", "203.0.113.0/25", "198.51.100.0/24", "2001:db8:ffff::10/127", "2001:db8:ffff::10"))
	}
	p := &plan.PolicyObject{Name: r.policyName(), Created: r.Int64N(2), Spec: v1beta1.PolicySpec{
		AppliedTo:  v1beta1.AppliedTo{PodSelector: r.selector(), PodSubnet: pick(r, nil, nil, []string{"198.18.1.10/31"})},
		DestSubnet: subnets(), ExceptSubnet: pick(r, nil, subnets()),
		DestPorts: pick(r, nil, some(r, v1beta1.PortRange{Port: 443}, v1beta1.PortRange{Protocol: corev1.ProtocolUDP},
			v1beta1.PortRange{Port: 1000, EndPort: 1999}, v1beta1.PortRange{Port: 400, EndPort: 500})),
		Priority:      pick(r, nil, new(int32(1)), new(int32(1000))),
		FailurePolicy: pick(r, v1beta1.Drop, v1beta1.NodeSNAT),
		Bandwidth:     pick(r, nil, nil, &v1beta1.Bandwidth{Rate: resource.MustParse("10M")}),
	}}
	p.Spec.EgressIP.UseNodeIP = r.IntN(6) == 0
	if p.Namespace == "" {
		p.Spec.AppliedTo.NamespaceSelector = r.selector()
		p.Spec.EgressIP.AllocatorPolicy = pick(r, "", "", v1beta1.AllocatePerNamespace)
	}
	return p
}

func (r Random) address() *plan.AddressObject {
	n := r.IntN(5)
	a := &plan.AddressObject{Name: fmt.Sprint("a", n), Spec: v1beta1.AddressSpec{
		Type:        pick(r, v1beta1.PoolAddress, v1beta1.PoolAddress, v1beta1.StaticAddress, v1beta1.NodeAddress, v1beta1.NextHopsAddress),
		TunnelID:    uint32(100 + pick(r, n, n, n, 0)),
		AllocatedAt: metav1.NewMicroTime(time.Unix(1+r.Int64N(3), 0)),
	}}
	for range r.IntN(5) {
		name := r.policyName()
		owner := v1beta1.Owner{Namespace: name.Namespace, Name: name.Name}
		if name.Namespace == "" {
			owner.ForNamespace = pick(r, "", r.namespace())
		}
		a.Spec.Owners = append(a.Spec.Owners, owner)
	}
	switch a.Spec.Type {
	case v1beta1.NextHopsAddress:
		pod := &v1beta1.HopPod{Namespace: "red", Name: "web", UID: "1", Node: "node1", Ready: r.IntN(3) > 0}
		remote := &v1beta1.HopPod{Namespace: "red", Name: "gateway", UID: "9", Node: "node2", Ready: true}
		a.Spec.Hops = pick(r,
			some(r, v1beta1.Hop{TunnelID: 200, Pod: pod}, v1beta1.Hop{TunnelID: 201, Pod: remote}),
			some(r, v1beta1.Hop{TunnelID: 300, IP: "192.0.2.80"}, v1beta1.Hop{TunnelID: 301, IP: "2001:db8::80"}))
		return a
	case v1beta1.PoolAddress, v1beta1.StaticAddress:
		a.Spec.IPv4 = fmt.Sprint("192.0.2.", 130+pick(r, n, n, n, 0))
		a.Spec.IPv6 = pick(r, "", fmt.Sprint("2001:db8::1:", n))
		a.Spec.Route = pick(r, nil, nil, &v1beta1.Route{Interface: "eth1"})
	case v1beta1.NodeAddress:
	}
	a.Spec.Nodes = some(r, "node1", "node2", "node3")
	return a
}

func (r Random) tunnel(n int) *plan.TunnelObject {
	endpoint := fmt.Sprint("192.0.2.", n)
	return &plan.TunnelObject{Name: fmt.Sprint("node", n), Gateway: r.IntN(4) > 0, Spec: v1beta1.TunnelSpec{
		ID: uint16(n), Endpoint: endpoint, NodeIP: v1beta1.AddressPair{IPv4: endpoint, IPv6: pick(r, "", fmt.Sprint("2001:db8::", n))},
		AwaySince: pick(r, nil, nil, new(metav1.NewMicroTime(time.Unix(1, 0)))),
	}}
}

func (r Random) pod() *plan.PodObject {
	return &plan.PodObject{Name: r.podName(), UID: pick[types.UID](r, "1", "1", "2"), Created: r.Int64N(2), Labels: r.labels(), Addrs: r.PodAddrs()}
}

// Cluster returns the objects that any cluster has, with a few of the others.
func (r Random) Cluster() []plan.Object {
	objects := []plan.Object{
		&plan.ClusterInfoObject{Pods: []string{"198.18.0.0/16", "fd00::/16"}, Nodes: []string{"192.0.2.0/30"}},
		&plan.NamespaceObject{Name: "red", Labels: r.labels()}, &plan.NamespaceObject{Name: "blue", Labels: r.labels()},
		r.tunnel(1), r.tunnel(2), r.tunnel(3),
	}
	for range 8 {
		objects = append(objects, r.pod(), r.Policy(), r.address())
	}
	return objects
}

// Object returns an object of any kind.
func (r Random) Object() plan.Object {
	return pick[plan.Object](r,
		r.Policy(), r.Policy(), r.address(), r.address(), r.pod(), r.pod(), r.tunnel(1+r.IntN(3)),
		&plan.NamespaceObject{Name: r.namespace(), Labels: r.labels()},
		&plan.ClusterInfoObject{Pods: some(r, "198.18.0.0/16", "fd00::/16")},
		&plan.SandboxObject{ID: pick(r, "x", "y"), Pod: r.podName(), UID: "1", Addrs: r.PodAddrs(), Netns: "/run/netns/x", Created: time.Unix(r.Int64N(2), 0)},
	)
}
