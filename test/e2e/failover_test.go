package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// served is a Drop policy for a pod on node1, whose address node2 and node3 serve.
type served struct {
	*cluster
	grant
	standby string
	web     path
}

func newServed(c *cluster, fields ...string) served {
	c.t.Helper()
	c.mainGateway("node2", "node3")
	got := c.readyPolicy("shop/web", append(fields, viaMain, allPods)...)
	c.pod("shop/web", "node1")
	s := served{c, got, otherOf(got.holder, "node2", "node3"), c.from("shop/web")}
	s.standsBy(s.standby)
	if !slices.Contains(fields, orNodeSNAT) {
		outside := c.record("shop/web")
		c.t.Cleanup(func() { outside.sawOnly("shop/web", got.ip) })
	}
	return s
}

func (c *cluster) tunnel(ctx context.Context, node string) (v1beta1.TunnelStatus, error) {
	var tunnel v1beta1.EgressTunnel
	err := c.Client.Get(ctx, keyOf(node), &tunnel)
	return tunnel.Status, err
}

// standsBy waits until a node could take every address over.
func (c *cluster) standsBy(node string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		for _, address := range c.addresses() {
			if !slices.Contains(address.Spec.Nodes, node) {
				return fmt.Errorf("%s has the nodes %v", address.Name, address.Spec.Nodes)
			}
			if _, err := c.Run(ctx, node, "sh", "-c", "ovs-ofctl dump-flows br-outflow | grep -qF "+address.Spec.IPv4); err != nil {
				return fmt.Errorf("%s has no flows for %s", node, address.Spec.IPv4)
			}
		}
		for _, other := range c.NodeNames() {
			if status, err := c.tunnel(ctx, other); err != nil || other != node && !slices.Contains(status.Up, node) {
				return errors.Join(err, fmt.Errorf("%s sees %v up", other, status.Up))
			}
		}
		return nil
	})
}

// heldBy waits until just one node answers for an address, and the router sends to that node.
func (c *cluster) heldBy(ip lab.Addrs, node string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error { return c.isHeldBy(ctx, ip, node) })
}

func (c *cluster) isHeldBy(ctx context.Context, ip lab.Addrs, node string) error {
	for _, addr := range ip.Each(c.Families) {
		if routed, err := c.RoutedTo(ctx, addr); err != nil || routed != node && routed != "" {
			return errors.Join(err, fmt.Errorf("the router sends %s to %q, want %s", addr, routed, node))
		}
		if holders, err := c.Holders(ctx, addr); err != nil || !slices.Equal(holders, []string{node}) {
			return errors.Join(err, fmt.Errorf("%v answer for %s, want %s", holders, addr, node))
		}
	}
	return nil
}

// carryOn checks that connections still work, with the same address.
func (c *cluster) carryOn(conns []*traffic.Conn, ip lab.Addrs) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), lab.Scale(patience))
	defer cancel()
	for _, conn := range conns {
		if seen, err := conn.Ask(ctx); err != nil || seen.Addr() != ip.In(lab.FamilyOf(seen.Addr())) {
			c.t.Fatalf("the connection from %s is seen as %s: %v", conn.LocalAddr(), seen, err)
		}
	}
}

// lostNothing ends streams, and checks that each probe was answered and seen with the address.
func (c *cluster) lostNothing(streams []*traffic.Stream, ip lab.Addrs) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), lab.Scale(answerTimeout))
	defer cancel()
	for _, stream := range streams {
		c.must(stream.Flowing(ctx))
		report := stream.Stop(ctx)
		if report.Lost() > 0 || len(report.Sources) != 1 || !slices.Contains([]netip.Addr{ip.IPv4, ip.IPv6}, report.Sources[0]) {
			c.t.Errorf("%v; want none lost, and all from %v", report, ip)
		}
	}
}

// heardHidden waits until node1 has a BFD session with a node that asks not to be used.
func (c *cluster) heardHidden(node string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		out, err := c.Run(ctx, "node1", "ovs-appctl", "bfd/show", "bfd-"+node)
		if !strings.Contains(out, "Local Session State: up") || !strings.Contains(out, "Forwarding: false") {
			return errors.Join(err, errors.New(out))
		}
		return nil
	})
}

const pace = 5 * time.Millisecond

func TestCoreFailoverKeepsConnectionsAndNeverFallsBack(t *testing.T) {
	s := newServed(newCluster(t))
	conns := s.web.by(traffic.TCP).connect()

	s.stop(s.holder)
	s.carryOn(conns, s.ip)
	s.web.soonSeenAs(s.ip)
	s.readyOn("shop/web", s.standby)

	streams := s.web.streams(pace)
	s.start(s.holder)
	s.standsBy(s.holder)
	s.lostNothing(streams, s.ip)
	s.heldBy(s.ip, s.standby)
	s.carryOn(conns, s.ip)
}

func TestFailoverNeedsNoControlPlane(t *testing.T) {
	s := newServed(newCluster(t))
	conns := s.web.by(traffic.TCP).connect()

	s.stop(lab.Controller, lab.APIServer, s.holder)
	s.carryOn(conns, s.ip)
	s.web.soonSeenAs(s.ip)

	// The old holder boots with its database and its saved lists, in which it still comes first.
	streams := s.web.streams(pace)
	s.start(s.holder)
	s.heardHidden(s.holder)
	s.heldBy(s.ip, s.standby)
	s.lostNothing(streams, s.ip)

	s.stop(s.standby)
	s.web.soonSeenAs(s.ip)
	s.heldBy(s.ip, s.holder)
}

func TestAnEmptyBridgeDrawsNoTraffic(t *testing.T) {
	s := newServed(newCluster(t))
	s.stop(lab.Controller, s.holder)
	s.web.soonSeenAs(s.ip)

	streams := s.web.streams(pace)
	s.stopped = append(s.stopped, s.holder+"/agent")
	s.must(s.BootNode(t.Context(), s.holder, lab.Boot{WithoutAgent: true}))
	s.eventually(func(ctx context.Context) error { // It has tried to reach its peers for some seconds.
		out, err := s.Run(ctx, s.holder, "sh", "-c", "ovs-ofctl dump-ports br-outflow bfd-node1 | grep -o 'tx pkts=[0-9]*'")
		if slices.Contains([]string{"tx pkts=0", "tx pkts=1", "tx pkts=2"}, strings.TrimSpace(out)) {
			return errors.New(out)
		}
		return err
	})
	s.lostNothing(streams, s.ip)
}

func TestPlannedMovesKeepConnections(t *testing.T) {
	s := newServed(newCluster(t))
	s.pod("shop/local", s.holder)
	conns := slices.Concat(s.web.by(traffic.TCP).connect(), s.from("shop/local").by(traffic.TCP).connect())

	s.annotateNode(s.holder, v1beta1.DrainAnnotation+"=true")
	s.readyOn("shop/web", s.standby)
	s.heldBy(s.ip, s.standby)
	s.carryOn(conns, s.ip)

	s.annotateNode(s.holder, v1beta1.DrainAnnotation+"-")
	s.standsBy(s.holder)
	s.labelNode(s.standby, "egress-")
	s.readyOn("shop/web", s.holder)
	s.heldBy(s.ip, s.holder)
	s.carryOn(conns, s.ip)
}

func TestPartialCutsSettleWithOneHolder(t *testing.T) {
	for name, cut := range map[string]func(s served) (part string, moves bool){
		"from the source":     func(s served) (string, bool) { return s.holder + "/node1", true },
		"from the standby":    func(s served) (string, bool) { return s.holder + "/" + s.standby, false },
		"from the API server": func(s served) (string, bool) { return s.holder + "/apiserver", true },
		"from its uplink":     func(s served) (string, bool) { return s.holder + "/eth0", true },
		"from everything":     func(s served) (string, bool) { return s.holder + "/link", true },
		"from its switch":     func(s served) (string, bool) { return s.holder + "/ovs", true },
		"from its agent":      func(s served) (string, bool) { return s.holder + "/agent", true },
	} {
		t.Run(name, func(t *testing.T) {
			s := newServed(newCluster(t))
			part, moves := cut(s)
			s.stop(part)
			holder := s.awaitSettled(moves)
			s.web.soonSeenAs(s.ip)
			if moves {
				s.readyOn("shop/web", holder)
			}

			s.start(part)
			s.standsBy(otherOf(holder, "node2", "node3"))
			s.readyOn("shop/web", holder)
			s.heldBy(s.ip, holder)
			s.web.seenAs(s.ip)
		})
	}
}

// Its switch knows nothing of the move, so its pods still leave there while replies go to the new holder.
func TestPodsOfAGatewayOutliveItsAgent(t *testing.T) {
	s := newServed(newCluster(t))
	s.pod("shop/local", s.holder)
	local := s.from("shop/local")
	conns := local.by(traffic.TCP).connect()

	s.stop(s.holder + "/agent")
	s.awaitSettled(true)
	local.soonSeenAs(s.ip)
	s.carryOn(conns, s.ip)

	s.start(s.holder + "/agent")
	s.standsBy(s.holder)
	local.soonSeenAs(s.ip)
	s.carryOn(conns, s.ip)
}

// awaitSettled waits until the controller has ruled on a fault, and the wire agrees with the status.
func (s served) awaitSettled(moves bool) (holder string) {
	s.t.Helper()
	s.eventually(func(context.Context) error {
		nodes := s.addresses()[0].Spec.Nodes
		if len(nodes) == 0 || moves && nodes[0] == s.holder || !moves && len(nodes) > 1 {
			return fmt.Errorf("the nodes are %v", nodes)
		}
		holder = nodes[0]
		return nil
	})
	s.awaitPolicy("shop/web", func(_ metav1.Condition, status v1beta1.PolicyStatus) bool { return status.Node == holder })
	s.heldBy(s.ip, holder)
	return holder
}

func TestTheFailurePolicyActsInTheDatapath(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2")
	strict, lenient := c.readyPolicy("shop/strict", viaMain, app("strict")), c.readyPolicy("shop/lenient", viaMain, app("lenient"), orNodeSNAT)
	c.pod("shop/strict", "node1", "app=strict")
	c.pod("shop/lenient", "node1", "app=lenient")
	outside := c.record("shop/strict")

	for _, fault := range [][]string{{lab.Controller, "node2"}, {"node1/ovs"}} {
		c.stop(fault...)
		c.from("shop/lenient").soonSeenAs(lab.NodeIP("node1"))
		c.from("shop/strict").dropped()
		if fault[0] == "node1/ovs" {
			c.notReady("shop/strict", v1beta1.ReasonNodeFailed)
		}
		streams := c.from("shop/lenient").streams(pace)

		c.start(fault[len(fault)-1])
		c.from("shop/strict").soonSeenAs(strict.ip)
		c.from("shop/lenient").soonSeenAs(lenient.ip)
		c.moveTo(streams, lenient.ip)
		c.start(lab.Controller)
	}
	outside.sawOnly("shop/strict", strict.ip)
}

// moveTo waits until open UDP flows are seen with an address.
func (c *cluster) moveTo(streams []*traffic.Stream, ip lab.Addrs) {
	c.t.Helper()
	c.eventually(func(context.Context) error {
		for _, stream := range streams {
			if seen := stream.Report().Sources; !slices.Contains(seen, ip.IPv4) && !slices.Contains(seen, ip.IPv6) {
				return fmt.Errorf("a flow has been seen as %v, want %v", seen, ip)
			}
		}
		return nil
	})
}
