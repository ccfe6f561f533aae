package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// covered starts a pod on node1 that the workload's first policy selects.
func (c cluster) covered(name string) *lab.Pod {
	policy := nthPolicy(0)
	return c.pod(policy.Namespace, name, "node1", app(policy.Name))
}

// operate times one of the operator's commands.
func (c cluster) operate(command string) seconds {
	c.b.Helper()
	cmd := c.Outflow(c.ctx(), strings.Fields(command)...)
	cmd.Dir = lab.Dir
	return timed(func() {
		_, err := lab.Output(cmd)
		c.must(err)
	})
}

func (c cluster) commands() {
	pod := c.covered("web")
	c.seenAs(pod)
	c.must(os.WriteFile(lab.Dir+"/cluster.json", c.manifests(), 0o600))
	for _, command := range []string{
		"version", "status", fmt.Sprint("trace ", pod.Name, " ", lab.Servers[0].IPv4, ":443"), "flows node1", "connections", "doctor",
		"render -f cluster.json --node node1 --pod-cidr " + podNetwork.String(),
	} {
		c.part(strings.Fields(command)[0], func(c cluster) {
			took := sample(3, func(int) seconds { return c.operate(command) })
			row{"`outflow " + command + "`", took, "", atMost(took.median(), 1)}.print()
		})
	}
}

// manifests returns the workload as a stream of JSON.
func (c cluster) manifests() []byte {
	objects := []client.Object{bigGateway()}
	for _, node := range c.NodeNames() {
		objects = append(objects, readyNode(node, lab.NodeIP(node).IPv4, egressNode))
	}
	for n := range size {
		objects = append(objects, nthPolicy(n))
	}
	for n := range size * podsPerPolicy {
		objects = append(objects, nthPod(n, c.Nodes))
	}
	var text bytes.Buffer
	for _, object := range objects {
		kind, err := c.Client.GroupVersionKindFor(object)
		object.GetObjectKind().SetGroupVersionKind(kind)
		c.must(errors.Join(err, json.NewEncoder(&text).Encode(object)))
	}
	return text.Bytes()
}

func (c cluster) restarts() {
	stream := c.stream(c.covered("restarts"), lab.IPv4)
	restart := func(program string, meanwhile func()) samples[seconds] {
		return sample(3, func(int) seconds {
			c.must(c.Stop(program))
			meanwhile()
			return timed(func() { c.must(c.Start(c.ctx(), program)) })
		})
	}
	row{measure: "Agent restart → ready", result: restart("node1/agent", func() {})}.print()
	row{measure: "Agent memory just after that", result: c.largest("node1/agent")}.print()
	row{measure: "Longest silence across those restarts", result: c.silence(stream)}.print()
	row{measure: "Agent start with no saved state and no bridge → ready", result: restart("node1/agent", func() {
		c.must(os.RemoveAll(lab.PathsOf("node1").State))
		c.on("node1", "ovs-vsctl del-br br-outflow && nft delete table inet outflow")
	})}.print()
	c.gatewaysUp(gateways...)
}

func tenantPolicy(name, gateway, tenants string) *v1beta1.EgressClusterPolicy {
	return &v1beta1.EgressClusterPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1beta1.PolicySpec{
		EgressGatewayName: gateway, Priority: new(int32(1)),
		AppliedTo: v1beta1.AppliedTo{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tenant": tenants}}},
	}}
}

func (c cluster) clusterPolicyReady(policy *v1beta1.EgressClusterPolicy, namespaces int32) {
	c.eventually(func(ctx context.Context) error {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy)
		status := policy.Status
		if err != nil || isReady(status) && (status.Namespaces == nil || *status.Namespaces == v1beta1.NamespaceCounts{Selected: namespaces}) {
			return err
		}
		return fmt.Errorf("policy %s has the status %+v", policy.Name, status)
	})
}

func only(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// relabelling moves a namespace of 100 pods to a cluster policy and back.
func (c cluster) relabelling() {
	pod, policy := c.covered("relabelled"), tenantPolicy("gold", "main", "gold")
	c.create(policy)
	c.clusterPolicyReady(policy, 0)
	addresses := []netip.Addr{netip.MustParseAddr(policy.Status.EIP.IPv4), c.seenAs(pod)}
	row{measure: "Namespace of 100 pods relabelled → first packet with the other address", result: sample(10, func(i int) seconds {
		start := time.Now()
		c.mark(nthNamespace(0), "labels", "tenant", []string{"gold", ""}[i%2])
		return c.proberOf(pod, only(addresses[i%2])).untilSeen(start)
	})}.print()
	c.must(c.Client.Delete(c.ctx(), policy))
}

func (c cluster) addressPerNamespace() {
	const namespaces = 1000
	tenant := map[string]string{"tenant": "own"}
	c.inParallel(namespaces, 8, func(i int) error { return c.Client.Create(c.ctx(), namespaceWith(fmt.Sprint("tenant-", i), tenant)) })
	policy := tenantPolicy("each", "main", "own")
	policy.Spec.EgressIP.AllocatorPolicy = v1beta1.AllocatePerNamespace
	row{measure: "`perNamespace` over 1,000 namespaces: created → Ready", result: timed(func() {
		c.create(policy)
		c.clusterPolicyReady(policy, namespaces)
	})}.print()
	row{measure: "One more namespace labelled → first packet with its address", result: sample(5, func(i int) seconds {
		pod := c.pod(fmt.Sprint("late-", i), "web", "node1", nil)
		c.quiet()
		start := time.Now()
		c.mark(namespaceWith(pod.Key().Namespace, nil), "labels", "tenant", "own")
		return c.proberOf(pod, pool).untilSeen(start)
	})}.print()
}

// gatewayPods times a NAT pod, with a leg on the nodes' network, from being labelled to carrying traffic.
func (c cluster) gatewayPods() {
	gateway := &v1beta1.EgressGateway{ObjectMeta: metav1.ObjectMeta{Name: "pods"}, Spec: v1beta1.GatewaySpec{
		NextHops: &v1beta1.NextHops{Pods: &v1beta1.PodHops{Namespace: "infra", Selector: metav1.LabelSelector{MatchLabels: app("nat")}}},
	}}
	pod, policy := c.pod("default", "handed", "node1", app("handed")), policyFor("default", "handed")
	policy.Spec.EgressGatewayName = gateway.Name
	c.create(gateway, policy)
	row{measure: "Gateway pod labelled → first packet through it", result: sample(5, func(i int) seconds {
		leg := netip.AddrFrom4([4]byte{192, 0, 2, byte(70 + i)})
		box := c.natPod(fmt.Sprint("nat-", i), gateways[i%2], leg)
		defer func() { c.must(c.DeletePod(c.ctx(), box.Name)) }()
		c.quiet()
		start := time.Now()
		c.mark(podObject(box), "labels", "app", "nat")
		return c.proberOf(pod, only(leg)).untilSeen(start)
	})}.print()
	c.must(c.Client.Delete(c.ctx(), policy))
	c.must(c.Client.Delete(c.ctx(), gateway))
}

func (c cluster) natPod(name, node string, leg netip.Addr) *lab.Pod {
	box := c.pod("infra", name, node, nil)
	c.must(lab.IP(node, "link add net1 link eth0 netns "+box.Netns().Path()+" type macvlan mode bridge"))
	c.must(lab.IP(box.Name, "link set net1 up", fmt.Sprintf("address add %v/24 dev net1", leg),
		fmt.Sprintf("route add %v via %v", lab.Servers[0].IPv4, lab.Router.IPv4)))
	c.must(lab.NFT(box.Name, `table ip box { chain out { type nat hook postrouting priority srcnat; oifname net1 masquerade; }; }`))
	c.must(box.Netns().Sysctl("ipv4/ip_forward=1"))
	c.on(box.Name, "ethtool -K net1 tx off")
	return box
}

// moveEveryAddress drains node3, so that node2 has all addresses, and then cuts node2's power.
func (c cluster) moveEveryAddress(everyPolicy prober) {
	everyPolicy.cluster = c
	row{measure: "`outflow drain` of a node with half of the addresses", result: c.operate("drain node3")}.print()
	row{measure: "`outflow undrain`", result: c.operate("undrain node3")}.print()
	c.awaitLists(func(nodes []string) bool { return slices.Equal(nodes, gateways) })
	c.gatewaysUp(gateways...)
	c.quiet()
	round := everyPolicy.untilSeen(time.Now())

	// Probing for all of them takes a core for longer than the failover does, so it only confirms.
	pod := c.covered("moved")
	relearnt, stream := c.watchRouter(), c.stream(pod, lab.IPv4)
	c.must(c.Stop("node2"))
	silence, cut := c.silence(stream), stream.Report().SilenceBegan
	announced := seconds(relearnt().Sub(cut).Seconds())
	confirmed, last := everyPolicy.untilSeen(cut), max(silence, announced)
	row{"Power loss of the holder of 1,000 addresses → the last is back", last,
		fmt.Sprintf("silence of one: %v; the router has learnt all: %v", silence, announced), atMost(last, 500*ms)}.print()
	row{"The same, until a probe of each has then been answered", confirmed, fmt.Sprint("that round of probes, with no fault: ", round), ""}.print()
	c.must(c.Start(c.ctx(), "node2"))
	c.gatewaysUp(gateways...)
}

// awaitLists waits until the nodes of every pool address are as wanted.
func (c cluster) awaitLists(wanted func(nodes []string) bool) {
	c.b.Helper()
	c.eventually(func(ctx context.Context) error {
		var list v1beta1.EgressAddressList
		if err := c.Client.List(ctx, &list); err != nil {
			return err
		}
		for _, address := range list.Items {
			if address.Spec.Type == v1beta1.PoolAddress && len(address.Spec.Owners) > 0 && !wanted(address.Spec.Nodes) {
				c.hold(time.Duration(len(list.Items)) * 200 * time.Microsecond) // Listing is no light work.
				return fmt.Errorf("%s has the nodes %v", address.Name, address.Spec.Nodes)
			}
		}
		return nil
	})
}

func podObject(pod *lab.Pod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Key().Namespace, Name: pod.Key().Name}}
}
