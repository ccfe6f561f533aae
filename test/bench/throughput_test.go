package bench

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// rate is a number of bits, round trips or connections in a second.
type rate float64

func (r rate) String() string {
	if r >= 1e6 {
		return digits(float64(r)/1e6) + " M/s"
	}
	return digits(float64(r)) + "/s"
}

var (
	sink = netip.AddrPortFrom(lab.Servers[0].IPv4, 9000)
	echo = netip.AddrPortFrom(lab.Servers[0].IPv4, 9001)
)

const (
	rounds = 31
	spell  = 250 * time.Millisecond
)

// BenchmarkThroughput is for the kernel datapath. Node1 and node2 run Outflow, and node3 and node4
// the baseline. The control plane is stopped, so that it takes no CPU time from either.
func BenchmarkThroughput(b *testing.B) {
	datapath := lab.Datapath(os.Getenv("OUTFLOW_BENCH_DATAPATH"))
	if datapath == "" {
		b.Skip("`make bench` runs it in QEMU")
	}
	c := newCluster(b, lab.Options{Nodes: 4, Datapath: datapath, Families: []lab.Family{lab.IPv4}, WithoutOutflow: true})
	for _, node := range []string{"node3", "node4"} {
		c.must(errors.Join(c.Client.Delete(c.ctx(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}), c.Stop(node+"/ovs")))
	}
	programs := []string{lab.Controller, "node1/agent", "node2/agent"}
	c.inParallel(len(programs), len(programs), func(i int) error { return c.Start(c.ctx(), programs[i]) })
	c.openGateway(gatewayWith("main", v1beta1.PoolRanges{IPv4: []string{"192.0.2.128"}}), "node2")
	policy := policyFor("default", "covered")
	c.create(policy)
	covered, bystander := c.pod("default", "covered", "node1", app("covered")), c.pod("default", "bystander", "node1", nil)
	tunnelled, plain := c.pod("default", "tunnelled", "node3", nil), c.pod("default", "plain", "node4", nil)
	c.ready(policy)
	c.buildVXLAN(tunnelled)
	for pod, want := range map[*lab.Pod]string{covered: "192.0.2.128", bystander: "192.0.2.1", tunnelled: "192.0.2.129", plain: "192.0.2.4"} {
		if got := c.seenAs(pod); got.String() != want {
			b.Fatalf("%s leaves as %v, not as %s", pod.Name, got, want)
		}
	}
	c.must(errors.Join(c.Stop(lab.Controller), c.Stop(lab.APIServer)))
	c.serve(sink, func(conn net.Conn) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 256<<10))
	})
	c.serve(echo, func(conn net.Conn) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 16))
	})

	table(fmt.Sprintf("Packets, on the datapath `%s`", datapath))
	const vxlan = "VXLAN + SNAT"
	c.race("TCP bits through a gateway", bulk, covered, vxlan, tunnelled, 0.95)
	c.race("Round trips through a gateway", roundTrips, covered, vxlan, tunnelled, 0.95)
	c.race("TCP bits of a pod with no policy", bulk, bystander, "no Outflow", plain, 0.98)
	c.race("New connections through a gateway", connections, covered, vxlan, tunnelled, 0.95)
	few, many := c.megaflows(covered, 10), c.megaflows(covered, 1000)
	row{"Datapath flows on both nodes after 1,000 connections", many, fmt.Sprint("after 10: ", few), atMost(many, few)}.print()
}

// buildVXLAN takes a pod of node3 out through node4, as gateways that are made of netfilter rules do.
func (c cluster) buildVXLAN(pod *lab.Pod) {
	for node, far := range map[string]string{"node3": "node4", "node4": "node3"} {
		c.must(lab.IP(node,
			fmt.Sprintf("link add vx0 up type vxlan id 100 dstport 4789 local %v remote %v dev eth0 nolearning", lab.NodeIP(node).IPv4, lab.NodeIP(far).IPv4),
			fmt.Sprintf("address add 198.19.1.%s/24 dev vx0", strings.TrimPrefix(node, "node"))))
	}
	c.must(errors.Join(
		lab.IP("node3", "rule add fwmark 0x26 table 26", "route add default via 198.19.1.4 table 26"),
		lab.NFT("node3", fmt.Sprintf(`table ip egress {
			set pods { type ipv4_addr; elements = { %v }; }
			chain steer { type filter hook prerouting priority mangle; ip saddr @pods ip daddr != %v meta mark set 0x26; }
			chain keep_source { type nat hook postrouting priority 80; meta mark 0x26 snat to ip saddr; }
			chain unmark { type filter hook postrouting priority 200; meta mark 0x26 meta mark set 0; }
		}`, pod.IP.IPv4, lab.PodNetwork.IPv4)),
		lab.IP("node4", "address add 192.0.2.129/32 dev eth0", fmt.Sprintf("route add %v via 198.19.1.3", pod.IP.IPv4)),
		lab.NFT("node4", fmt.Sprintf(`table ip egress {
			set pods { type ipv4_addr; elements = { %v }; }
			chain translate { type nat hook postrouting priority 80; ip saddr @pods snat to 192.0.2.129; }
		}`, pod.IP.IPv4))))
}

func (c cluster) serve(at netip.AddrPort, handle func(net.Conn)) {
	listener := inside(c, lab.Outside, func() (net.Listener, error) { return net.Listen("tcp", at.String()) })
	c.b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// race runs a load from two pods in turn, in random order. The ratio is the median over the rounds
// of each round's own, so that slow changes in the machine's speed cancel out.
func (c cluster) race(measure string, run func() (rate, error), ours *lab.Pod, baseline string, theirs *lab.Pod, limit ratio) {
	pods, rates := [2]*lab.Pod{ours, theirs}, [2]samples[rate]{}
	ratios := sample(rounds, func(round int) ratio {
		for _, i := range rand.Perm(2) {
			rates[i] = append(rates[i], inside(c, pods[i].Name, run))
		}
		return over(rates[0][round], rates[1][round])
	})
	row{measure, rates[0].median(), fmt.Sprintf("%s: %v (%v, quartiles %v and %v)", baseline, rates[1].median(),
		ratios.median(), ratios.quantile(0.25), ratios.quantile(0.75)), atLeast(ratios.median(), limit)}.print()
}

// repeat returns how often a second step can be done.
func repeat(step func() error) (rate, error) {
	start, done := time.Now(), 0
	for ; time.Since(start) < spell; done++ {
		if err := step(); err != nil {
			return 0, err
		}
	}
	return rate(done) / rate(since(start)), nil
}

func dial(to netip.AddrPort) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{Timeout: patience, KeepAlive: -1}).Dial("tcp4", to.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), conn.SetDeadline(time.Now().Add(patience))
}

// bulk counts until the server has read everything, and hung up.
func bulk() (rate, error) {
	conn, err := dial(sink)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	chunk, sent, start := make([]byte, 128<<10), 0, time.Now()
	_, err = repeat(func() error {
		n, err := conn.Write(chunk)
		sent += n
		return err
	})
	if err := errors.Join(err, conn.CloseWrite()); err != nil {
		return 0, err
	}
	_, err = io.ReadAll(conn)
	return rate(8*sent) / rate(since(start)), err
}

func exchange(conn net.Conn) error {
	var one [1]byte
	if _, err := conn.Write(one[:]); err != nil {
		return err
	}
	_, err := conn.Read(one[:])
	return err
}

func roundTrips() (rate, error) {
	conn, err := dial(echo)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return repeat(func() error { return exchange(conn) })
}

func connect() error {
	conn, err := dial(echo)
	if err != nil {
		return err
	}
	return errors.Join(exchange(conn), conn.Close())
}

func connections() (rate, error) { return repeat(connect) }

// megaflows counts the datapath flows other than those of BFD, after some connections through empty caches.
func (c cluster) megaflows(pod *lab.Pod, connections int) (total count) {
	nodes := []string{"node1", "node2"}
	for _, node := range nodes {
		c.on(node, "ovs-appctl revalidator/purge")
	}
	c.must(pod.Netns().Do(func() (err error) {
		for i := 0; i < connections && err == nil; i++ {
			err = connect()
		}
		return err
	}))
	for _, node := range nodes {
		for flow := range strings.Lines(c.on(node, "ovs-appctl dpctl/dump-flows")) {
			if !strings.Contains(flow, "bfd") {
				total++
			}
		}
	}
	return total
}
