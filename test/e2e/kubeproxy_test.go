package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// service is a LoadBalancer Service for both families, and for TCP and UDP.
type service struct {
	clusterIP, balancerIP lab.Addrs
	nodePort              uint16
}

// service makes the nth Service. An empty node means that its endpoint is outside the cluster.
func (c *cluster) service(n int, trafficPolicy string, endpoint lab.Addrs, node string) service {
	c.t.Helper()
	s := service{
		clusterIP:  lab.MustAddrs(fmt.Sprintf("198.19.0.%d", 10+n), fmt.Sprintf("fd00:ffff::%d", 10+n)),
		balancerIP: lab.MustAddrs(fmt.Sprintf("203.0.113.%d", 100+n), fmt.Sprintf("2001:db8:ffff::%d", 100+n)),
		nodePort:   uint16(30000 + n),
	}
	manifest := fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: s%d}, spec: {
		type: LoadBalancer, externalTrafficPolicy: %s, ipFamilyPolicy: RequireDualStack, clusterIP: %s, clusterIPs: [%[3]s, "%s"],
		ports: [{name: tcp, port: %d, nodePort: %d}, {name: udp, protocol: UDP, port: %[5]d, nodePort: %d}]}}`,
		n, trafficPolicy, s.clusterIP.IPv4, s.clusterIP.IPv6, traffic.Port, s.nodePort)
	if node != "" {
		node = "nodeName: " + node
	}
	for _, family := range c.Families {
		manifest += fmt.Sprintf("\n---\n"+`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: %s,
			metadata: {name: s%d-%d, labels: {kubernetes.io/service-name: s%[2]d}}, endpoints: [{addresses: ["%[4]s"], %s}],
			ports: [{name: tcp, port: %d}, {name: udp, protocol: UDP, port: %[6]d}]}`, family, n, family, endpoint.In(family), node, traffic.Port)
	}
	c.must(c.Apply(c.t.Context(), strings.ReplaceAll(manifest, "\t", " ")))
	object := &corev1.Service{}
	c.must(c.Client.Get(c.t.Context(), keyOf(fmt.Sprint("default/s", n)), object))
	for _, ip := range s.balancerIP.Each(c.Families) {
		object.Status.LoadBalancer.Ingress = append(object.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: ip.String()})
	}
	c.must(c.Client.Status().Update(c.t.Context(), object))
	return s
}

// sources waits until a path works, and returns what its server sees.
func (p path) sources() (seen lab.Addrs) {
	p.c.t.Helper()
	p.c.eventually(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, lab.Scale(2*silenceTimeout))
		defer cancel()
		for _, probe := range p.probes() {
			switch source, err := probe.Source(ctx); {
			case err != nil:
				return fmt.Errorf("%s, %v: %w", p.host, probe, err)
			case source.Is4():
				seen.IPv4 = source
			default:
				seen.IPv6 = source
			}
		}
		return nil
	})
	return seen
}

// waysToServices puts a backend on node1 and one on node2, and returns every way to reach them.
func (c *cluster) waysToServices(client string) (ways []path) {
	c.t.Helper()
	way := func(from string, to lab.Addrs, port uint16) {
		ways = append(ways, c.from(from).to(to).port(port).by(traffic.TCP, traffic.UDP))
	}
	for i, node := range []string{"node1", "node2"} {
		const hostPort = 8080
		backend := c.podWith(lab.PodSpec{Name: "shop/backend-" + node, Node: node, Ports: []corev1.ContainerPort{
			{HostPort: hostPort, ContainerPort: traffic.Port}, {HostPort: hostPort, ContainerPort: traffic.Port, Protocol: corev1.ProtocolUDP},
		}})
		c.serve(backend.Name, backend.IP)
		way(lab.Outside, lab.NodeIP(node), hostPort)
		way(client, lab.NodeIP(node), hostPort)
		for j, entries := range [][]string{c.NodeNames(), {node}} {
			s := c.service(2*i+j, []string{"Cluster", "Local"}[j], backend.IP, node)
			for _, entry := range entries {
				way(lab.Outside, lab.NodeIP(entry), s.nodePort)
				way(client, lab.NodeIP(entry), s.nodePort)
			}
			for _, family := range c.Families {
				c.must(lab.IP(lab.Outside, fmt.Sprintf("route add %s via %s", s.balancerIP.In(family), lab.NodeIP(entries[len(entries)-1]).In(family))))
			}
			way(lab.Outside, s.balancerIP, traffic.Port)
			way(client, s.balancerIP, traffic.Port)
			way(client, s.clusterIP, traffic.Port)
		}
	}
	return ways
}

// Clients and backends are all covered, and one backend runs on the gateway.
func TestKubeProxy(t *testing.T) {
	for _, shape := range []lab.Options{
		{KubeProxy: lab.IPTables, Plugin: lab.Bridge, Portmap: true},
		{KubeProxy: lab.NFTables, Plugin: lab.PTP, Portmap: true},
	} {
		t.Run(fmt.Sprint(shape.KubeProxy, " and ", shape.Plugin), func(t *testing.T) {
			c := newClusterWith(t, shape)
			c.spoil()
			client := c.pod("shop/client", "node3").Name
			ways := c.waysToServices(client)
			external := c.service(9, "Cluster", lab.Servers[1], "")
			toExternal := c.from(client).to(external.clusterIP).by(traffic.TCP, traffic.UDP)
			toExternal.soonSeenAs(lab.NodeIP("node3"))
			var before []lab.Addrs
			for _, way := range ways {
				before = append(before, way.sources())
			}

			c.mainGateway("node2")
			got := c.readyPolicy("shop/all", viaMain, allPods, `destSubnet: [0.0.0.0/0, "::/0"]`)
			for i, way := range ways {
				way.seenAs(before[i])
			}
			outside := c.record(client)
			for _, pod := range []string{client, "shop/backend-node1", "shop/backend-node2"} {
				c.from(pod).seenAs(got.ip)
				c.from(pod).by(traffic.TCP).size(200_000).seenAs(got.ip)
				c.from(pod).to(external.clusterIP).by(traffic.TCP, traffic.UDP).seenAs(got.ip)
			}
			// kube-proxy marks these for its masquerade.
			toExternal.to(external.balancerIP).seenAs(got.ip)
			toExternal.to(lab.NodeIP("node3")).port(external.nodePort).seenAs(got.ip)
			outside.sawOnly(client, got.ip)
		})
	}
}
