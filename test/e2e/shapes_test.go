package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

func TestUnknownClusterRanges(t *testing.T) {
	c := newClusterWith(t, lab.Options{NoPodCIDRs: true})
	c.spoil()
	near, far := c.pod("shop/near", "node1"), c.pod("other/far", "node3")
	c.serve(far.Name, far.IP)
	entered := c.watchBridge(near)
	c.mainGateway("node2")
	c.policy("shop/all", viaMain, allPods)
	c.notReady("shop/all", v1beta1.ReasonClusterRangesUnknown)
	c.from(near.Name).to(far.IP).seenAs(near.IP)

	c.must(c.Apply(t.Context(), manifest("EgressClusterInfo", v1beta1.ClusterInfoName,
		`autoDetect: {podCidrMode: ""}`, fmt.Sprintf("extraCidr: [%q, %q]", lab.PodNetwork.IPv4, lab.PodNetwork.IPv6))))
	got := c.ready("shop/all")
	c.from(near.Name).to(far.IP).seenAs(near.IP)
	if entered() {
		t.Error("traffic between pods has entered the bridge")
	}
	c.from(near.Name).seenAs(got.ip)
}

func TestFortyNamespaces(t *testing.T) {
	const namespaces, perNode = 40, 10
	zoneB := func(n int) lab.Prefixes {
		return lab.MustPrefixes(fmt.Sprintf("198.51.100.%d/24", n), fmt.Sprintf("2001:db8:b::%d/64", n))
	}
	c := newClusterWith(t, lab.Options{Nodes: 6, LANs: []lab.LAN{{Interface: "eth1", Members: map[string]lab.Prefixes{
		lab.Outside: zoneB(254), "node4": zoneB(4), "node5": zoneB(5), "node6": zoneB(6),
	}}}})
	c.spoil()
	for i, node := range c.NodeNames() {
		c.labelNode(node, "egress=true", "zone="+[]string{"a", "b"}[i/3])
		c.annotateNode(node, fmt.Sprintf("%s=%d", v1beta1.MaxAddressesAnnotation, perNode))
	}
	for i := range namespaces {
		c.namespace(fmt.Sprint("tenant-", i), "tenant=true")
		c.pod(fmt.Sprintf("tenant-%d/web", i), []string{"node1", "node4"}[i%2])
	}
	c.example("address-per-namespace.yaml")

	before := c.awaitNamespaces("tenants", namespaces)
	var pairs []lab.Addrs
	for namespace, got := range before {
		pairs = append(pairs, got.ip)
		c.from(namespace + "/web").seenAs(got.ip)
	}
	checkDistinct(t, pairs...)

	for _, dead := range []string{"node2", "node5"} { // one of each zone
		c.stop(dead)
		c.eventually(func(context.Context) error {
			held := map[string]int{}
			grants := c.awaitNamespaces("tenants", namespaces)
			for _, got := range grants {
				held[got.holder]++
			}
			if len(grants) != namespaces || held[dead] > 0 || slices.Max(slices.Collect(maps.Values(held))) > perNode {
				return fmt.Errorf("with %s dead, the nodes hold %v", dead, held)
			}
			return nil
		})
		for namespace, got := range before {
			c.from(namespace + "/web").soonSeenAs(got.ip)
		}
	}
}
