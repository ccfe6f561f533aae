package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/test/lab"
)

// datapath lists a node's state, once its sessions with an earlier test's gateways have ended.
func (c *cluster) datapath(node string) []string {
	c.t.Helper()
	gateways := strings.Fields(c.kubectl("get", "nodes", "-l", "egress=true", "-o", "jsonpath={.items[*].metadata.name}"))
	c.eventually(func(ctx context.Context) error {
		ports, err := c.Run(ctx, node, "ovs-vsctl", "list-ports", "br-outflow")
		for port := range strings.FieldsSeq(ports) {
			if peer, ok := strings.CutPrefix(port, "bfd-"); ok && !slices.Contains(gateways, peer) && !slices.Contains(gateways, node) {
				return fmt.Errorf("%s still has a session with %s", node, peer)
			}
		}
		return err
	})
	state, err := c.DatapathOf(c.t.Context(), node)
	c.must(err)
	return state
}

// returnsTo waits until a node's datapath is as it was.
func (c *cluster) returnsTo(node string, want []string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		got, err := c.DatapathOf(ctx, node)
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			return fmt.Errorf("%s differs (-before +now):\n%s", node, diff)
		}
		return err
	})
}

// youngest returns the age of a node's newest flow or group.
func (c *cluster) youngest(node string) time.Duration {
	c.t.Helper()
	least := time.Hour
	dump := c.on(node, "ovs-ofctl -O OpenFlow15 dump-flows br-outflow; ovs-ofctl -O OpenFlow15 dump-group-stats br-outflow")
	for _, match := range regexp.MustCompile(`duration=([\d.]+s)`).FindAllStringSubmatch(dump, -1) {
		age, err := time.ParseDuration(match[1])
		c.must(err)
		least = min(least, age)
	}
	return least
}

func TestRestartsLoseNoPacketAndRewriteNoFlow(t *testing.T) {
	s := newServed(newCluster(t), "bandwidth: {rate: 1G}")
	s.pod("shop/local", s.holder)
	streams, began := append(s.web.streams(pace), s.from("shop/local").streams(pace)...), time.Now()
	for _, part := range []string{"node1/agent", s.holder + "/agent", s.standby + "/agent", lab.Controller} {
		s.stop(part)
		s.start(part)
	}
	s.readyOn("shop/web", s.holder)
	s.lostNothing(streams, s.ip)
	for _, node := range s.NodeNames() {
		if since := time.Since(began); s.youngest(node) < since {
			t.Errorf("%s has written a flow or group since the restarts began", node)
		}
	}
}

// repairs returns how many repairs a node's agent has counted.
func (c *cluster) repairs(node string) (total float64) {
	c.t.Helper()
	for line := range strings.Lines(c.on(node, "curl -fsS http://"+lab.AgentHealthAddress+"/metrics")) {
		if strings.HasPrefix(line, "outflow_repairs_total") {
			count, err := strconv.ParseFloat(strings.Fields(line)[1], 64)
			c.must(err)
			total += count
		}
	}
	return total
}

func TestDamageIsRepairedAndCounted(t *testing.T) {
	s := newServed(newCluster(t), "bandwidth: {rate: 1G}")
	s.pod("shop/local", s.holder)
	s.web.streams(pace)
	for _, node := range []string{"node1", s.holder} {
		before := s.datapath(node)
		for _, damage := range lab.Damages {
			if damage.Leaks && node == "node1" {
				continue // See TestADeletedTableIsPutBack.
			}
			s.run(node+" "+damage.Name, func(c *cluster) {
				if t.Failed() {
					c.t.Skip("earlier damage is still there")
				}
				counted := c.repairs(node)
				c.on(node, damage.Command)
				c.eventually(func(context.Context) error {
					if c.repairs(node) == counted {
						return errors.New("no repair has been counted")
					}
					return nil
				})
				if node == "node1" { // On a gateway, some damage makes the address move.
					c.returnsTo(node, before)
				}
				c.from("shop/web").soonSeenAs(s.ip)
				c.from("shop/local").soonSeenAs(s.ip)
			})
		}
	}
}

func TestADeletedTableIsPutBackAndWhatSlippedThroughIsCut(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2")
	got := c.readyPolicy("shop/web", viaMain, allPods)
	c.pod("shop/web", "node1")
	before := c.datapath("node1")
	c.stop("node1/agent")
	c.on("node1", "nft delete table inet outflow")
	streams := c.from("shop/web").streams(pace)
	c.start("node1/agent")
	outside := c.record("shop/web")
	c.moveTo(streams, got.ip)
	c.returnsTo("node1", before)
	outside.sawOnly("shop/web", got.ip)
}

func TestNothingLeaksThroughDamageWithoutAnAgent(t *testing.T) {
	s := newServed(newCluster(t))
	s.web.streams(time.Millisecond)
	s.stop("node1/agent")
	for _, damage := range lab.Damages {
		if !damage.Leaks {
			_, _ = s.Run(t.Context(), "node1", "sh", "-c", damage.Command) // An earlier one may have taken what it damages.
		}
	}
	s.web.dropped()
	s.on("node1", "ip route flush table 770") // With no trace of ours left, the table would count as another program's.
	s.start("node1/agent")
	s.web.soonSeenAs(s.ip)
}

func TestNothingIsLeftOfWhatWentWhileTheAgentWasAway(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2")
	c.readyPolicy("shop/stays", viaMain, app("stays"))
	c.pod("shop/stays", "node1", "app=stays")
	c.standsBy("node2")
	before := map[string][]string{"node1": c.datapath("node1"), "node2": c.datapath("node2")}

	c.readyPolicy("shop/goes", viaMain, app("goes"), subnets("destSubnet", lab.Servers[0], lab.Servers[2]), "bandwidth: {rate: 1G}")
	gone := c.pod("shop/goes", "node1", "app=goes")
	c.from(gone.Name).connect()
	c.stop("node1/agent", "node2/agent")
	c.deletePolicy("shop/goes")
	c.must(c.DeletePod(t.Context(), gone.Name))
	c.start("node1/agent", "node2/agent")
	for node, state := range before {
		c.returnsTo(node, state)
	}
	c.tracked("node2", gone.IP, false)
}

func TestAnAPIOutageEndsNoProcessAndMovesNoAddress(t *testing.T) {
	s := newServed(newCluster(t))
	pids := func() (all []int) {
		for _, part := range []string{lab.Controller, "node1/agent", s.standby + "/agent"} {
			pid, err := s.PID(part)
			s.must(err)
			all = append(all, pid)
		}
		return all
	}
	before, streams := pids(), s.web.streams(pace)
	s.stop(lab.APIServer)
	// An agent that starts now has only its saved state, and must go on answering for the address.
	s.stop(s.holder + "/agent")
	s.start(s.holder + "/agent")
	s.heldBy(s.ip, s.holder)
	leasesOver := time.Now().Add(11 * time.Second)
	s.eventually(func(ctx context.Context) error {
		if err := streams[0].Flowing(ctx); err != nil || time.Now().After(leasesOver) {
			return err
		}
		return errors.New("the leases still run")
	})

	s.start(lab.APIServer)
	s.readyPolicy("shop/other", viaMain, app("other"))
	s.readyOn("shop/web", s.holder)
	s.lostNothing(streams, s.ip)
	if after := pids(); !cmp.Equal(before, after) {
		t.Errorf("the processes were %v and are %v", before, after)
	}
}
