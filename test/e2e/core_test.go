package e2e

import (
	"strings"
	"testing"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// fragmented is the size of a datagram that no link of the lab carries whole.
const fragmented = 4000

func TestCoreEveryNodeLeavesWithTheAddress(t *testing.T) {
	c := newCluster(t)
	for _, node := range c.NodeNames() {
		c.pod("shop/"+node, node, "app=payments")
		c.from("shop/" + node).seenAs(lab.NodeIP(node))
	}
	c.egressNodes("node2", "node3")
	c.example("gateway.yaml", "policy.yaml")
	got := c.ready("shop/payments")
	if got.ip.IPv4 != poolAddress(130).IPv4 || !got.ip.IPv6.IsValid() {
		t.Fatalf("the policy names 192.0.2.130 and has %v", got.ip)
	}

	roles := map[string]string{"plain node": "node1", "holder": got.holder, "standby": otherOf(got.holder, "node2", "node3")}
	for role, node := range roles {
		c.run(role, func(c *cluster) {
			late := c.pod("shop/late-"+node, node, "app=payments")
			outside := c.record(late.Name)
			for _, pod := range []string{late.Name, "shop/" + node} {
				c.from(pod).seenAs(got.ip)
				c.from(pod).size(fragmented).soonSeenAs(got.ip) // the first may only learn the path's MTU
				c.from(pod).by(traffic.TCP).size(200_000).seenAs(got.ip)
			}
			outside.sawOnly(late.Name, got.ip)
		})
	}
}

func TestOtherTrafficNeverEntersTheBridge(t *testing.T) {
	c := newCluster(t)
	covered := c.pod("shop/covered", "node1", "app=web")
	bystander, far := c.pod("shop/bystander", "node1"), c.pod("shop/far", "node2")
	open := c.from(bystander.Name).connect()
	c.mainGateway("node2", "node3")
	got := c.readyPolicy("shop/web", viaMain, app("web"), `destSubnet: [0.0.0.0/0, "::/0"]`)
	for _, pod := range []*lab.Pod{covered, bystander, far} {
		c.serve(pod.Name, pod.IP)
	}
	c.serve("node2", lab.NodeIP("node2"))
	coveredEntered, bystanderEntered, farEntered := c.watchBridge(covered), c.watchBridge(bystander), c.watchBridge(far)

	c.stillSeenAs(open, lab.NodeIP("node1"))
	c.from(bystander.Name).seenAs(lab.NodeIP("node1"))
	c.from(far.Name).seenAs(lab.NodeIP("node2"))
	c.from("node1").seenAs(lab.NodeIP("node1"))
	c.from(covered.Name).to(bystander.IP).seenAs(covered.IP)
	c.from(covered.Name).to(far.IP).seenAs(covered.IP)
	c.from(covered.Name).to(lab.NodeIP("node2")).seenAs(lab.NodeIP("node1"))
	c.from(far.Name).to(covered.IP).seenAs(far.IP)
	if coveredEntered() || bystanderEntered() || farEntered() {
		t.Error("traffic that no policy covers has entered the bridge")
	}

	c.from(covered.Name).seenAs(got.ip)
	if !coveredEntered() {
		t.Error("the watch on the bridge does not see covered traffic")
	}
}

func TestEditsTakeEffect(t *testing.T) {
	c := newCluster(t)
	node := lab.NodeIP("node1")
	c.pod("shop/web", "node1")
	first, second := c.from("shop/web"), c.from("shop/web").to(lab.Servers[1])
	c.mainGateway("node2", "node3")
	a, b := c.readyPolicy("shop/a", viaMain, app("a")), c.readyPolicy("shop/b", viaMain, app("b"))
	first.seenAs(node)

	c.labelPod("shop/web", "app=a")
	first.soonSeenAs(a.ip)
	outside := c.record("shop/web")
	c.labelPod("shop/web", "app=b")
	first.soonSeenAs(b.ip)
	outside.sawOnly("shop/web", a.ip, b.ip)
	c.labelPod("shop/web", "app-")
	first.soonSeenAs(node)

	c.readyPolicy("shop/a", viaMain, allPods, subnets("destSubnet", lab.Servers[0]))
	first.seenAs(a.ip)
	second.seenAs(node)
	c.readyPolicy("shop/a", viaMain, allPods, subnets("destSubnet", lab.Servers[1]))
	first.seenAs(node)
	second.seenAs(a.ip)

	c.deletePolicy("shop/a")
	second.soonSeenAs(node)
}

func TestFailurePolicies(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2", "node3")
	policies := map[string][]string{
		"drop-named":     {egressIP(poolAddress(150))},
		"drop-allocated": {},
		"snat-named":     {egressIP(poolAddress(151)), orNodeSNAT},
		"snat-allocated": {orNodeSNAT},
	}
	for name, fields := range policies {
		c.pod("shop/"+name, "node1", "app="+name)
		c.policy("shop/"+name, append(fields, viaMain, app(name))...)
	}
	addresses := map[string]lab.Addrs{}
	for name := range policies {
		addresses[name] = c.ready("shop/" + name).ip
	}
	outside := c.record("shop/drop-named", "shop/drop-allocated")
	withGateway := func() {
		t.Helper()
		for name, address := range addresses {
			c.ready("shop/" + name)
			c.from("shop/" + name).soonSeenAs(address)
		}
	}
	withoutGateway := func() {
		t.Helper()
		for _, kind := range []string{"named", "allocated"} {
			c.notReady("shop/drop-"+kind, "node")
			c.from("shop/snat-" + kind).soonSeenAs(lab.NodeIP("node1"))
			c.from("shop/drop-" + kind).soonDropped()
		}
	}
	withGateway()

	t.Log("the gateway selects no node")
	c.labelNode("node2", "egress-")
	c.labelNode("node3", "egress-")
	withoutGateway()
	c.egressNodes("node2", "node3")
	withGateway()

	t.Log("its nodes are dead")
	c.stop("node2", "node3")
	withoutGateway()
	c.start("node2")
	withGateway()

	outside.sawOnly("shop/drop-named", addresses["drop-named"])
	outside.sawOnly("shop/drop-allocated", addresses["drop-allocated"])
}

func TestFailurePolicyCoversEveryCause(t *testing.T) {
	c := newCluster(t)
	c.egressNodes("node2")
	c.gateway("tiny", onEgressNodes, `ippools: {ipv4: [192.0.2.170]}`)
	c.pod("shop/first", "node1", "app=first")
	first := c.readyPolicy("shop/first", `egressGatewayName: tiny`, app("first"), `egressIP: {allocatorPolicy: rr}`)

	c.run("no pool of a family", func(c *cluster) {
		c.from("shop/first").in(lab.IPv4).seenAs(first.ip)
		c.from("shop/first").in(lab.IPv6).dropped()
	})
	for cause, gateway := range map[string]string{"gateway missing": "absent", "pool empty": "tiny"} {
		c.run(cause, func(c *cluster) {
			drop, snat := c.pod(gateway+"/drop", "node1", "app=drop"), c.pod(gateway+"/snat", "node1", "app=snat")
			// Policies reach a node in order, so once the last drops, the first is in effect too.
			c.policy(snat.Name, "egressGatewayName: "+gateway, app("snat"), orNodeSNAT)
			c.policy(drop.Name, "egressGatewayName: "+gateway, app("drop"))
			c.notReady(drop.Name, gateway)
			c.from(drop.Name).soonDropped()
			c.from(snat.Name).soonSeenAs(lab.NodeIP("node1"))
		})
	}
	c.run("and mends when the cause goes", func(c *cluster) {
		c.gateway("tiny", onEgressNodes, `ippools: {ipv4: [192.0.2.170-192.0.2.172]}`)
		c.gateway("absent", onEgressNodes, mainPools)
		for _, name := range []string{"tiny/drop", "tiny/snat", "absent/drop", "absent/snat"} {
			c.from(name).in(lab.IPv4).seenAs(c.ready(name).ip)
		}
	})
}

func TestFailurePolicyCannotChange(t *testing.T) {
	c := newCluster(t)
	c.policy("shop/web", viaMain, allPods)
	err := c.Apply(t.Context(), manifest("EgressPolicy", "shop/web", viaMain, allPods, orNodeSNAT))
	if err == nil || !strings.Contains(err.Error(), "failurePolicy") {
		t.Errorf("the change gives %v, want a refusal that names the field", err)
	}
}

// Each round's gateway is new to its nodes, so Ready must also wait for their BFD sessions.
func TestReadyMeansThatPacketsFlow(t *testing.T) {
	c := newCluster(t)
	for _, node := range c.NodeNames() {
		c.pod("shop/"+node, node)
	}
	for i, holder := range c.NodeNames() {
		address := poolAddress(200 + i)
		c.gateway(holder,
			"nodeSelector: {selector: {matchLabels: {kubernetes.io/hostname: "+holder+"}}}",
			`ippools: {ipv4: [`+address.IPv4.String()+`], ipv6: ["`+address.IPv6.String()+`"]}`)
		c.readyPolicy("shop/"+holder, "egressGatewayName: "+holder, allPods, subnets("destSubnet", lab.Servers[i]))
		for _, node := range c.NodeNames() {
			c.from("shop/" + node).to(lab.Servers[i]).seenAs(address)
		}
	}
	c.kubectl("wait", "--for=condition=Ready", "egp", "--all", "-n", "shop", "--timeout=1m")
}
