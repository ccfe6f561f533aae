package e2e

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// unreported starts a pod whose addresses the API never shows.
func (c *cluster) unreported(name string, ip lab.Addrs) *lab.Pod {
	c.t.Helper()
	return c.podWith(lab.PodSpec{Name: name, Node: "node1", StatusDelay: time.Hour, ForceIP: ip})
}

func TestCoreAPodIsCoveredFromItsFirstPacket(t *testing.T) {
	s := newServed(newCluster(t))
	node := lab.NodeIP("node1")
	s.unreported("shop/late", lab.Addrs{})
	s.from("shop/late").seenAs(s.ip)
	bystander := s.unreported("blog/bystander", lab.Addrs{})
	s.from(bystander.Name).seenAs(node)

	// The API still shows the finished pod's address, and another tenant's address has open flows.
	finished := s.pod("blog/job", "node1")
	s.must(s.FinishPod(t.Context(), finished.Name))
	s.unreported("shop/heir", finished.IP)
	s.from("shop/heir").seenAs(s.ip)

	s.stop("node1/agent")
	s.from(bystander.Name).connect()
	s.must(s.DeletePod(t.Context(), bystander.Name))
	s.unreported("shop/alone", bystander.IP)
	outside := s.record("shop/alone")
	s.from("shop/alone").dropped()
	s.from("shop/alone").to(s.serving("shop/web")).seenAs(bystander.IP)

	late, err := s.Pod("shop/late")
	s.must(err)
	s.must(s.DeletePod(t.Context(), late.Name))
	s.unreported("blog/heir", late.IP)
	s.from("blog/heir").seenAs(node)

	s.start("node1/agent")
	s.from("shop/alone").seenAs(s.ip)
	s.from("blog/heir").seenAs(node)
	outside.sawOnly("shop/alone", s.ip)
}

// serving starts a server in a pod and returns its addresses.
func (c *cluster) serving(name string) lab.Addrs {
	c.t.Helper()
	pod, err := c.Pod(name)
	c.must(err)
	c.serve(name, pod.IP)
	return pod.IP
}

func TestNothingLeaksWhenPodsBootBeforeTheAgent(t *testing.T) {
	s := newServed(newCluster(t))
	s.pod("blog/bystander", "node1")
	s.stop("node1")
	s.stopped = append(s.stopped, "node1/agent")
	s.must(s.BootNode(t.Context(), "node1", lab.Boot{WithoutAgent: true, PodsFirst: true}))
	s.web.dropped()
	s.from("blog/bystander").seenAs(lab.NodeIP("node1"))
	s.start("node1/agent")
	s.web.soonSeenAs(s.ip)
}

func TestTheGateHoldsWithoutThePlugin(t *testing.T) {
	c := newClusterWith(t, lab.Options{AgentArgs: []string{"--cni-conf-dir=", "--gate-exempt=198.18.1.200,fd00:1::200"}})
	s := newServed(c)
	s.unreported("shop/late", lab.Addrs{})
	outside := s.record("shop/late")
	s.from("shop/late").dropped()
	if counter := s.on("node1", "nft list counter inet outflow gate"); strings.Contains(counter, "packets 0 ") {
		t.Errorf("the gate has not counted: %s", counter)
	}
	s.must(s.ReportPod(t.Context(), "shop/late"))
	s.from("shop/late").soonSeenAs(s.ip)
	outside.sawOnly("shop/late", s.ip)

	s.unreported("blog/exempt", lab.MustAddrs("198.18.1.200", "fd00:1::200"))
	s.from("blog/exempt").seenAs(lab.NodeIP("node1"))
}

func TestANewPolicyMeetsOpenConnections(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2")
	c.pod("shop/strict", "node1", "app=strict")
	c.pod("shop/lenient", "node1", "app=lenient")
	strictTCP, lenientTCP := c.from("shop/strict").by(traffic.TCP).connect(), c.from("shop/lenient").by(traffic.TCP).connect()
	strictUDP, lenientUDP := c.from("shop/strict").streams(pace), c.from("shop/lenient").streams(pace)

	strict, lenient := c.readyPolicy("shop/strict", viaMain, app("strict")), c.readyPolicy("shop/lenient", viaMain, app("lenient"), orNodeSNAT)
	outside := c.record("shop/strict")
	c.moveTo(strictUDP, strict.ip)
	c.moveTo(lenientUDP, lenient.ip)
	c.carryOn(lenientTCP, lab.NodeIP("node1"))
	for _, conn := range strictTCP {
		ctx, cancel := context.WithTimeout(t.Context(), lab.Scale(answerTimeout))
		if seen, err := conn.Ask(ctx); err == nil || ctx.Err() != nil {
			t.Errorf("a connection that is older than its Drop policy: seen as %v, %v; want a reset", seen, err)
		}
		cancel()
	}
	outside.sawOnly("shop/strict", strict.ip)
}

// tracked waits until the switch of a node has, or has not, connections from a pod.
func (c *cluster) tracked(node string, pod lab.Addrs, want bool) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		table, err := c.Run(ctx, node, "sh", "-c", "ovs-appctl dpctl/dump-conntrack | { grep zone= || true; }")
		for _, addr := range pod.Each(c.Families) {
			if strings.Contains(table, "src="+addr.String()+",") != want {
				return fmt.Errorf("connections from %s on %s: want %t\n%s", addr, node, want, table)
			}
		}
		return err
	})
}

func TestConnectionsGoWithTheirPodOrAddress(t *testing.T) {
	s := newServed(newCluster(t))
	web, err := s.Pod("shop/web")
	s.must(err)
	brief := s.pod("shop/brief", "node1")
	s.web.by(traffic.TCP).connect()
	s.from(brief.Name).by(traffic.TCP).connect()
	s.tracked(s.holder, brief.IP, true)

	s.must(s.DeletePod(t.Context(), brief.Name))
	s.tracked(s.holder, brief.IP, false)
	s.tracked(s.holder, web.IP, true)

	s.stop("node1/link") // so that the holder learns it from the address alone
	s.deletePolicy("shop/web")
	s.tracked(s.holder, web.IP, false)
	s.must(s.DeletePod(t.Context(), web.Name))
}

func TestNothingLeaksDuringEdits(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2", "node3")
	a, b := c.readyPolicy("shop/a", viaMain, app("a")), c.readyPolicy("shop/b", viaMain, app("b"))
	c.pod("shop/web", "node1", "app=a")
	outside, web := c.record("shop/web"), c.from("shop/web")
	streams := web.streams(time.Millisecond)
	for range 3 {
		c.labelPod("shop/web", "app=b")
		web.soonSeenAs(b.ip)
		c.policy("shop/b", viaMain, app("b"), subnets("destSubnet", lab.Servers[0], lab.Servers[2]), "priority: 5")
		c.gateway("main", onEgressNodes, `ippools: {ipv4: [192.0.2.200], ipv6: ["2001:db8::1:200"]}`)
		c.labelPod("shop/web", "app=a")
		c.policy("shop/b", viaMain, app("b"))
		c.gateway("main", onEgressNodes, mainPools)
		web.soonSeenAs(a.ip)
	}
	c.stop(lab.Controller)
	c.kubectl("delete", "egressclusterinfo", "default")
	web.seenAs(a.ip)
	c.start(lab.Controller)
	c.labelNode("node2", "egress-")
	c.labelNode("node3", "egress-")
	web.soonDropped()
	c.egressNodes("node2", "node3")
	web.soonSeenAs(a.ip)
	c.moveTo(streams, b.ip)
	outside.sawOnly("shop/web", a.ip, b.ip)
}

func TestCoreNothingLeaksAfterAConntrackFlush(t *testing.T) {
	s := newServed(newCluster(t))
	conns, streams := s.web.by(traffic.TCP).connect(), s.web.streams(time.Millisecond)
	for range 5 {
		for _, node := range []string{"node1", s.holder} {
			s.on(node, "conntrack -F 2>&1; ovs-appctl dpctl/flush-conntrack")
		}
		s.carryOn(conns, s.ip)
	}
	ctx, cancel := context.WithTimeout(t.Context(), lab.Scale(patience))
	defer cancel()
	for _, stream := range streams {
		s.must(stream.Flowing(ctx))
	}
}

func TestNothingLeaksWhenConntrackIsFull(t *testing.T) {
	s := newServed(newCluster(t))
	zone := settings.Default().Zone(s.addresses()[0].Spec.TunnelID)
	s.web.by(traffic.TCP).connect()
	s.on(s.holder, fmt.Sprintf("ovs-appctl dpctl/ct-set-limits zone=%d,limit=1", zone))
	t.Cleanup(func() {
		_, _ = s.Run(context.Background(), s.holder, "ovs-appctl", "dpctl/ct-del-limits", fmt.Sprint("zone=", zone))
	})
	s.web.by(traffic.UDP, traffic.TCP).soonDropped()
}

// geneve returns a tunnel packet that asks a gateway to send a datagram out with an address.
func geneve(key uint32, from, to netip.Addr) []byte {
	ip := slices.Concat([]byte{0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17, 0, 0}, from.AsSlice(), to.AsSlice())
	var sum uint32
	for word := range slices.Chunk(ip, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(ip[10:], ^uint16(sum+sum>>16))
	udp := []byte{0x30, 0x39, traffic.Port >> 8, traffic.Port & 0xff, 0, 8, 0, 0}
	return slices.Concat([]byte{0, 0, 0x65, 0x58}, binary.BigEndian.AppendUint32(nil, key<<8),
		settings.BridgeMAC[:], settings.HostMAC[:], []byte{0x08, 0}, ip, udp)
}

// send sends one datagram from a host, and expects no answer.
func (c *cluster) send(host string, from netip.Addr, to netip.AddrPort, payload []byte) {
	c.t.Helper()
	c.must(lab.Netns(host).Do(func() error {
		conn, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(from, 0)), net.UDPAddrFromAddrPort(to))
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write(payload)
		return err
	}))
}

func TestCoreAPodCannotHelpItselfToAnAddress(t *testing.T) {
	s, config := newServed(newCluster(t)), settings.Default()
	far, near := s.pod("blog/far", "node1"), s.pod("blog/near", s.holder)
	node1, tunnel := lab.NodeIP("node1").IPv4, netip.AddrPortFrom(lab.NodeIP(s.holder).IPv4, config.TunnelPort)
	forged := geneve(s.addresses()[0].Spec.TunnelID, far.IP.IPv4, lab.Servers[0].IPv4)
	outside, entered := s.record(), []func() bool{s.watchBridge(far), s.watchBridge(near)}
	arrived := func() bool {
		volumes, err := outside.Volumes()
		s.must(err)
		return volumes[traffic.Origin{Source: s.ip.IPv4}].Packets > 0
	}

	s.on(near.Name, fmt.Sprintf("ip address add %s/32 dev eth0", node1))
	s.send(near.Name, node1, tunnel, forged)
	for _, pod := range []*lab.Pod{far, near} {
		s.send(pod.Name, pod.IP.IPv4, tunnel, forged)
		for _, addr := range pod.IP.Each(s.Families) {
			s.send(pod.Name, addr, netip.AddrPortFrom(config.Transit(settings.NodeSNATTransit, addr), traffic.Port), nil)
		}
		s.from(pod.Name).seenAs(lab.NodeIP(pod.Node)) // By now the others have had their time.
	}
	if arrived() || entered[0]() || entered[1]() {
		t.Errorf("a pod's packet left with the address (%t) or entered the bridge", arrived())
	}

	s.send("node1", node1, tunnel, forged) // The same packet works for a node.
	s.eventually(func(context.Context) error {
		if !arrived() {
			return fmt.Errorf("nothing has come from %s", s.ip.IPv4)
		}
		return nil
	})
}
