package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

func onLAN(n int) lab.Prefixes {
	return lab.MustPrefixes(fmt.Sprintf("192.0.2.%d/24", n), fmt.Sprintf("2001:db8::%d/64", n))
}

func inDMZ(n int) lab.Prefixes {
	return lab.MustPrefixes(fmt.Sprintf("198.51.100.%d/24", n), fmt.Sprintf("2001:db8:b::%d/64", n))
}

func addrsIn(p lab.Prefixes) lab.Addrs { return lab.Addrs{IPv4: p.IPv4.Addr(), IPv6: p.IPv6.Addr()} }

// withNeighbours is a lab with two appliances, and a second network on which node3 has no address.
var withNeighbours = lab.Options{
	Hosts: []lab.Host{{Name: "box80", Address: onLAN(80)}, {Name: "box81", Address: onLAN(81)}},
	LANs:  []lab.LAN{{Interface: "eth1", Members: map[string]lab.Prefixes{lab.Outside: inDMZ(254), "node2": inDMZ(2), "node3": {}}}},
}

// translating makes a host a plain NAT box, which counts what comes from the pod network.
func (c *cluster) translating(host, out string) {
	c.t.Helper()
	c.must(lab.NFT(host, fmt.Sprintf(`
		table inet box
		delete table inet box
		table inet box {
			set clients4 { type ipv4_addr; flags dynamic; }
			set clients6 { type ipv6_addr; flags dynamic; }
			chain postrouting {
				type nat hook postrouting priority srcnat
				oifname %q add @clients4 { ip saddr }
				oifname %[1]q add @clients6 { ip6 saddr }
				oifname %[1]q masquerade
			}
		}`, out)))
	c.must(lab.Netns(host).Sysctl("ipv4/ip_forward=1", "ipv6/conf/all/forwarding=1", "ipv4/conf/all/rp_filter=1"))
}

// sawClient checks that a NAT box has seen a pod's own addresses.
func (c *cluster) sawClient(box string, pod *lab.Pod) {
	c.t.Helper()
	seen := strings.FieldsFunc(c.on(box, "nft list table inet box"), func(r rune) bool { return strings.ContainsRune(" ,\n\t", r) })
	for _, addr := range pod.IP.Each(c.Families) {
		if !slices.Contains(seen, addr.String()) {
			c.t.Errorf("%s has not seen %s", box, addr)
		}
	}
}

// gatewayPod starts a NAT pod with a macvlan leg on the nodes' network, and returns its address there.
func (c *cluster) gatewayPod(name, node string, n int, labels ...string) lab.Addrs {
	c.t.Helper()
	c.pod(name, node, labels...)
	return c.giveLeg(name, node, n)
}

// giveLeg turns forwarding on last, as the pod is Ready all along. A flow that it forwarded before
// the leg had its routes would be bound to no translation, and stay so.
func (c *cluster) giveLeg(name, node string, n int) lab.Addrs {
	c.t.Helper()
	leg := onLAN(n)
	c.must(lab.IP(node, fmt.Sprintf("link add net1 link eth0 address 02:00:00:00:01:%02x netns %s type macvlan mode bridge", n, lab.Netns(name).Path())))
	c.on(name, "ethtool -K net1 tx off")
	c.must(lab.IP(name, "link set net1 up",
		fmt.Sprintf("address add %s dev net1", leg.IPv4), fmt.Sprintf("address add %s dev net1 nodad", leg.IPv6),
		fmt.Sprintf("route add 203.0.113.0/24 via %s", lab.Router.IPv4), fmt.Sprintf("route add 2001:db8:ffff::/64 via %s", lab.Router.IPv6)))
	c.translating(name, "net1")
	return addrsIn(leg)
}

// appliance makes an extra host a NAT box that can reach the pods, and forwards nothing untranslated.
func (c *cluster) appliance(host string) {
	c.t.Helper()
	c.translating(host, "eth0")
	c.must(lab.NFT(host, "table inet box { chain forward { type filter hook forward priority filter; ct state invalid drop; }; }"))
	c.must(lab.Netns(host).Sysctl("ipv4/conf/all/send_redirects=0", "ipv4/conf/eth0/send_redirects=0"))
	for _, node := range c.NodeNames() {
		for _, family := range c.Families {
			c.must(lab.IP(host, fmt.Sprintf("route replace %s via %s", lab.PodRange(node).In(family), lab.NodeIP(node).In(family))))
		}
	}
}

// spread opens TCP connections until each of the addresses has some, and returns them by address.
func (p path) spread(over ...lab.Addrs) map[netip.Addr][]*traffic.Conn {
	p.c.t.Helper()
	conns := map[netip.Addr][]*traffic.Conn{}
	p.c.eventually(func(ctx context.Context) error {
		for _, conn := range p.by(traffic.TCP).connect() {
			seen, err := conn.Ask(ctx)
			p.c.must(err)
			conns[seen.Addr()] = append(conns[seen.Addr()], conn)
		}
		for _, ip := range over {
			if len(conns[ip.IPv4]) < 3 || len(conns[ip.IPv6]) < 3 {
				return fmt.Errorf("connections are seen as %v, want %v", slices.Collect(maps.Keys(conns)), over)
			}
		}
		return nil
	})
	return conns
}

func (c *cluster) keep(conns map[netip.Addr][]*traffic.Conn, ip lab.Addrs) {
	c.t.Helper()
	c.carryOn(slices.Concat(conns[ip.IPv4], conns[ip.IPv6]), ip)
}

// gatewaySays waits until one of a gateway's conditions has, or with "!" before it lacks, some text.
func (c *cluster) gatewaySays(name, text string) {
	c.t.Helper()
	text, lacks := strings.CutPrefix(text, "!")
	c.eventually(func(context.Context) error {
		if conditions := c.kubectl("get", "egw", name, "-o", "jsonpath={.status.conditions}"); strings.Contains(conditions, text) == lacks {
			return errors.New(conditions)
		}
		return nil
	})
}

func TestCoreTwoNamespacesGoThroughTwoGatewayPods(t *testing.T) {
	c := newCluster(t)
	blueIP := c.gatewayPod("egress-infra/blue", "node2", 70, "app=blue-gateway")
	c.pod("egress-infra/red", "node3", "app=red-gateway")
	c.translating("egress-infra/red", "eth0") // With no leg, the CNI masquerades it in turn.
	c.example("gateway-pods.yaml")
	c.gateway("red", "nextHops: {pods: {namespace: egress-infra, selector: {matchLabels: {app: red-gateway}}}}")
	c.policy("red-and-its-gateway", "egressGatewayName: red",
		`appliedTo: {namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [red, egress-infra]}]}}`)
	blue, near, red := c.pod("blue/far", "node1"), c.pod("blue/near", "node2"), c.pod("red/web", "node1")

	// The CNI's port security, and a NetworkPolicy that lets the blue pod reach all but one server.
	for _, node := range c.NodeNames() {
		c.must(lab.NFT(node, fmt.Sprintf(`table inet security { chain forward { type filter hook forward priority filter
			iifname "cni0" ip saddr != %s drop; iifname "cni0" ip6 saddr != %s drop
			ip saddr %s ip daddr %s drop; ip6 saddr %s ip6 daddr %s drop; }; }`,
			lab.PodRange(node).IPv4, lab.PodRange(node).IPv6, blue.IP.IPv4, lab.Servers[1].IPv4, blue.IP.IPv6, lab.Servers[1].IPv6)))
		t.Cleanup(func() { _ = lab.NFT(node, "delete table inet security") })
	}
	c.ready("blue/everything")
	c.ready("red-and-its-gateway")
	outside := c.record(blue.Name, red.Name)
	for _, pod := range []*lab.Pod{blue, near} {
		c.from(pod.Name).soonSeenAs(blueIP)
		c.from(pod.Name).size(fragmented).soonSeenAs(blueIP)
		c.from(pod.Name).by(traffic.TCP).size(200_000).seenAs(blueIP)
		c.sawClient("egress-infra/blue", pod)
	}
	c.from(red.Name).seenAs(lab.NodeIP("node3"))
	c.sawClient("egress-infra/red", red)
	c.from("egress-infra/red").seenAs(lab.NodeIP("node3"))
	c.from(blue.Name).to(lab.Servers[1]).dropped()
	c.from(near.Name).to(lab.Servers[1]).seenAs(blueIP)
	outside.sawOnly(blue.Name, blueIP)
	outside.sawOnly(red.Name, lab.NodeIP("node3"))
}

func TestGatewayPodsAreFollowedAndShareTheLoad(t *testing.T) {
	c := newCluster(t)
	c.example("gateway-pods.yaml")
	c.policy("blue/lenient", "egressGatewayName: blue", app("lenient"), orNodeSNAT, "priority: 1")
	c.notReady("blue/lenient", "")
	c.pod("blue/web", "node1")
	c.pod("blue/lenient", "node1", "app=lenient")
	web, outside := c.from("blue/web"), c.record("blue/web")
	web.dropped()
	c.from("blue/lenient").soonSeenAs(lab.NodeIP("node1"))

	one := c.gatewayPod("egress-infra/one", "node2", 70, "app=blue-gateway")
	web.soonSeenAs(one)
	c.from("blue/lenient").soonSeenAs(one)
	first := web.spread(one)

	two := c.gatewayPod("egress-infra/two", "node3", 71, "app=blue-gateway")
	both := web.spread(one, two)
	c.keep(first, one)

	c.must(c.SetPodReady(t.Context(), "egress-infra/one", false))
	c.eventually(func(context.Context) error { return c.onlyHop("two") })
	web.soonSeenAs(two)
	c.keep(both, two)

	c.must(c.SetPodReady(t.Context(), "egress-infra/one", true))
	both = web.spread(one, two)
	c.stop(lab.Controller, "node3") // BFD alone tells the source.
	c.keep(both, one)
	web.soonSeenAs(one)
	c.start(lab.Controller)

	_, err := c.RestartPod(t.Context(), "egress-infra/one")
	c.must(err)
	moved := c.giveLeg("egress-infra/one", "node2", 72)
	web.soonSeenAs(moved)

	c.must(c.DeletePod(t.Context(), "egress-infra/one"))
	web.soonDropped()
	c.from("blue/lenient").soonSeenAs(lab.NodeIP("node1"))
	c.eventually(func(context.Context) error {
		if left := c.on("node2", "ip -o link; ovs-vsctl list-ports br-outflow; ovs-ofctl dump-flows br-outflow"); strings.Contains(left, "gwpod") || strings.Contains(left, "cookie=0x4") {
			return errors.New(left)
		}
		return nil
	})
	outside.sawOnly("blue/web", one, two, moved)
}

// onlyHop succeeds if just one gateway pod is in use.
func (c *cluster) onlyHop(pod string) error {
	for _, hop := range c.addresses()[0].Spec.Hops {
		if hop.Pod.Ready != (hop.Pod.Name == pod) {
			return fmt.Errorf("%s is ready: %t", hop.Pod.Name, hop.Pod.Ready)
		}
	}
	return nil
}

func TestAGatewayPodFromBeforeOutflowIsNamed(t *testing.T) {
	c := newCluster(t)
	c.pod("egress-infra/old", "node2", "app=blue-gateway")
	c.stop("node2/agent")
	c.on("node2", "rm "+lab.PathsOf("node2").Run+"/sandboxes/*")
	c.start("node2/agent")
	c.example("gateway-pods.yaml")
	c.gatewaySays("blue", "egress-infra/old started before")
}

func TestExternalHopsShareTheLoadAndAreProbed(t *testing.T) {
	c := newClusterWith(t, withNeighbours)
	one, two := addrsIn(onLAN(80)), addrsIn(onLAN(81))
	c.appliance("box80")
	c.appliance("box81")
	c.example("external-hops.yaml")
	c.ready("audited/everything")
	c.readyPolicy("audited/lenient", "egressGatewayName: appliances", app("lenient"), orNodeSNAT, "priority: 1")
	pod := c.pod("audited/web", "node1")
	c.pod("audited/lenient", "node1", "app=lenient")
	web, outside := c.from(pod.Name), c.record(pod.Name)
	conns := web.spread(one, two)
	c.sawClient("box80", pod)

	c.stop("box81/link")
	c.gatewaySays("appliances", "192.0.2.81")
	c.keep(conns, one)
	web.soonSeenAs(one)
	web.size(fragmented).soonSeenAs(one)

	// Neither a lost rule nor a lost conntrack entry lets a packet take the node's own way.
	streams := web.streams(time.Millisecond)
	c.on("node1", "for f in -4 -6; do while ip $f rule del pref 104 2>/dev/null && [ $((n += 1)) -lt 20 ]; do :; done; done; conntrack -F 2>&1")
	web.soonSeenAs(one)
	c.moveTo(streams, one)

	c.stop("box80/link")
	c.from("audited/lenient").soonSeenAs(lab.NodeIP("node1"))
	web.dropped()
	c.start("box81/link")
	web.soonSeenAs(two)
	c.gatewaySays("appliances", "!192.0.2.81")
	outside.sawOnly(pod.Name, one, two)
}

// leavesBy checks which of the router's interfaces an address's packets arrive on.
func (c *cluster) leavesBy(pod string, ip lab.Addrs, link string) {
	c.t.Helper()
	c.must(lab.NFT(lab.Outside, fmt.Sprintf(`table inet only { chain prerouting { type filter hook prerouting priority raw
		iifname != %q ip saddr %s drop; iifname != %[1]q ip6 saddr %[3]s drop; }; }`, link, ip.IPv4, ip.IPv6)))
	defer func() { c.must(lab.NFT(lab.Outside, "delete table inet only")) }()
	c.from(pod).soonSeenAs(ip)
	c.from(pod).by(traffic.TCP).size(200_000).seenAs(ip)
}

func TestAPoolLeavesByItsRoute(t *testing.T) {
	c := newClusterWith(t, withNeighbours)
	const admins = "ip -br address show eth1 | cut -c32-; ip route show dev eth1; ip -6 route show dev eth1"
	before := map[string]string{"node2": c.on("node2", admins), "node3": c.on("node3", admins)}
	c.egressNodes("node2", "node3")
	c.example("routed-pool.yaml")
	got := c.ready("billing/everything")
	c.pod("billing/web", "node1")
	outside, standby := c.record("billing/web"), otherOf(got.holder, "node2", "node3")
	c.leavesBy("billing/web", got.ip, "eth1")
	conns := c.from("billing/web").by(traffic.TCP).connect()
	for node, was := range before {
		if now := c.on(node, admins); now != was {
			t.Errorf("%s: eth1 was\n%s\nand is\n%s", node, was, now)
		}
	}

	c.stop(got.holder + "/eth1") // The router stops answering.
	c.readyOn("billing/everything", standby)
	c.leavesBy("billing/web", got.ip, "eth1")
	c.carryOn(conns, got.ip)

	c.start(got.holder + "/eth1")
	c.standsBy(got.holder)
	c.spoil()
	c.on(standby, "ip link set eth1 down")
	c.readyOn("billing/everything", got.holder)
	c.carryOn(conns, got.ip)

	c.stop(got.holder + "/eth1")
	c.notReady("billing/everything", "eth1")
	c.from("billing/web").dropped()
	outside.sawOnly("billing/web", got.ip)
}

func TestAPoolLeavesByAVLAN(t *testing.T) {
	c := newClusterWith(t, withNeighbours)
	if c.Datapath != lab.Kernel {
		t.Skip("VLANs are tested on the kernel lane: make test-kernel")
	}
	c.spoil()
	c.must(lab.IP(lab.Outside, "link add eth1.20 link eth1 type vlan id 20", "link set eth1.20 up",
		"address add 100.64.20.254/24 dev eth1.20", "address add 2001:db8:20::254/64 dev eth1.20 nodad"))
	c.egressNodes("node2", "node3")
	c.gateway("tagged", onEgressNodes, `additionalPools: [{name: tagged, ipv4: [100.64.20.128/26], ipv6: ["2001:db8:20::1:0/120"],
    route: {interface: eth1, vlan: 20, via: [100.64.20.254, "2001:db8:20::254"]}}]`)
	got := c.readyPolicy("billing/web", "egressGatewayName: tagged", allPods)
	c.pod("billing/web", "node1")
	c.leavesBy("billing/web", got.ip, "eth1.20")

	c.deletePolicy("billing/web")
	c.kubectl("delete", "egw", "tagged")
	c.eventually(func(context.Context) error {
		if links := c.on(got.holder, "ip -o link show type vlan"); links != "" {
			return errors.New(links)
		}
		return nil
	})
}
