package decide

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/outflow-io/outflow/examples"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

func (w *world) seesDown(viewer string, nodes ...string) {
	w.report(viewer, func(a *Agent) {
		a.Report.Down = nodes
		a.Report.Up = filter(a.Report.Up, func(up string) bool { return !slices.Contains(nodes, up) })
	})
}

// Each fault meets a policy that was Ready on node2, and a new one that names the same address.
func TestReadyMeansThatPacketsFlow(t *testing.T) {
	behind := func(a *Agent) { a.Report.Applied = v1beta1.Applied{} }
	away := func(a *Agent) { a.Live = false; behind(a) }
	problem := func(p v1beta1.Problem) func(*world) {
		return func(w *world) { w.report("node1", func(a *Agent) { a.Report.Problems = []v1beta1.Problem{p} }) }
	}
	tests := map[string]struct {
		spoil      func(*world)
		old, fresh string
	}{
		"an agent is behind":   {func(w *world) { w.report("node1", behind) }, "node2 Ready", "node2 Pending"},
		"a tunnel is starting": {func(w *world) { w.report("node1", func(a *Agent) { a.Report.Up = nil }) }, "node2 Ready", "node2 Pending"},
		"an agent is away":     {func(w *world) { w.report("node1", away) }, "node2 Ready +AgentsAway", "node2 AgentAway +AgentsAway"},
		"a plain node has just lost power": {func(w *world) {
			w.report("node1", behind)
			w.node(1, "").Ready = corev1.ConditionUnknown
		}, "node2 Ready", "node2 Ready"},
		"the holder has just lost power": {func(w *world) {
			w.report("node2", behind)
			w.seesDown("node1", "node2")
			w.seesDown("node3", "node2")
		}, "node3 Ready", "node3 Ready"},
		"and its lease has lapsed": {func(w *world) {
			w.report("node2", away)
			w.seesDown("node1", "node2")
			w.seesDown("node3", "node2")
		}, "node3 Ready +AgentsAway", "node3 Ready +AgentsAway"},
		"both gateways have lost power": {func(w *world) {
			w.seesDown("node1", "node2", "node3")
			w.report("node2", away)
			w.report("node3", away)
		}, "NoReadyNode +AgentsAway", "NoReadyNode +AgentsAway"},
		"no gateway has an agent":     {func(w *world) { w.report("node2", away); w.report("node3", away) }, "node2 AgentAway +AgentsAway", "node2 AgentAway +AgentsAway"},
		"a source reaches no gateway": {func(w *world) { w.seesDown("node1", "node2", "node3") }, "node2 HolderUnreachable", "node2 HolderUnreachable"},
		"a failed node's view moves nothing": {func(w *world) {
			w.seesDown("node1", "node2")
			w.report("node1", func(a *Agent) { a.Report.Phase = v1beta1.TunnelFailed })
		}, "node2 Ready", "node2 Ready"},
		"a problem for all":      {problem(v1beta1.Problem{Reason: "Bypassed"}), "node2 Bypassed", "node2 Bypassed"},
		"a problem for one":      {problem(v1beta1.Problem{Reason: "NoMeter", Policy: new(keyOf("a/fresh"))}), "node2 Ready", "node2 NoMeter"},
		"a reason that is none":  {problem(v1beta1.Problem{Reason: "a b"}), "node2 NodeFailed", "node2 NodeFailed"},
		"a problem of a hop":     {problem(v1beta1.Problem{Reason: "Dead", Hop: 7}), "node2 Ready", "node2 Ready"},
		"no node has the label":  {func(w *world) { w.node(2, ""); w.node(3, "") }, "NoGatewayNode", "NoGatewayNode"},
		"the holder is draining": {func(w *world) { w.node(2, "egress=true").Draining = true }, "node3 Ready", "node3 Ready"},
		"the pod ranges are unknown": {func(w *world) {
			w.in.Info.Spec.AutoDetect.PodCIDRMode = new(v1beta1.DetectCalico)
		}, "node2 ClusterRangesUnknown", "node2 ClusterRangesUnknown"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.gateway("main", onePool)
			w.policy("a/old", "main", "ipv4: 192.0.2.130")
			w.settle()
			w.spoil = func() { test.spoil(w) }
			w.policy("a/fresh", "main", "ipv4: 192.0.2.130")
			w.expect("a/old", "192.0.2.130 "+test.old)
			w.expect("a/fresh", "192.0.2.130 "+test.fresh)
		})
	}
}

func TestRouteFaults(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onEgressNodes+`additionalPools: [{name: dmz, ipv4: [10.0.0.0/24], route: {via: [" FD00:0::1", "fd00::1"]}}]`)
	w.policy("a/p", "main", "")
	w.settle()
	var faulty []string
	w.spoil = func() {
		for _, node := range faulty {
			w.report(node, func(a *Agent) { a.Report.Routes = []v1beta1.RouteState{{Route: "via fd00::1", Fault: "no carrier"}} })
		}
	}
	faulty = []string{"node2"}
	w.expect("a/p", "10.0.0.1 node3 Ready")
	w.expectGateway("main", "Ready +RouteFault", "node2 cannot serve pool dmz: no carrier")
	faulty = []string{"node2", "node3"}
	w.expect("a/p", "10.0.0.1 RouteFault", "no carrier")
	if len(w.in.Tunnels["node2"].Spec.Routes) != 1 {
		t.Error("the agent is no longer asked to test the route")
	}
}

func TestStaticAddressGetsAPartnerFromAPool(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onEgressNodes+`ippools: {ipv4: [192.0.2.128], ipv6: ["2001:db8::1:1-2001:db8::1:2"]}`)
	w.policy("a/allocated", "main", "ipv4: 192.0.2.3")
	w.expect("a/allocated", "192.0.2.3 2001:db8::1:1 node3 Ready")
	w.policy("a/named", "main", `ipv4: 192.0.2.2, ipv6: "2001:db8::1:2"`)
	w.expect("a/named", "192.0.2.2 2001:db8::1:2 node2 Ready")
	w.policy("a/late", "main", "")
	w.expect("a/late", "PoolExhausted")
}

func TestStaticAddressFollowsItsInterface(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onEgressNodes)
	w.policy("a/p", "main", "ipv4: 10.0.0.1")
	w.expect("a/p", "AddressNotInPool")
	for _, holder := range []string{"node3", "node2", "node1"} {
		for _, n := range w.in.Nodes {
			w.report(n.Name, func(a *Agent) { a.Report.Addresses = nil })
		}
		w.report(holder, func(a *Agent) { a.Report.Addresses = []string{"10.0.0.1"} })
		if holder != "node1" {
			w.expect("a/p", "10.0.0.1 "+holder+" Ready")
		}
	}
	w.expect("a/p", "10.0.0.1 NoGatewayNode", "interface")
}

func TestExternalHops(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", `nextHops: {static: [{ip: 192.0.2.80}, {ip: 192.0.2.81}, {ip: " 192.0.2.80"}]}`)
	w.policy("a/p", "main", "")
	w.settle()
	hops, dead := w.in.Records[0].Spec.Hops, 1
	w.spoil = func() {
		w.report("node1", func(a *Agent) {
			for _, hop := range hops[:dead] {
				a.Report.Problems = append(a.Report.Problems, v1beta1.Problem{Hop: hop.TunnelID, Message: "no answer"})
			}
		})
	}
	w.expect("a/p", "Ready +HopsUnavailable")
	w.expectGateway("main", "Ready +HopsUnavailable", "192.0.2.80 cannot be reached from node1: no answer")
	dead = 2
	w.expect("a/p", "NoReadyHop +HopsUnavailable", "192.0.2.81")
}

func TestOffline(t *testing.T) {
	var objects Objects
	objects.Gateways, objects.Policies = make([]v1beta1.EgressGateway, 1), make([]v1beta1.EgressPolicy, 1)
	for file, into := range map[string]any{"gateway.yaml": &objects.Gateways[0], "policy.yaml": &objects.Policies[0]} {
		data, err := examples.Files.ReadFile(file)
		if err == nil {
			err = yaml.UnmarshalStrict(data, into)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	objects.Nodes = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"egress": "true"}}}}
	settings := Settings{PodCIDRs: ParsePrefixes([]string{"10.0.0.0/8"})}
	got := Offline(objects, settings)
	if brief(got.Policies[0].Status.Conditions) != "Ready" || brief(got.Gateways[0].Status.Conditions) != "Ready" ||
		!slices.Equal(got.Addresses[0].Spec.Nodes, []string{"n"}) || !NewTunnel(&got.Tunnels[0]).Gateway ||
		!slices.Equal(got.Info.Status.PodCIDR, []string{"10.0.0.0/8"}) {
		t.Errorf("got %+v", got)
	}
	if again := Offline(objects, settings); fmt.Sprint(again.Addresses) != fmt.Sprint(got.Addresses) {
		t.Errorf("got %v, then %v", got.Addresses, again.Addresses)
	}
}
