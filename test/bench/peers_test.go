package bench

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/bridge"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/ovstest"
)

// The crowd is many nodes with no agent. One real switch, with an address for each, runs their BFD.
const (
	crowdHost = "node4"
	crowdSize = 248 // With node1 and the other gateway, a gateway has 250 peers.
)

var crowdNetwork = netip.MustParsePrefix("198.19.16.0/24")

func BenchmarkPeers(b *testing.B) {
	c := newCluster(b, lab.Options{Nodes: 4, Families: []lab.Family{lab.IPv4}, WithoutOutflow: true})
	c.must(c.Client.Delete(c.ctx(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: crowdHost}}))
	for _, program := range []string{lab.Controller, "node1/agent", "node2/agent", "node3/agent"} {
		c.must(c.Start(c.ctx(), program))
	}
	w := newWeb(c)
	table("A gateway with 250 peers")
	w.printLoad("2 peers")

	c.buildCrowd()
	agent, vswitchd := c.meter("node2/agent"), c.meter("node2/ovs-vswitchd")
	row{measure: "248 nodes join → all sessions up", result: timed(func() {
		c.inParallel(crowdSize, 8, func(i int) error {
			return c.Client.Create(c.ctx(), readyNode(fmt.Sprint("crowd-", i), nth(crowdNetwork, i+1), nil))
		})
		c.awaitCrowd()
	})}.print()
	row{"Agent CPU for that", agent(), fmt.Sprint("ovs-vswitchd: ", vswitchd()), ""}.print()
	w.printLoad("250 peers at 1 s")
	c.paceCrowd(settings.Default().BFDInterval)
	w.printLoad("250 peers at 100 ms")
	w.printSilences("Power loss of the holder, 250 peers at 100 ms", w.outages(3, func(holder string) { w.stop(holder) }, func(holder string) {
		c.must(c.BootNode(c.ctx(), holder, lab.Boot{WithoutAgent: true}))
		c.routeCrowd(holder)
		w.start(holder + "/agent")
		c.awaitCrowd()
	}), 0, 350*ms)
}

func (w web) printLoad(peers string) {
	const window = 4 * time.Second
	w.holder()
	agent, vswitchd := w.meter("node2/agent"), w.meter("node2/ovs-vswitchd")
	w.hold(window)
	share := func(used seconds) load { return load(float64(used) / window.Seconds()) }
	row{measure: "ovs-vswitchd, " + peers, result: share(vswitchd())}.print()
	row{measure: "Agent, " + peers, result: share(agent())}.print()
}

func (c cluster) routeCrowd(node string) {
	c.must(lab.IP(node, fmt.Sprintf("route add %v via %v", crowdNetwork, lab.NodeIP(crowdHost).IPv4)))
}

// eachSession calls write for the crowd's session with each gateway, and runs the ovs-vsctl commands that it returns.
func (c cluster) eachSession(write func(port string, local, remote netip.Addr) string) {
	args := []string{"ovs-vsctl"}
	for i := range crowdSize {
		for _, gateway := range gateways {
			args = append(append(args, "--"), strings.Fields(write(fmt.Sprint(gateway, "-", i), nth(crowdNetwork, i+1), lab.NodeIP(gateway).IPv4))...)
		}
	}
	_, err := c.Run(c.ctx(), crowdHost, args...)
	c.must(err)
}

func (c cluster) buildCrowd() {
	var addresses []string
	for i := range crowdSize {
		addresses = append(addresses, fmt.Sprintf("address add %v dev %s", nth(crowdNetwork, i+1), c.Uplink()))
	}
	c.must(lab.IP(crowdHost, addresses...))
	for _, gateway := range gateways {
		c.routeCrowd(gateway)
	}
	c.on(crowdHost, fmt.Sprintf("ovs-vsctl add-br crowd -- set bridge crowd fail_mode=secure datapath_type=%s", c.Datapath))
	c.eachSession(func(port string, local, remote netip.Addr) string {
		return fmt.Sprintf("add-port crowd %s -- set interface %[1]s type=geneve options:local_ip=%v options:remote_ip=%v options:dst_port=%d "+
			"bfd:enable=true bfd:min_tx=1000 bfd:min_rx=1000", port, local, remote, settings.Default().TunnelPort)
	})
}

// paceCrowd does what an agent does when one of its pods comes to depend on the gateways.
func (c cluster) paceCrowd(interval time.Duration) {
	c.eachSession(func(port string, _, _ netip.Addr) string {
		return fmt.Sprintf("set interface %s bfd:min_tx=%d bfd:min_rx=%[2]d", port, interval.Milliseconds())
	})
	c.awaitCrowd()
}

func (c cluster) awaitCrowd() {
	c.eventually(func(context.Context) error {
		if up := strings.Count(c.on(crowdHost, "ovs-appctl bfd/show"), "Forwarding: true"); up < crowdSize*len(gateways) {
			c.hold(100 * time.Millisecond)
			return fmt.Errorf("%d of the crowd's sessions are up", up)
		}
		return nil
	})
}

// resizeBridge times the ports of a gateway with many peers, none of which answers.
func resizeBridge(b *testing.B, peers int) {
	ovs := ovstest.Start(b)
	defer ovs.Stop()
	config, planner := settings.Default(), newNode().Planner
	db, err := bridge.Dial(b.Context(), ovs.DatabaseSocket(), config.Bridge, func() {})
	must(b, err)
	defer db.Close()
	join := func(from, to int) seconds {
		for n := from; n <= to; n++ {
			planner.Set(&plan.TunnelObject{Name: lab.NodeName(n), Gateway: n == 1,
				Spec: v1beta1.TunnelSpec{ID: uint16(n), Endpoint: nth(pool, n).String()}})
		}
		return timed(func() {
			planner.Update(time.Now())
			_, err := db.Apply(b.Context(), host.Bridge(config, planner, host.Switch{Datapath: "netdev", MTU: 1450}))
			must(b, err)
		})
	}
	row{measure: fmt.Sprintf("A gateway's ports for %d peers", peers), result: join(1, 1+peers)}.print()
	row{measure: "The ports for one more", result: sample(3, func(i int) seconds { return join(peers+2+i, peers+2+i) })}.print()
}
