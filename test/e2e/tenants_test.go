package e2e

import (
	"testing"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

func TestTenantCannotCaptureOthersPods(t *testing.T) {
	c := newCluster(t)
	c.pod("blue/web", "node1", "app=web")
	c.pod("red/web", "node1", "app=web")
	c.mainGateway("node2")
	byLabel := c.readyPolicy("red/by-label", viaMain, app("web"), "priority: 1")
	c.readyPolicy("red/by-range", viaMain, `appliedTo: {podSubnet: [0.0.0.0/0, "::/0"]}`, "priority: 2")
	c.from("red/web").seenAs(byLabel.ip)
	c.from("blue/web").seenAs(lab.NodeIP("node1"))
}

func TestTenantCannotUseOthersAddress(t *testing.T) {
	c := newCluster(t)
	c.pod("blue/web", "node1")
	c.pod("red/web", "node1")
	c.mainGateway("node2")
	blue := c.readyPolicy("blue/all", viaMain, allPods, egressIP(poolAddress(140)))

	outside := c.record("red/web")
	c.policy("red/all", viaMain, allPods, egressIP(blue.ip))
	c.notReady("red/all", blue.ip.IPv4.String())
	c.from("red/web").soonDropped()
	c.from("blue/web").seenAs(blue.ip)
	outside.sawOnly("red/web", lab.NodeIP("node1"))

	t.Log("unless the gateway shares addresses across the cluster")
	c.gateway("main", onEgressNodes, mainPools, "addressSharing: Cluster")
	c.ready("red/all")
	c.from("red/web").seenAs(blue.ip)
}

func TestTenantCannotUseClosedGateway(t *testing.T) {
	c := newCluster(t)
	c.pod("red/web", "node1")
	c.egressNodes("node2")
	c.gateway("main", onEgressNodes, mainPools, `allowedNamespaces: {matchLabels: {trusted: "true"}}`)
	c.policy("red/all", viaMain, allPods)
	c.notReady("red/all", v1beta1.ReasonNamespaceNotAllowed)
	c.from("red/web").soonDropped()

	c.namespace("red", "trusted=true")
	c.from("red/web").seenAs(c.ready("red/all").ip)

	c.namespace("red", "trusted-")
	c.notReady("red/all", v1beta1.ReasonNamespaceNotAllowed)
	c.from("red/web").soonDropped()
}

func TestTenantCannotEscapeClusterDrop(t *testing.T) {
	c := newCluster(t)
	c.pod("red/web", "node1")
	guarded, free := c.from("red/web"), c.from("red/web").to(lab.Servers[1])
	c.mainGateway("node2")
	cluster := c.readyPolicy("guard", viaMain, inNamespace("red"), subnets("destSubnet", lab.Servers[0]))

	c.policy("red/escape", "egressGatewayName: absent", allPods, orNodeSNAT, "priority: 1")
	c.readyPolicy("red/later", viaMain, app("none")) // policies reach a node in order
	outside := c.record("red/web")
	guarded.seenAs(cluster.ip)

	c.labelNode("node2", "egress-")
	guarded.soonDropped()
	outside.sawOnly("red/web", cluster.ip)
	free.soonSeenAs(lab.NodeIP("node1"))
}
