package bench

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/net/ipv4"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/netns"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// prober sends UDP probes from a pod, until the server has seen each of some sources translated.
type prober struct {
	cluster
	pod *lab.Pod
	// sources are the pod's own address, or those of pods that it stands in for.
	sources []netip.Addr
	wanted  netip.Prefix
	// perTick is the most probes in a millisecond.
	perTick int
}

func (c cluster) proberOf(pod *lab.Pod, wanted netip.Prefix) prober {
	return prober{c, pod, []netip.Addr{pod.IP.IPv4}, wanted, 1}
}

// untilSeen returns the time from start to the answer that completed the set. It goes round the
// sources that are still missing, on new ports each time, as applications that retry would.
func (p prober) untilSeen(start time.Time) seconds {
	p.b.Helper()
	ctx, cancel := context.WithTimeout(p.ctx(), lab.Scale(patience))
	defer cancel()
	seen := tally{at: make([]time.Time, len(p.sources)), missing: len(p.sources), complete: cancel}
	p.must(p.pod.Netns().Do(func() error { return p.send(ctx, &seen) }))
	seen.Lock()
	defer seen.Unlock()
	if seen.missing > 0 {
		p.b.Fatalf("%d of %d sources were never seen in %v", seen.missing, len(p.sources), p.wanted)
	}
	return seconds(seen.last.Sub(start).Seconds())
}

// tally has the time of each source's first good answer.
type tally struct {
	sync.Mutex
	at       []time.Time
	last     time.Time
	missing  int
	complete func()
}

func (t *tally) has(i int) bool {
	t.Lock()
	defer t.Unlock()
	return !t.at[i].IsZero()
}

func (t *tally) note(i int) {
	t.Lock()
	defer t.Unlock()
	if t.at[i].IsZero() {
		t.last = time.Now()
		t.at[i] = t.last
		if t.missing--; t.missing == 0 {
			t.complete()
		}
	}
}

func (p prober) send(ctx context.Context, seen *tally) error {
	server := netip.AddrPortFrom(lab.Servers[0].IPv4, traffic.Port)
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	for ctx.Err() == nil {
		conn, err := net.ListenUDP("udp4", nil)
		if err != nil {
			return err
		}
		go p.receive(conn, seen)
		sent := 0
		for i, source := range p.sources {
			if seen.has(i) {
				continue
			}
			from := ipv4.ControlMessage{Src: source.AsSlice()}
			_, _, _ = conn.WriteMsgUDPAddrPort(fmt.Append(nil, i), from.Marshal(), server) // It is sent again.
			if sent++; sent%p.perTick == 0 {
				<-ticker.C
			}
		}
		if sent%p.perTick != 0 {
			<-ticker.C
		}
		time.AfterFunc(250*time.Millisecond, func() { _ = conn.Close() })
	}
	return nil
}

func (p prober) receive(conn *net.UDPConn, seen *tally) {
	for buffer := make([]byte, 128); ; {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		first, echo, _ := strings.Cut(string(buffer[:n]), "\n")
		source, _ := netip.ParseAddrPort(first)
		if i, err := strconv.Atoi(echo); err == nil && p.wanted.Contains(source.Addr()) {
			seen.note(i)
		}
	}
}

// standIn returns a prober on node1 that sends for one pod of each of the workload's policies.
func (c cluster) standIn(policies int) prober {
	p := prober{cluster: c, pod: c.pod("default", "stand-in", "node1", nil), wanted: pool, perTick: 10}
	for n := range policies {
		p.sources = append(p.sources, podAddress(n*podsPerPolicy))
	}
	c.must(lab.IP(p.pod.Name, fmt.Sprintf("route add local %v dev lo", podNetwork)))
	c.must(lab.IP("node1", fmt.Sprintf("route add %v via %v", podNetwork, p.pod.IP.IPv4)))
	return p
}

// routePool puts the pool on the router's link. The kernel keeps 1,024 neighbours for the whole
// machine, beside those marked as learnt elsewhere. So the entries are made with that mark, and
// empty: ARP fills and updates them as any others.
func (c cluster) routePool(addresses int) {
	commands := []string{fmt.Sprintf("route add %v dev eth0", pool)}
	for n := range addresses {
		commands = append(commands, fmt.Sprintf("neighbour add %v dev eth0 nud none extern_learn", nth(pool, n)))
	}
	c.must(lab.IP(lab.Outside, commands...))
}

// watchRouter returns a function that waits until the router has another MAC for the address of
// each policy, and says when it learnt the last.
func (c cluster) watchRouter() func() time.Time {
	var policies v1beta1.EgressPolicyList
	c.must(c.Client.List(c.ctx(), &policies))
	macs, old := map[string]string{}, map[string]string{}
	for _, neighbour := range inside(c, lab.Outside, func() ([]netlink.Neigh, error) { return netlink.NeighList(0, netlink.FAMILY_V4) }) {
		macs[neighbour.IP.String()] = neighbour.HardwareAddr.String()
	}
	for _, policy := range policies.Items {
		if addr := policy.Status.EIP.IPv4; macs[addr] != "" {
			old[addr] = macs[addr]
		}
	}
	updates := make(chan netlink.NeighUpdate, 8*size)
	ctx, cancel := context.WithTimeout(c.ctx(), patience)
	c.must(lab.Netns(lab.Outside).Do(func() error {
		return netlink.NeighSubscribeWithOptions(updates, ctx.Done(), netlink.NeighSubscribeOptions{ReceiveBufferSize: 16 << 20, ReceiveBufferForceSize: true})
	}))
	watched, done := len(old), make(chan time.Time, 1)
	go func() {
		defer cancel()
		defer close(done)
		for update := range updates {
			if mac := update.HardwareAddr.String(); mac != "" && mac != old[update.IP.String()] {
				if delete(old, update.IP.String()); len(old) == 0 {
					done <- time.Now()
					return
				}
			}
		}
	}()
	return func() time.Time {
		at, ok := <-done
		if !ok || watched < size {
			c.b.Fatalf("the router knew %d addresses, and has not relearnt %d", watched, len(old))
		}
		return at
	}
}

func inside[T any](c cluster, host string, open func() (T, error)) T {
	c.b.Helper()
	value, err := netns.Get(lab.Netns(host), open)
	c.must(err)
	return value
}
