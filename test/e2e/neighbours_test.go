package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// everyWay sends the pods of namespace "shop" to each server by another way: with a pool address,
// with the gateway's own, by NodeSNAT, and uncovered. The function that it returns tries them all,
// from a pod on the gateway and one elsewhere.
func (c *cluster) everyWay() (check func(*cluster)) {
	c.t.Helper()
	c.mainGateway("node2")
	c.policy("shop/fallback", "egressGatewayName: absent", allPods, orNodeSNAT, subnets("destSubnet", lab.Servers[2]))
	c.policy("shop/node", viaMain, allPods, "egressIP: {useNodeIP: true}", subnets("destSubnet", lab.Servers[1]))
	c.policy("shop/pool", viaMain, allPods, subnets("destSubnet", lab.Servers[0]))
	pods := []*lab.Pod{c.pod("shop/far", "node1"), c.pod("shop/near", "node2")}
	pool := c.ready("shop/pool").ip
	c.ready("shop/node")
	return func(c *cluster) {
		c.t.Helper()
		for _, pod := range pods {
			for i, want := range []lab.Addrs{pool, lab.NodeIP("node2"), lab.NodeIP(pod.Node), lab.NodeIP(pod.Node)} {
				way := c.from(pod.Name).to(lab.Servers[i])
				way.soonSeenAs(want)
				way.by(traffic.TCP).size(200_000).seenAs(want)
				way.by(traffic.UDP, traffic.ICMP).size(fragmented).soonSeenAs(want)
			}
		}
	}
}

// inBothFamilies runs an iptables script for IPv4 and for IPv6, with $pods as the pod network.
func inBothFamilies(script string) string {
	return fmt.Sprintf("set -e; ipt=iptables pods=%s multicast=224.0.0.0/4; %s; ipt=ip6tables pods=%s multicast=ff00::/8; %[2]s",
		lab.PodNetwork.IPv4, script, lab.PodNetwork.IPv6)
}

// Rules in the shape of other programs' own.
var (
	// Docker's policy, with the exceptions that Flannel adds to live with it.
	dockerRules = inBothFamilies(`$ipt -P FORWARD DROP
		$ipt -A FORWARD -s $pods -j ACCEPT
		$ipt -A FORWARD -d $pods -j ACCEPT`)

	flannelRules = inBothFamilies(`$ipt -t nat -N FLANNEL-POSTRTG
		$ipt -t nat -A POSTROUTING -j FLANNEL-POSTRTG
		$ipt -t nat -A FLANNEL-POSTRTG -m mark --mark 0x4000/0x4000 -j RETURN
		$ipt -t nat -A FLANNEL-POSTRTG -s $pods -d $pods -j RETURN
		$ipt -t nat -A FLANNEL-POSTRTG -s $pods ! -d $multicast -j MASQUERADE --random-fully
		$ipt -t nat -A FLANNEL-POSTRTG ! -s $pods -d $pods -j MASQUERADE --random-fully`)

	// kindnet masquerades any source, and earlier than others do.
	kindnetRules = fmt.Sprintf(`nft 'table inet kindnet { chain postrouting { type nat hook postrouting priority srcnat - 10
		ct state established,related accept; fib daddr type local accept; oifname "mgmt0" accept
		ip daddr %s accept; ip6 daddr %s accept; masquerade; }; }'`, lab.PodNetwork.IPv4, lab.PodNetwork.IPv6)

	firewalldRules = fmt.Sprintf(`nft 'table inet firewalld { chain filter_FORWARD { type filter hook forward priority filter + 10
		ct state established,related accept; ct state invalid drop
		ip saddr %s accept; ip6 saddr %s accept; reject with icmpx admin-prohibited; }; }'`, lab.PodNetwork.IPv4, lab.PodNetwork.IPv6)
)

func rpFilter(mode int) string {
	return fmt.Sprintf("echo %d | tee /proc/sys/net/ipv4/conf/all/rp_filter /proc/sys/net/ipv4/conf/default/rp_filter", mode)
}

// Each neighbour moves in while Outflow runs, and the earlier ones stay.
func TestNeighboursOnTheHost(t *testing.T) {
	c := newClusterWith(t, lab.Options{Nodes: 2})
	c.spoil()
	check := c.everyWay()
	for _, neighbour := range []struct{ name, script string }{
		{"rp_filter 0", rpFilter(0)},
		{"rp_filter 2", rpFilter(2)},
		{"rp_filter 1", rpFilter(1)},
		{"Flannel's masquerade", "nft delete table inet cni; " + flannelRules},
		{"kindnet's masquerade", kindnetRules},
		{"Docker's FORWARD policy", dockerRules},
		{"firewalld's last rule", firewalldRules},
	} {
		c.run(neighbour.name, func(c *cluster) {
			for _, node := range c.NodeNames() {
				c.on(node, neighbour.script)
			}
			check(c)
		})
	}
}

func TestAddressFamilies(t *testing.T) {
	for _, shape := range []lab.Options{
		{Nodes: 2, Families: []lab.Family{lab.IPv4}, Plugin: lab.PTP},
		{Nodes: 2, Families: []lab.Family{lab.IPv6}},
		{Nodes: 2, Families: []lab.Family{lab.IPv6, lab.IPv4}, Plugin: lab.PTP},
	} {
		t.Run(fmt.Sprint(shape.Families), func(t *testing.T) {
			c := newClusterWith(t, shape)
			c.spoil()
			c.everyWay()(c)
		})
	}
}

// offload moves connections past the firewall after 20 packets, as kindnet does. It is stricter:
// kindnet leaves out links whose state is "unknown", such as Open vSwitch's.
const offload = `links=$(ip -o link show up | awk -F '[:@] ?' '$2 != "lo" {print $2}' | paste -sd,)
	echo 1 >/proc/sys/net/netfilter/nf_conntrack_acct
	nft "table inet fastpath { flowtable fast { hook ingress priority filter + 5; devices = { $links }; }
		chain forward { type filter hook forward priority mangle; ct packets > 20 flow add @fast; }; }"`

func TestFlowOffload(t *testing.T) {
	c := newClusterWith(t, lab.Options{Nodes: 2})
	if c.Datapath != lab.Kernel {
		t.Skip("flowtables are tested on the kernel lane: make test-kernel")
	}
	c.spoil()
	check := c.everyWay()
	c.pod("late/web", "node1")
	for _, node := range c.NodeNames() {
		c.on(node, offload)
	}
	pool, outside := c.ready("shop/pool").ip, c.record("shop/far")
	offloaded := func(conns []*traffic.Conn, ip lab.Addrs) {
		t.Helper()
		for range 30 {
			c.carryOn(conns, ip)
		}
	}

	// Either direction may have the packet that offloads a connection, and each looks up the other's route.
	for _, first := range []string{"original", "reply"} {
		c.on("node1", "nft flush chain inet fastpath forward; nft add rule inet fastpath forward ct direction "+first+" ct packets gt 20 flow add @fast")
		offloaded(c.from("shop/far").by(traffic.TCP, traffic.UDP).connect(), pool)
	}
	outside.sawOnly("shop/far", pool)
	check(c)

	uncovered := c.from("late/web").by(traffic.TCP, traffic.UDP).connect()
	offloaded(uncovered, lab.NodeIP("node1"))
	if entries := c.on("node1", "conntrack -L 2>&1"); !strings.Contains(entries, "OFFLOAD") {
		t.Fatalf("no connection is offloaded:\n%s", entries)
	}
	streams := c.from("late/web").streams(pace)
	late := c.readyPolicy("late/web", viaMain, allPods)
	c.moveTo(streams, late.ip)
	c.eventually(func(ctx context.Context) error {
		for _, conn := range uncovered {
			ctx, cancel := context.WithTimeout(ctx, lab.Scale(silenceTimeout))
			seen, err := conn.Ask(ctx)
			cancel()
			if err == nil && seen.Addr() != late.ip.In(lab.FamilyOf(seen.Addr())) {
				return fmt.Errorf("an offloaded connection from before the policy goes on as %s", seen)
			}
		}
		return nil
	})
}
