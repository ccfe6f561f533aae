package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// says waits until a command's output has some text.
func (c *cluster) says(host, command, text string) {
	c.t.Helper()
	c.eventually(func(context.Context) error {
		if out := c.on(host, "("+command+") 2>&1 || true"); !strings.Contains(out, text) {
			return fmt.Errorf("on %s, %q does not say %q:\n%s", host, command, text, out)
		}
		return nil
	})
}

func TestPacketSizesAndICMPErrors(t *testing.T) {
	c := newClusterWith(t, lab.Options{
		Nodes: 2, Hosts: []lab.Host{{Name: "remote"}},
		LANs: []lab.LAN{{Interface: "eth1", Members: map[string]lab.Prefixes{lab.Outside: inDMZ(254), "remote": inDMZ(9)}}},
	})
	c.spoil()
	remote := addrsIn(inDMZ(9))
	c.serve("remote", remote)
	c.on(lab.Outside, "ethtool -K eth1 tx off")
	for _, addr := range remote.Each(c.Families) {
		c.must(lab.IP(lab.Outside, fmt.Sprintf("route add %s dev eth1 mtu lock 1320", addr)))
	}
	c.mainGateway("node2")
	ways := map[string]lab.Addrs{
		"pool": c.readyPolicy("pool/all", viaMain, allPods).ip,
		"node": c.readyPolicy("node/all", viaMain, allPods, "egressIP: {useNodeIP: true}").ip,
	}

	for namespace, ip := range ways {
		for _, node := range c.NodeNames() {
			c.run(namespace+" address, from "+node, func(c *cluster) {
				pod := c.pod(namespace+"/"+node, node).Name
				c.hearsErrors(pod, remote)
				c.from(pod).to(remote).by(traffic.TCP).size(1_000_000).seenAs(ip)
				for _, addr := range remote.Each(c.Families) {
					c.says(pod, "ip route get "+addr.String(), "mtu 1320")
				}
				c.from(pod).to(remote).size(fragmented).soonSeenAs(ip)
			})
		}
	}

	c.run("a pod's link is narrower than the tunnel", func(c *cluster) {
		protocol := traffic.UDP
		if c.Datapath == lab.Userspace { // Open vSwitch 3.1 there garbles an ICMPv6 error about UDP as it translates it.
			protocol = traffic.ICMP
		}
		for namespace, ip := range ways {
			pod := c.pod(namespace+"/narrow", "node1")
			for _, addr := range pod.IP.Each(c.Families) {
				c.must(lab.IP("node1", fmt.Sprintf("route add %s dev cni0 mtu lock 1340", addr)))
			}
			c.from(pod.Name).by(protocol).size(1320).soonSeenAs(ip)
			for _, addr := range ip.Each(c.Families) {
				c.says(lab.Outside, "ip route get "+addr.String(), "mtu 1340")
			}
		}
	})

	c.run("the tunnel follows the uplink", func(c *cluster) {
		c.says("node1", "ip link show outflow0", "mtu 1450")
		for _, node := range c.NodeNames() {
			c.must(lab.IP(node, "link set eth0 mtu 1400"))
			c.says(node, "ip link show outflow0", "mtu 1350")
		}
		c.must(lab.IP(lab.Outside, "link set eth0 mtu 1400"))
		c.from("pool/node1").by(traffic.TCP).size(1_000_000).seenAs(ways["pool"])
		c.from("pool/node1").size(fragmented).soonSeenAs(ways["pool"])
	})
}

// hearsErrors checks that a pod learns of a closed port, and of a hop limit that ends at the router.
func (c *cluster) hearsErrors(pod string, remote lab.Addrs) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), lab.Scale(answerTimeout))
	defer cancel()
	for _, probe := range c.from(pod).to(remote).by(traffic.UDP).port(9).probes() {
		if _, err := probe.Source(ctx); !errors.Is(err, syscall.ECONNREFUSED) {
			c.t.Errorf("%v gives %v, want a refusal", probe, err)
		}
		// The packet passes a host's routing twice on its way to the router.
		c.says(pod, fmt.Sprintf("ping -n -c1 -W%d -t3 %s", lab.Slowdown(), probe.To), "From "+lab.Router.In(lab.FamilyOf(probe.To)).String())
	}
}
