package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

func TestClusterPolicySelectsByNamespaceAndPod(t *testing.T) {
	c := newCluster(t)
	node := lab.NodeIP("node1")
	c.namespace("blue", "team=blue")
	c.pod("blue/web", "node1", "app=web")
	c.pod("blue/db", "node1", "app=db")
	c.pod("red/web", "node1", "app=web")
	c.mainGateway("node2")

	got := c.readyPolicy("teams", viaMain, `appliedTo: {namespaceSelector: {matchLabels: {team: blue}}}`)
	c.from("blue/web").seenAs(got.ip)
	c.from("blue/db").seenAs(got.ip)
	c.from("red/web").seenAs(node)

	c.readyPolicy("teams", viaMain, app("web"))
	c.from("blue/db").seenAs(node)
	c.from("red/web").seenAs(got.ip)

	c.readyPolicy("teams", viaMain, `appliedTo:
    namespaceSelector: {matchLabels: {team: blue}}
    podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [db]}]}`)
	c.from("blue/web").seenAs(got.ip)
	c.from("blue/db").seenAs(node)
	c.from("red/web").seenAs(node)

	c.namespace("red", "team=blue")
	c.namespace("blue", "team-")
	c.from("red/web").soonSeenAs(got.ip)
	c.from("blue/web").soonSeenAs(node)
}

func podSubnet(ranges lab.Prefixes) string {
	return fmt.Sprintf("appliedTo: {podSubnet: [%q, %q]}", ranges.IPv4, ranges.IPv6)
}

func TestPodSubnet(t *testing.T) {
	c := newCluster(t)
	c.pod("shop/inside", "node1")
	c.pod("shop/elsewhere", "node3")
	c.pod("other/inside", "node1")
	c.mainGateway("node2")

	own := c.readyPolicy("shop/range", viaMain, podSubnet(lab.PodRange("node1")))
	c.from("shop/inside").seenAs(own.ip)
	c.from("shop/elsewhere").seenAs(lab.NodeIP("node3"))
	c.from("other/inside").seenAs(lab.NodeIP("node1"))

	all := c.readyPolicy("range", viaMain, podSubnet(lab.PodRange("node1")))
	c.from("other/inside").seenAs(all.ip)
	c.from("shop/elsewhere").seenAs(lab.NodeIP("node3"))

	c.readyPolicy("range", viaMain, fmt.Sprintf("appliedTo: {podSubnet: [%q]}", lab.PodRange("node1").IPv4))
	c.from("other/inside").seenAs(lab.Addrs{IPv4: all.ip.IPv4, IPv6: lab.NodeIP("node1").IPv6})
}

func TestTerminatingPodsAreCoveredAndFinishedOnesAreNot(t *testing.T) {
	c := newCluster(t)
	job := c.pod("shop/job", "node1")
	c.pod("shop/web", "node1")
	c.mainGateway("node2")
	got := c.readyPolicy("shop/all", viaMain, allPods)

	c.must(c.TerminatePod(t.Context(), "shop/web"))
	c.must(c.FinishPod(t.Context(), job.Name))
	c.podWith(lab.PodSpec{Name: "other/heir", Node: "node1", ForceIP: job.IP})
	c.from("other/heir").seenAs(lab.NodeIP("node1"))
	c.from("shop/web").seenAs(got.ip)
}

func TestPriority(t *testing.T) {
	c := newCluster(t)
	c.pod("shop/web", "node1")
	web := c.from("shop/web")
	c.mainGateway("node2", "node3")

	cluster := c.readyPolicy("all", viaMain, allPods)
	web.seenAs(cluster.ip)

	t.Log("by default a namespaced policy goes before a cluster policy")
	older := c.readyPolicy("shop/a", viaMain, allPods)
	web.seenAs(older.ip)

	t.Log("of equals the older wins, and of those of one second the first by name")
	newer := c.readyPolicy("shop/b", viaMain, allPods)
	web.seenAs(older.ip)

	t.Log("the lower number wins, but only where it covers")
	c.readyPolicy("shop/b", viaMain, allPods, "priority: 1", subnets("destSubnet", lab.Servers[0]))
	web.seenAs(newer.ip)
	web.to(lab.Servers[1]).seenAs(older.ip)

	t.Log("a narrower destination does not beat a lower number")
	c.readyPolicy("shop/b", viaMain, allPods, "priority: 1001", subnets("destSubnet", lab.Servers[0]))
	web.seenAs(older.ip)

	t.Log("of equal numbers the cluster policy wins")
	c.readyPolicy("all", viaMain, allPods, "priority: 1000")
	web.seenAs(cluster.ip)

	t.Log("no tenant can go before 0")
	c.readyPolicy("all", viaMain, allPods, "priority: 0")
	c.readyPolicy("shop/a", viaMain, allPods, "priority: 1")
	web.seenAs(cluster.ip)

	c.deletePolicy("all")
	web.soonSeenAs(older.ip)
}

func TestExceptSubnet(t *testing.T) {
	c := newCluster(t)
	c.pod("shop/web", "node1")
	web := c.from("shop/web")
	c.mainGateway("node2")

	most := c.readyPolicy("shop/most", viaMain, allPods,
		`destSubnet: [203.0.113.0/24, "2001:db8:ffff::/48"]`, subnets("exceptSubnet", lab.Servers[1], lab.Servers[2]))
	web.seenAs(most.ip)
	web.to(lab.Servers[1]).seenAs(lab.NodeIP("node1"))
	web.to(lab.Servers[3]).seenAs(most.ip)

	t.Log("what one policy excepts, a weaker one may cover")
	rest := c.readyPolicy("shop/rest", viaMain, allPods, "priority: 2000", subnets("exceptSubnet", lab.Servers[2]))
	web.seenAs(most.ip)
	web.to(lab.Servers[1]).seenAs(rest.ip)
	web.to(lab.Servers[2]).seenAs(lab.NodeIP("node1"))
}

func TestManyDestinations(t *testing.T) {
	c := newCluster(t)
	c.pod("shop/web", "node1")
	c.mainGateway("node2")
	list := []string{lab.Servers[0].IPv4.String(), strings.ToUpper(lab.Servers[0].IPv6.StringExpanded())}
	for i := 0; len(list) < 4096; i++ {
		list = append(list, fmt.Sprintf("2001:db8:d:%x::/64", 2*i))
	}
	got := c.readyPolicy("shop/many", viaMain, allPods, `destSubnet: ["`+strings.Join(list, `", "`)+`"]`)
	c.from("shop/web").seenAs(got.ip)
	c.from("shop/web").to(lab.Servers[1]).seenAs(lab.NodeIP("node1"))
}

func TestCoreDestPorts(t *testing.T) {
	c := newCluster(t)
	node := lab.NodeIP("node1")
	c.pod("shop/web", "node1")
	web := c.from("shop/web")
	tcp, udp := web.by(traffic.TCP), web.by(traffic.UDP)
	c.mainGateway("node2")

	some := c.readyPolicy("shop/some", viaMain, allPods,
		`destPorts: [{protocol: TCP, port: 7000}, {protocol: UDP, port: 7001, endPort: 7002}]`)
	tcp.port(7000).seenAs(some.ip)
	tcp.port(7001).seenAs(node)
	udp.port(7000).seenAs(node)
	udp.port(7001).seenAs(some.ip)
	udp.port(7002).seenAs(some.ip)
	udp.port(7003).seenAs(node)
	web.by(traffic.ICMP).seenAs(node)

	t.Log("fragments after the first have no port, and must go the same way")
	outside := c.record("shop/web")
	udp.port(7001).size(fragmented).soonSeenAs(some.ip)
	outside.sawOnly("shop/web", some.ip)
	udp.port(7003).size(fragmented).seenAs(node)

	rest := c.readyPolicy("shop/rest", viaMain, allPods, "priority: 2000", `destPorts: [{protocol: UDP}]`)
	udp.port(7001).size(fragmented).soonSeenAs(some.ip)
	udp.port(7003).seenAs(rest.ip)
	tcp.port(7003).seenAs(node)
	if c.Datapath == lab.Kernel { // the userspace datapath gives later fragments to the stronger policy
		udp.port(7003).size(fragmented).soonSeenAs(rest.ip)
	}
}
