package e2e

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
	"github.com/outflow-io/outflow/test/nodestate"
)

// cleanup runs `outflow cleanup` on a node.
func (c *cluster) cleanup(node string) (string, error) {
	paths := lab.PathsOf(node)
	return c.Run(c.t.Context(), node, filepath.Join(c.Programs, "outflow"), "cleanup",
		"--ovs-rundir="+paths.OVSRun, "--state-dir="+paths.State, "--run-dir="+paths.Run,
		"--cni-conf-dir="+paths.CNIConf, "--cni-bin-dir="+paths.CNIBin, "--cni-cache-dir="+paths.Disk+"/cni/results")
}

// hostState returns all that Outflow could leave behind on a node or in a pod.
func (c *cluster) hostState(host string) []string {
	c.t.Helper()
	script := nodestate.Script("/nonexistent")
	if paths := lab.PathsOf(host); !strings.Contains(host, "/") {
		script = nodestate.Script(paths.CNIConf, paths.CNIBin, paths.State, paths.Run) + "\novs-vsctl list-br"
	}
	return strings.Split(c.on(host, script), "\n")
}

func (c *cluster) isAsItWas(host string, before []string) {
	c.t.Helper()
	c.eventually(func(context.Context) error {
		if diff := cmp.Diff(before, c.hostState(host)); diff != "" {
			return errors.New(host + " has changed (-before +after):\n" + diff)
		}
		return nil
	})
}

// The agents have other names and numbers than the defaults, which cleanup must learn by itself.
func TestCleanupLeavesNodesAsTheyWere(t *testing.T) {
	c := newClusterWith(t, lab.Options{
		Nodes: 2, WithoutOutflow: true,
		LANs:      []lab.LAN{{Interface: "eth1", Members: map[string]lab.Prefixes{lab.Outside: inDMZ(254), "node2": {}}}},
		AgentArgs: []string{"--bridge=br-egress", "--port-prefix=egress", "--nftables-table=egress", "--first-rule-priority=200", "--first-routing-table=900"},
	})
	c.spoil()
	c.pod("billing/old", "node1")
	c.pod("blue/web", "node2")
	for _, node := range c.NodeNames() {
		c.on(node, dockerRules)
	}
	before := map[string][]string{"node1": c.hostState("node1"), "node2": c.hostState("node2")}

	c.start(lab.Controller, "node1/agent", "node2/agent")
	gateway := c.pod("egress-infra/blue", "node2", "app=blue-gateway")
	c.must(lab.NFT(gateway.Name, `table inet box { chain postrouting { type nat hook postrouting priority srcnat; oifname eth0 masquerade; }; }`))
	c.must(lab.Netns(gateway.Name).Sysctl("ipv4/ip_forward=1", "ipv6/conf/all/forwarding=1"))
	gatewayBefore := c.hostState(gateway.Name)
	c.egressNodes("node2")
	c.example("routed-pool.yaml", "gateway-pods.yaml")
	c.ready("blue/everything")
	got := c.ready("billing/everything")
	c.from("blue/web").soonSeenAs(lab.NodeIP("node2"))
	c.says(gateway.Name, "ip rule", "lookup 900")
	outside := c.record("billing/old")
	streams := c.from("billing/old").streams(pace)
	c.from("billing/old").by(traffic.TCP).connect()

	if _, err := c.cleanup("node1"); err == nil || !strings.Contains(err.Error(), "the agent is running") {
		t.Fatalf("beside a running agent, cleanup gives %v", err)
	}
	c.stop("node1/agent", "node2/agent")
	for _, node := range []string{"node1", "node2", "node2"} {
		out, err := c.cleanup(node)
		c.must(err)
		t.Log(out)
	}
	c.moveTo(streams, lab.NodeIP("node1"))
	outside.sawOnly("billing/old", got.ip, lab.NodeIP("node1"))

	c.isAsItWas(gateway.Name, gatewayBefore)
	if config := cachedConfig(c, gateway); !strings.Contains(config, `"bridge"`) || strings.Contains(config, "outflow-cni") {
		t.Errorf("a runtime would tear the pod down with %s", config)
	}
	c.must(c.DeletePod(t.Context(), gateway.Name))
	for node, was := range before {
		c.isAsItWas(node, was)
		if left := c.on(node, `conntrack -L 2>/dev/null | grep -E 'zone=|mark=[1-9]' || true`); left != "" {
			t.Errorf("%s still tracks:\n%s", node, left)
		}
	}
	c.from(c.pod("billing/new", "node1").Name).seenAs(lab.NodeIP("node1"))
	c.kubectl("delete", "egw,egp,ega,egt", "--all", "--all-namespaces", "--timeout=1m")
}

// cachedConfig returns the CNI configuration that libcni remembers for a pod.
func cachedConfig(c *cluster, pod *lab.Pod) string {
	cni := libcni.NewCNIConfigWithCacheDir(nil, lab.PathsOf(pod.Node).Disk+"/cni", nil)
	config, _, err := cni.GetNetworkListCachedConfig(&libcni.NetworkConfigList{Name: "lab"}, &libcni.RuntimeConf{ContainerID: pod.Sandbox, IfName: "eth0"})
	c.must(err)
	return string(config)
}
