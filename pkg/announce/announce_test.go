package announce

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/outflow-io/outflow/test/nettest"
)

var (
	held4, held6     = netip.MustParseAddr("192.0.2.50"), netip.MustParseAddr("2001:db8::50")
	router4, router6 = netip.MustParseAddr("192.0.2.254"), netip.MustParseAddr("2001:db8::254")
)

// connect makes a link without an address. The router is a Linux host that ignores requests from
// other networks.
const connect = `
wire eth0 router eth0; ip link set eth0 address 02:00:00:00:00:aa
ip -n router addr add 192.0.2.254/24 dev eth0; ip -n router addr add 2001:db8::254/64 dev eth0
on router sysctl -qw net.ipv4.conf.all.rp_filter=1 net.ipv{4,6}.neigh.eth0.retrans_time_ms=50
`

func responder(t *testing.T, onConflict func(Conflict)) *Responder {
	nettest.Sh(t, "host router"+connect)
	r, err := NewResponder(onConflict)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func hold(t *testing.T, r *Responder, addrs ...netip.Addr) {
	t.Helper()
	if err := r.Hold("eth0", addrs...); err != nil {
		t.Fatal(err)
	}
}

// awaitEntry waits until the router's neighbour entries for both held addresses show want.
func awaitEntry(t *testing.T, want string) {
	t.Helper()
	nettest.Eventually(t, "the router has "+want, func() bool {
		return strings.Count(nettest.Sh(t, "for a in 192.0.2.50 2001:db8::50; do ip -n router neigh show $a; done"), want) == 2
	})
}

const (
	resolve = "ip -n router neigh flush all; for a in 192.0.2.50 2001:db8::50; do on router bash -c \"echo >/dev/udp/$a/9\"; done"
	mislead = "for a in 192.0.2.50 2001:db8::50; do ip -n router neigh replace $a dev eth0 lladdr 02:00:00:00:00:bb nud stale; done"
)

// finishAnnouncing leaves only answers to teach the router.
func finishAnnouncing(r *Responder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.held {
		*h = holding{link: h.link}
	}
}

func TestAnswersUntilReleased(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	r := responder(t, func(c Conflict) { t.Errorf("conflict: %v", c) })
	hold(t, r, held4, held6)
	finishAnnouncing(r)
	nettest.Sh(t, resolve)
	awaitEntry(t, "02:00:00:00:00:aa REACHABLE")
	nettest.Sh(t, strings.ReplaceAll(mislead, "bb nud stale", "aa nud probe")) // asks by unicast
	awaitEntry(t, "02:00:00:00:00:aa REACHABLE")

	r.Release(held4, held6)
	nettest.Sh(t, resolve)
	awaitEntry(t, "FAILED")
	if held := r.Held(); len(held) != 0 {
		t.Errorf("still held: %v", held)
	}
}

func TestAnnouncementsMoveTheRouter(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	r := responder(t, func(Conflict) {})
	for _, event := range []func(){
		func() { hold(t, r, held4, held6) },

		func() { finishAnnouncing(r); r.Announce(held4, held6) },
	} {
		nettest.Sh(t, mislead)
		event()
		awaitEntry(t, "02:00:00:00:00:aa")
	}
	finishAnnouncing(r)
	nettest.Sh(t, mislead+"; ip link set eth0 address 02:00:00:00:00:cc")
	awaitEntry(t, "02:00:00:00:00:cc")
}

func TestSurvivesItsLink(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	r := responder(t, func(Conflict) {})
	nettest.Sh(t, "ip link del eth0")
	if err := r.Hold("eth0", held4, held6); err == nil {
		t.Error("no error for a missing link")
	}
	for _, change := range []string{connect, "ip link set eth0 down; ip link set eth0 up", "ip link del eth0" + connect} {
		nettest.Sh(t, change)
		nettest.Eventually(t, "it answers after "+change, func() bool {
			return strings.Count(nettest.Sh(t, resolve+"; ip -n router neigh"), ":aa REACHABLE") == 2
		})
		nettest.Eventually(t, "the group is joined", func() bool {
			return strings.Contains(nettest.Sh(t, "ip maddr show eth0"), "ff02::1:ff00:50")
		})
	}
}

func TestDefendsAgainstDuplicateAddressDetection(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	r := responder(t, func(Conflict) {})
	hold(t, r, held6)
	finishAnnouncing(r)
	nettest.Sh(t, "on router sysctl -qw net.ipv6.conf.eth0.{accept_dad=1,dad_transmits=100,router_solicitation_delay=0}; ip -n router addr add 2001:db8::50/64 dev eth0")
	nettest.Eventually(t, "the router gives way", func() bool { return strings.Contains(nettest.Sh(t, "ip -n router addr"), "dadfailed") })
}

// neighbour listens and sends on the router's end of the link.
func neighbour(t *testing.T, receive func(message)) (w *wire) {
	nettest.In(t, "router", func() (err error) { w, _, err = refresh(nil, "eth0", receive); return err })
	t.Cleanup(w.close)
	return w
}

func TestConflict(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	var conflicts sync.Map
	r := responder(t, func(c Conflict) { conflicts.Store(fmt.Sprint(c), true) })
	hold(t, r, held4, held6)
	rival := neighbour(t, func(message) {})
	for _, addr := range []netip.Addr{held4, held6} {
		nettest.Eventually(t, "the rival is noticed", func() bool {
			rival.send(announcement(addr, rival.mac))
			_, ok := conflicts.Load(fmt.Sprintf("{eth0 %s %s}", addr, rival.mac))
			return ok
		})
	}
}

func TestVLANsAreKeptApart(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	r := responder(t, func(Conflict) {})
	if nettest.Sh(t, "ip link add v20 up link eth0 type vlan id 20 || true") != "" {
		t.Skip("this kernel has no VLANs; the kernel lane runs this test")
	}
	nettest.Sh(t, "ip -n router link add v20 up link eth0 type vlan id 20; ip -n router addr add 198.51.100.254/24 dev v20")
	var untagged sync.Map
	w, _, err := refresh(nil, "eth0", func(m message) { untagged.Store(m.subject, true) })
	tagged := netip.MustParseAddr("198.51.100.50")
	if err := errors.Join(err, r.Hold("v20", tagged)); err != nil {
		t.Fatal(err)
	}
	defer w.close()
	nettest.Eventually(t, "the VLAN is answered, and the parent hears its own frames", func() bool {
		_, heard := untagged.Load(held4)
		neighbours := nettest.Sh(t, "on router bash -c 'echo >/dev/udp/198.51.100.50/9; echo >/dev/udp/192.0.2.50/9; ip neigh'")
		return heard && strings.Contains(neighbours, "v20 lladdr 02:00:00:00:00:aa")
	})
	if _, heard := untagged.Load(tagged); heard {
		t.Error("the parent link heard a question on the VLAN")
	}
}

func TestThousandsOfAddresses(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	r := responder(t, func(Conflict) {})
	var heard sync.Map
	neighbour(t, func(m message) { heard.Store(m.subject, true) })
	var addrs []netip.Addr
	for a4, a6 := netip.MustParseAddr("198.18.0.1"), netip.MustParseAddr("2001:db8::1:1"); len(addrs) < 4000; a4, a6 = a4.Next(), a6.Next() {
		addrs = append(addrs, a4, a6)
	}
	hold(t, r, addrs...)
	for _, addr := range addrs {
		nettest.Eventually(t, "all are announced", func() bool { _, ok := heard.Load(addr); return ok })
	}
	groups := func() int { return strings.Count(nettest.Sh(t, "ip -6 maddr show eth0"), "ff02::1:ff01:") }
	nettest.Eventually(t, "all groups are joined", func() bool { return groups() == 2000 })
	r.Release(addrs...)
	nettest.Eventually(t, "all groups are left", func() bool { return groups() == 0 })
}

func TestProber(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	nettest.Sh(t, "host router"+connect)
	var told sync.Map
	p := NewProber(func(n Neighbour, s State) { told.Store(n, s) })
	defer p.Close()
	await := func(want State, neighbours ...Neighbour) {
		t.Helper()
		for _, n := range neighbours {
			nettest.Eventually(t, fmt.Sprint(n, " is ", want), func() bool { s, _ := told.Load(n); return s == want && p.State(n) == want })
		}
	}
	n4, n6, absent, nowhere := Neighbour{"eth0", router4}, Neighbour{"eth0", router6}, Neighbour{"eth0", held4}, Neighbour{"eth9", router4}
	p.Set(n4, n6, absent, nowhere)
	if s := p.State(absent); s == Alive {
		t.Errorf("%s is %s", absent, s)
	}
	await(Alive, n4, n6)
	await(Dead, absent, nowhere)

	// The router ignores the kernel's request, which comes from another network.
	nettest.Sh(t, "ip addr add 203.0.113.1/32 dev lo; ip route add 192.0.2.254 dev eth0; echo >/dev/udp/192.0.2.254/9")
	nettest.Eventually(t, "the kernel knows the router", func() bool {
		return strings.Contains(nettest.Sh(t, "ip neigh show 192.0.2.254"), "REACHABLE")
	})

	nettest.Sh(t, "ip link del eth0")
	await(Dead, n4, n6)
	nettest.Sh(t, "sysctl -qw net.ipv6.conf.default.disable_ipv6=1"+connect+"ip addr add 192.0.2.1/24 dev eth0")
	await(Alive, n4, n6)
	p.Set(n6)
	if p.State(n4) != Unknown || p.State(n6) != Alive {
		t.Errorf("after Set: %s and %s", p.State(n4), p.State(n6))
	}
}

func FuzzParse(f *testing.F) {
	for _, m := range []message{{subject: held4}, {subject: held6}, {true, held4, mac{2}, router4}, {true, held6, mac{2}, router6}} {
		packet, _, err := frame{m, broadcast}.encode()
		parse := parseNDP
		if m.subject.Is4() {
			parse = parseARP
		}
		if got, _ := parse(packet, mac{}); err != nil || got != m {
			f.Fatalf("%v came back as %v, %v", m, got, err)
		}
		f.Add(packet)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		for _, parse := range []func([]byte, mac) (message, bool){parseARP, parseNDP} {
			if m, ok := parse(packet, mac{}); ok && m.question {
				if _, _, err := m.answer(mac{2}).encode(); err != nil {
					t.Errorf("cannot answer %v: %v", m, err)
				}
			}
		}
	})
}
