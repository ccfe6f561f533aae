package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

var (
	chaosFaults = flag.Int("chaos.faults", 16, "number of faults and edits that TestChaos makes")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "seed of TestChaos")
)

// chaos is a cluster with a Drop policy of every sort, and pods that use them on every node.
type chaos struct {
	*cluster
	*rand.Rand
	// allowed has, for each covered pod, the only sources that the outside may see.
	allowed map[string][]lab.Addrs
	// pools has the policies whose addresses are announced on the nodes' network.
	pools   map[string]lab.Addrs
	outside recording
	rules   map[string]string
}

// Faults come up to ten at a time under steady traffic, and are then undone. No packet may leak
// at any moment. After each step, every address must have one holder, every pod must get out, and
// every node must be as a fresh start would make it.
func TestChaos(t *testing.T) {
	shape := withNeighbours
	shape.AgentArgs = []string{fmt.Sprint("--bfd-interval=", lab.Scale(settings.Default().BFDInterval))}
	c := newChaos(newClusterWith(t, shape))
	tally := map[string]int{}
	for made := 0; made < *chaosFaults; {
		began, stop := time.Now(), c.steadyTraffic()
		var faults []fault
		for range min(1+c.IntN(10), *chaosFaults-made) {
			if f := c.pickFault(); !slices.ContainsFunc(faults, f.clashes) {
				faults = append(faults, f)
			}
		}
		// What needs the API server or a running node goes before what stops them.
		slices.SortStableFunc(faults, func(a, b fault) int { return int(a.stage) - int(b.stage) })
		var names []string
		for _, f := range faults {
			names = append(names, strings.TrimSpace(f.kind+" "+f.on))
			tally[f.kind]++
		}
		made += len(faults)
		t.Logf("seed %d, to fault %d: %s", *chaosSeed, made, strings.Join(names, "; "))
		for _, f := range faults {
			f.do()
		}
		c.endure()
		for _, f := range slices.Backward(faults) {
			if f.undo != nil {
				f.undo()
			}
		}
		c.recovers()
		stop()
		for pod, allowed := range c.allowed {
			c.outside.sawOnly(pod, allowed...)
		}
		if t.Logf("recovered after %s", time.Since(began).Round(time.Millisecond)); t.Failed() {
			return
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%4d %s", tally[kind], kind)
	}
}

// legs are the gateway pods, by their nodes, with the numbers of their addresses.
var legs = map[string]int{"node2": 70, "node3": 71}

func newChaos(cl *cluster) *chaos {
	c := &chaos{cluster: cl, Rand: rand.New(rand.NewPCG(*chaosSeed, 0)), allowed: map[string][]lab.Addrs{}, pools: map[string]lab.Addrs{}, rules: map[string]string{}}
	c.spoil()
	c.mainGateway("node2", "node3")
	c.appliance("box80")
	c.appliance("box81")
	for node, n := range legs {
		c.gatewayPod("egress-infra/"+node, node, n, "app=blue-gateway")
	}
	c.example("gateway-pods.yaml", "external-hops.yaml", "routed-pool.yaml")
	for _, name := range []string{"a", "b"} {
		c.pools["shop/"+name] = c.readyPolicy("shop/"+name, viaMain, app(name)).ip
	}
	c.readyPolicy("shop/node", viaMain, app("node"), "egressIP: {useNodeIP: true}")
	a, b := c.pools["shop/a"], c.pools["shop/b"]
	cover := func(pod, node, label string, allowed ...lab.Addrs) {
		c.pod(pod, node, "app="+label)
		c.allowed[pod] = allowed
	}
	cover("shop/a1", "node1", "a", a)
	cover("shop/a2", "node2", "a", a)
	cover("shop/b3", "node3", "b", b)
	cover("shop/roaming", "node1", "a", a, b)
	cover("shop/node", "node1", "node", lab.NodeIP("node2"), lab.NodeIP("node3"))
	cover("blue/web", "node1", "web", addrsIn(onLAN(70)), addrsIn(onLAN(71)))
	cover("audited/web", "node1", "web", addrsIn(onLAN(80)), addrsIn(onLAN(81)))
	cover("billing/web", "node1", "web", c.ready("billing/everything").ip)
	c.pod("blog/bystander", "node1")
	c.ready("blue/everything")
	c.ready("audited/everything")
	c.outside = c.record(slices.Collect(maps.Keys(c.allowed))...)
	c.eventually(c.flows)
	for _, node := range c.NodeNames() {
		c.rules[node] = c.on(node, listRouting)
	}
	return c
}

const listRouting = "for f in -4 -6; do ip $f rule; ip $f route show table all | grep -E 'table (77[0-9]|[89][0-9][0-9])'; done | sort"

// steadyTraffic has every covered pod keep a UDP flow going and open new connections, until stop.
func (c *chaos) steadyTraffic() (stop func()) {
	ctx, cancel := context.WithTimeout(c.t.Context(), lab.Scale(10*patience))
	var senders sync.WaitGroup
	for pod := range c.allowed {
		for _, probe := range c.from(pod).probes() {
			if probe.Protocol == traffic.UDP {
				probe.SourcePort = 4000 // One flow, which outlives the pod's sandbox.
			}
			senders.Go(func() {
				gap := lab.Scale(map[traffic.Protocol]time.Duration{traffic.UDP: 20, traffic.TCP: 100, traffic.ICMP: 100}[probe.Protocol] * time.Millisecond)
				for ctx.Err() == nil {
					try, cancel := context.WithTimeout(ctx, gap)
					_, _ = probe.Source(try) // Only the recorder judges.
					<-try.Done()
					cancel()
				}
			})
		}
	}
	stop = func() {
		cancel()
		senders.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

// endure lets faults last for a random number of probes: from none to well past BFD's time-out.
func (c *chaos) endure() {
	for range []int{0, 1, 2, 5, 8}[c.IntN(5)] {
		_ = c.from(lab.Outside).to(lab.MustAddrs("192.0.2.253", "")).in(lab.IPv4).by(traffic.UDP).check(c.t.Context(), 100*time.Millisecond, lab.Addrs{})
	}
}

func (c *chaos) recovers() {
	c.t.Helper()
	slow := time.Now().Add(lab.Scale(7 * time.Second))
	c.must(lab.Wait(c.t.Context(), 2*patience, func(ctx context.Context) error {
		for _, check := range []func(context.Context) error{c.agrees, c.flows, c.fresh} {
			if err := check(ctx); err != nil {
				if time.Now().After(slow) {
					slow = slow.Add(lab.Scale(4 * time.Second))
					c.t.Logf("still waiting: %v", err)
					c.emptyUserspaceCaches()
				}
				return err
			}
		}
		return nil
	}))
}

// emptyUserspaceCaches works around the userspace datapath of Open vSwitch 3.1.0. Where cached flows
// overlap it can update the wrong one, and traffic then keeps the stale one alive for good.
func (c *chaos) emptyUserspaceCaches() {
	if c.Datapath == lab.Userspace {
		for _, node := range c.NodeNames() {
			c.try(node, "ovs-appctl revalidator/purge")
		}
	}
}

// agrees succeeds if every address has a standby and one holder, which its status names and the router knows.
func (c *chaos) agrees(ctx context.Context) error {
	for _, address := range c.addresses() {
		// The record of a policy that went while no controller ran is kept, in case of a restore.
		if address.Spec.Type != v1beta1.NextHopsAddress && address.Spec.Owners[0].Name != "passing" && len(address.Spec.Nodes) != 2 {
			return fmt.Errorf("%s has the nodes %v", address.Name, address.Spec.Nodes)
		}
	}
	for name, ip := range c.pools {
		policy, status := policyObject(name)
		if err := c.Client.Get(ctx, keyOf(name), policy); err != nil || addrsOf(status.EIP) != ip {
			return errors.Join(err, fmt.Errorf("%s had %v and has %v", name, ip, status.EIP))
		}
		if err := c.isHeldBy(ctx, ip, status.Node); err != nil {
			return err
		}
	}
	return nil
}

// flows succeeds if every pod gets out.
func (c *chaos) flows(ctx context.Context) error {
	const timeout = 500 * time.Millisecond
	var probes errgroup.Group
	ctx, cancel := context.WithTimeout(ctx, lab.Scale(timeout))
	defer cancel()
	probes.Go(func() error { return c.from("blog/bystander").check(ctx, timeout, lab.NodeIP("node1")) })
	for pod := range c.allowed {
		for _, probe := range c.from(pod).probes() {
			probes.Go(func() error {
				if _, err := probe.Source(ctx); err != nil {
					return fmt.Errorf("%s, %v: %w", pod, probe, err)
				}
				return nil
			})
		}
	}
	return probes.Wait()
}

func (c *chaos) fresh(ctx context.Context) error {
	for _, node := range c.NodeNames() {
		if err := c.isFresh(ctx, node); err != nil {
			return err
		}
		if rules, err := c.Run(ctx, node, "sh", "-c", listRouting); err != nil || strings.TrimSpace(rules) != c.rules[node] {
			return errors.Join(err, fmt.Errorf("%s had the rules and routes\n%s\nand has\n%s", node, c.rules[node], rules))
		}
	}
	return nil
}
