package bench

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// The workload has ten policies in each namespace. Each has an IPv4 address of its own, and selects
// ten pods by a label. "At size" is this many policies.
const (
	size                 = 1000
	policiesPerNamespace = 10
	podsPerPolicy        = 10
)

var (
	// The workload's pods and addresses do not fit the lab's own ranges.
	podNetwork = netip.MustParsePrefix("100.64.0.0/10")
	pool       = netip.MustParsePrefix("198.19.64.0/18")

	egressNode = map[string]string{"egress": "true"}
)

func nth(prefix netip.Prefix, n int) netip.Addr {
	first := binary.BigEndian.Uint32(prefix.Addr().AsSlice())
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+uint32(n))))
}

func gatewayWith(name string, pools v1beta1.PoolRanges) *v1beta1.EgressGateway {
	return &v1beta1.EgressGateway{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1beta1.GatewaySpec{
		NodeSelector: v1beta1.NodeSelector{Selector: &metav1.LabelSelector{MatchLabels: egressNode}},
		IPPools:      v1beta1.IPPools{PoolRanges: pools},
	}}
}

func bigGateway() *v1beta1.EgressGateway {
	return gatewayWith("main", v1beta1.PoolRanges{IPv4: []string{pool.String()}})
}

func app(name string) map[string]string { return map[string]string{"app": name} }

// policyFor selects the pods that have its name as their app label.
func policyFor(namespace, name string) *v1beta1.EgressPolicy {
	return &v1beta1.EgressPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: v1beta1.PolicySpec{
			EgressGatewayName: "main",
			AppliedTo:         v1beta1.AppliedTo{PodSelector: &metav1.LabelSelector{MatchLabels: app(name)}},
		},
	}
}

func namespaceWith(name string, labels map[string]string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func nthNamespace(n int) *corev1.Namespace { return namespaceWith(fmt.Sprint("team-", n), nil) }

func nthPolicy(n int) *v1beta1.EgressPolicy {
	return policyFor(nthNamespace(n/policiesPerNamespace).Name, fmt.Sprint("app-", n))
}

// nthPod is a running pod with no sandbox. Each policy's pods go round the nodes, from node1.
func nthPod(n, nodes int) *corev1.Pod {
	policy, addr := nthPolicy(n/podsPerPolicy), podAddress(n).String()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: policy.Namespace, Name: fmt.Sprint("pod-", n), Labels: app(policy.Name)},
		Spec: corev1.PodSpec{
			NodeName:   lab.NodeName(1 + n%podsPerPolicy%nodes),
			Containers: []corev1.Container{{Name: "main", Image: "none"}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: addr, PodIPs: []corev1.PodIP{{IP: addr}}},
	}
}

func podAddress(n int) netip.Addr { return nth(podNetwork, n+1) }

func readyNode(name string, addr netip.Addr, labels map[string]string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: addr.String()}},
	}}
}
