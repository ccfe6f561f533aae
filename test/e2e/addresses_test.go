package e2e

import (
	"fmt"
	"testing"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// tryAddress gives a new pod a policy of its own, checks that the pod leaves with the address in
// the policy's status, and returns that.
func (c *cluster) tryAddress(name string, fields ...string) lab.Addrs {
	c.t.Helper()
	c.pod("shop/"+name, "node1", "app="+name)
	got := c.readyPolicy("shop/"+name, append(fields, app(name))...)
	c.from("shop/" + name).seenAs(got.ip)
	return got.ip
}

func TestPoolAddresses(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2", "node3")
	pair := poolAddress(140)
	for _, name := range []string{"named", "sharing"} {
		if got := c.tryAddress(name, viaMain, egressIP(pair)); got != pair {
			t.Errorf("%s has %v, want %v", name, got, pair)
		}
	}
	shared := c.tryAddress("default", viaMain, `egressIP: {allocatorPolicy: default}`)
	if got := c.tryAddress("default-too", viaMain, `egressIP: {allocatorPolicy: default}`); got != shared {
		t.Errorf("the default address is %v for one policy and %v for another", shared, got)
	}
	half := c.tryAddress("half", viaMain, `egressIP: {ipv6: "2001:DB8:0:0:0:0:1:77"}`)
	if half.IPv6.String() != "2001:db8::1:77" {
		t.Errorf("the policy names 2001:db8::1:77 and has %v", half)
	}
	own, unasked := c.tryAddress("own", viaMain, `egressIP: {allocatorPolicy: rr}`), c.tryAddress("unasked", viaMain)
	checkDistinct(t, pair, shared, half, own, unasked)

	t.Log("a conflict leaves the earlier policy alone")
	c.pod("shop/clash", "node1", "app=clash")
	c.policy("shop/clash", viaMain, app("clash"), egressIP(lab.Addrs{IPv4: pair.IPv4, IPv6: poolAddress(141).IPv6}))
	c.notReady("shop/clash", "shop/named")
	c.from("shop/clash").soonDropped()
	c.from("shop/named").seenAs(pair)

	t.Log("a shared address stays with the policy that is left")
	c.deletePolicy("shop/named")
	c.from("shop/named").soonSeenAs(lab.NodeIP("node1"))
	c.from("shop/sharing").seenAs(pair)
}

func checkDistinct(t *testing.T, pairs ...lab.Addrs) {
	t.Helper()
	for i, a := range pairs {
		for _, b := range pairs[:i] {
			if a.IPv4 == b.IPv4 || a.IPv6 == b.IPv6 {
				t.Errorf("%v and %v overlap", a, b)
			}
		}
	}
}

func TestDefaultGatewaysAndAddresses(t *testing.T) {
	c := newCluster(t)
	c.egressNodes("node2")
	withDefault := func(a lab.Addrs) string {
		return fmt.Sprintf("ippools: {ipv4: [%q], ipv6: [%q], ipv4DefaultEIP: %[1]q, ipv6DefaultEIP: %[2]q}", a.IPv4, a.IPv6)
	}
	ofCluster, ofShop := poolAddress(200), poolAddress(201)
	c.gateway("cluster", onEgressNodes, withDefault(ofCluster), "clusterDefault: true")
	c.gateway("shop", onEgressNodes, withDefault(ofShop))

	if got := c.tryAddress("early"); got != ofCluster {
		t.Errorf("with the cluster's default gateway a policy has %v, want %v", got, ofCluster)
	}
	c.namespace("shop", v1beta1.DefaultGatewayLabel+"=shop")
	if got := c.tryAddress("late"); got != ofShop {
		t.Errorf("with the namespace's default gateway a policy has %v, want %v", got, ofShop)
	}
	c.from("shop/early").seenAs(ofCluster)
}

func TestCoreUseNodeIP(t *testing.T) {
	c := newCluster(t)
	c.pod("shop/far", "node1")
	c.pod("shop/near", "node2")
	c.egressNodes("node2")
	c.gateway("nodes", onEgressNodes)
	c.readyPolicy("shop/all", "egressGatewayName: nodes", allPods, `egressIP: {useNodeIP: true}`)
	outside := c.record("shop/far")
	c.from("shop/far").seenAs(lab.NodeIP("node2"))
	c.from("shop/near").seenAs(lab.NodeIP("node2"))

	c.egressNodes("node3")
	c.labelNode("node2", "egress-")
	c.readyOn("shop/all", "node3")
	c.from("shop/far").soonSeenAs(lab.NodeIP("node3"))
	c.from("shop/near").soonSeenAs(lab.NodeIP("node3"))
	outside.sawOnly("shop/far", lab.NodeIP("node2"), lab.NodeIP("node3"))
}

func TestStaticAddress(t *testing.T) {
	c := newCluster(t)
	static := poolAddress(220)
	admin := func(verb string) error {
		return lab.IP("node3",
			fmt.Sprintf("address %s %s/24 dev %s", verb, static.IPv4, c.Uplink()),
			// Deprecated, or the node would take it as the source of its own traffic.
			fmt.Sprintf("address %s %s/64 dev %s preferred_lft 0", verb, static.IPv6, c.Uplink()))
	}
	c.pod("shop/drop", "node1", "app=drop")
	c.pod("shop/local", "node3", "app=drop")
	c.pod("shop/snat", "node1", "app=snat")
	c.mainGateway("node2", "node3")
	c.policy("shop/drop", viaMain, app("drop"), egressIP(static))
	c.policy("shop/snat", viaMain, app("snat"), egressIP(static), orNodeSNAT)
	c.notReady("shop/drop", static.IPv4.String())

	c.must(admin("add"))
	c.readyOn("shop/drop", "node3")
	c.readyOn("shop/snat", "node3")
	outside := c.record("shop/drop", "shop/local")
	for _, pod := range []string{"shop/drop", "shop/local", "shop/snat"} {
		c.from(pod).seenAs(static)
	}

	c.pod("shop/half", "node1", "app=half")
	half := c.readyPolicy("shop/half", viaMain, app("half"), fmt.Sprintf("egressIP: {ipv4: %s}", lab.NodeIP("node2").IPv4))
	if !half.ip.IPv6.IsValid() {
		t.Errorf("a static IPv4 address has no partner from the IPv6 pool: %v", half.ip)
	}
	c.from("shop/half").seenAs(half.ip)

	c.must(admin("delete"))
	c.notReady("shop/drop", v1beta1.ReasonNoGatewayNode)
	c.from("shop/snat").soonSeenAs(lab.NodeIP("node1"))
	c.from("shop/drop").soonDropped()
	outside.sawOnly("shop/drop", static)
	outside.sawOnly("shop/local", static)
}

func TestAddressesFollowNamespaces(t *testing.T) {
	c := newCluster(t)
	c.namespace("blue", "tenant=true")
	c.pod("blue/web", "node1")
	c.pod("red/web", "node1")
	c.mainGateway("node2", "node3")
	c.policy("tenants", viaMain, `egressIP: {allocatorPolicy: perNamespace}`,
		`appliedTo: {namespaceSelector: {matchLabels: {tenant: "true"}}}`)
	blue := c.awaitNamespaces("tenants", 1)["blue"].ip
	c.from("blue/web").seenAs(blue)
	c.from("red/web").seenAs(lab.NodeIP("node1"))

	c.namespace("red", "tenant=true")
	red := c.awaitNamespaces("tenants", 2)["red"].ip
	checkDistinct(t, blue, red)
	c.from("red/web").soonSeenAs(red)
	c.from("blue/web").seenAs(blue)

	c.namespace("blue", "tenant-")
	c.awaitNamespaces("tenants", 1)
	c.from("blue/web").soonSeenAs(lab.NodeIP("node1"))
	c.from("red/web").seenAs(red)
}
