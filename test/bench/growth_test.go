package bench

import (
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/mirror"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/lab"
)

// oneNodeCluster has the workload's policies, and one node that is their gateway.
func oneNodeCluster(policies int) decide.Objects {
	objects := decide.Objects{
		Gateways: []v1beta1.EgressGateway{*bigGateway()},
		Nodes:    []corev1.Node{*readyNode("node1", lab.NodeIP("node1").IPv4, egressNode)},
	}
	for n := range policies {
		objects.Policies = append(objects.Policies, *nthPolicy(n))
	}
	return objects
}

func allocate(objects decide.Objects) decide.Objects {
	return decide.Offline(objects, decide.Settings{PodCIDRs: []netip.Prefix{podNetwork}})
}

func reduce[T any, P interface {
	*T
	metav1.Object
}](items ...T) (objects []plan.Object) {
	for i := range items {
		objects = append(objects, plan.ObjectOf(P(&items[i])))
	}
	return objects
}

// describe returns what the agent of that node is told, if the node has the pods too.
func describe(cluster decide.Objects, pods int) []plan.Object {
	cluster = allocate(cluster)
	cluster.Info.Name = v1beta1.ClusterInfoName
	objects := slices.Concat(reduce(cluster.Info), reduce(cluster.Tunnels...), reduce(cluster.Namespaces...),
		reduce(cluster.Policies...), reduce(cluster.Addresses...))
	for n := range pods {
		objects = append(objects, plan.ObjectOf(nthPod(n, 1)))
	}
	return objects
}

// node is the agent's way from objects to the mirror of its bridge.
type node struct {
	*plan.Planner
	flows *mirror.Mirror[plan.Key]
}

func newNode() node {
	n := node{plan.New("node1"), mirror.New[plan.Key]()}
	n.SetLocal(plan.Local{Serving: true})
	return n
}

func (n node) take(objects ...plan.Object) {
	for _, object := range objects {
		n.Set(object)
	}
	config := settings.Default()
	changes := n.Update(time.Now())
	for _, part := range changes.Gone {
		n.flows.Delete(part.Key())
	}
	for _, part := range changes.Set {
		n.flows.Set(part.Key(), flows.Render(config, part))
		host.Firewall(config, part)
	}
}

// pureCost is the cost of the decisions for one size.
type pureCost struct {
	allocation, planning, onePolicy, onePod seconds
	heap                                    mebibytes
}

func measurePure(policies int) (cost pureCost) {
	cluster, pods := oneNodeCluster(policies), policies*podsPerPolicy
	cost.allocation = sample(3, func(int) seconds { return timed(func() { allocate(cluster) }) }).median()
	objects := describe(cluster, pods)
	var n node
	cost.planning = sample(3, func(int) seconds {
		n = newNode()
		before := liveHeap()
		defer func() { cost.heap = liveHeap() - before }()
		return timed(func() { n.take(objects...) })
	}).median()
	cost.onePolicy = sample(501, func(i int) seconds {
		policy := nthPolicy(i)
		policy.Spec.DestSubnet = []string{"203.0.113.0/24"}
		return timed(func() { n.take(plan.ObjectOf(policy)) })
	}).median()
	cost.onePod = sample(501, func(i int) seconds {
		pod := nthPod(pods+i, 1)
		pod.Namespace, pod.Labels = nthPolicy(i).Namespace, app(nthPolicy(i).Name)
		return timed(func() { n.take(plan.ObjectOf(pod)) })
	}).median()
	runtime.KeepAlive(objects)
	return cost
}

const tenth = "a tenth of the size"

func growth[Q quantity](measure string, small, large Q) {
	row{measure, large, against(tenth, large, small), atMost(over(large, small), 10)}.print()
}

// steady is for the cost of one change. It gets the allowance that a cluster at size has over an empty one.
func steady(measure string, small, large seconds) {
	row{measure, large, against(tenth, large, small), atMost(over(large, small), 1.5)}.print()
}

// BenchmarkGrowth needs no lab: it runs the pure parts.
func BenchmarkGrowth(*testing.B) {
	small, large := measurePure(size), measurePure(10*size)
	table("Growth of the pure parts: 10,000 policies and 100,000 pods, on one node")
	growth("Controller: allocation, placement and statuses", small.allocation, large.allocation)
	growth("Agent: plan, flows and rules", small.planning, large.planning)
	growth("Agent: heap for the plan and the flows", small.heap, large.heap)
	steady("Agent: one policy changed", small.onePolicy, large.onePolicy)
	steady("Agent: one more pod", small.onePod, large.onePod)
	many, none := flowsFor(250, 4096), flowsFor(1, 1)
	row{"Flows for 250 pods × 4,096 destinations", many, fmt.Sprint("1 pod × 1 destination: ", none), atMost(many, none+249+4095)}.print()
}

// flowsFor counts the flows of a node with one policy. No two of its destinations can be merged.
func flowsFor(pods, destinations int) (total count) {
	cluster := oneNodeCluster(1)
	policy := &cluster.Policies[0]
	for n := range destinations {
		policy.Spec.DestSubnet = append(policy.Spec.DestSubnet, only(nth(netip.MustParsePrefix("10.0.0.0/8"), 3*n)).String())
	}
	planner := newNode().Planner
	for _, object := range describe(cluster, 0) {
		planner.Set(object)
	}
	for n := range pods {
		pod := nthPod(n, 1)
		pod.Namespace, pod.Labels = policy.Namespace, app(policy.Name)
		planner.Set(plan.ObjectOf(pod))
	}
	for _, part := range planner.Update(time.Now()).Set {
		total += count(len(flows.Render(settings.Default(), part).Flows))
	}
	return total
}
