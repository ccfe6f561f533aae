package podlink

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/test/nettest"
)

var a, b = Link{"gwa", "/run/netns/a"}, Link{"gwb", "/run/netns/b"}

func config(links ...Link) Config {
	return Config{
		Links: links, MTU: 1430, MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, Priority: 104, Table: 770, Userspace: true,
		Addresses:   []netip.Addr{netip.MustParseAddr("169.254.240.1"), netip.MustParseAddr("fd6f:666c:6f77::1")},
		PodNetworks: []netip.Prefix{netip.MustParsePrefix("198.18.0.0/16"), netip.MustParsePrefix("fd00::/16")},
	}
}

func linker(t *testing.T, wake func()) *Linker {
	t.Helper()
	l, err := New(wake)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func apply(t *testing.T, l *Linker, c Config) int {
	t.Helper()
	result, err := l.Apply(c)
	if err != nil || len(result.Faults) > 0 {
		t.Fatalf("%v, %v\n%s", result.Faults, err, c)
	}
	return result.Changes
}

var incidental = regexp.MustCompile(`(?m)^\d+: |@if\d+|link/ether \S+|state \S+|qdisc \S+|,LOWER_UP|NO-CARRIER,| linkdown`)

func dump(t *testing.T) []string {
	t.Helper()
	out := nettest.Sh(t, `ip -o link; ip -o addr; for p in a b; do
		(ip -n $p -o link; on $p nft list ruleset; ip -n $p -o addr; ip -n $p rule; ip -n $p -6 rule; ip -n $p route show table all | grep 770) | sed "s/$/ in $p/"
	done`)
	lines := strings.Split(incidental.ReplaceAllString(out, ""), "\n")
	slices.Sort(lines)
	return lines
}

func TestAnyOrderEqualsAFreshStart(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	nettest.Sh(t, "host a; host b")
	narrow := config(a)
	narrow.MTU, narrow.Userspace, narrow.Addresses = 1400, false, narrow.Addresses[:1]
	states := []Config{config(a, b), narrow, config(Link{a.Name, b.Netns}), config(Link{b.Name, a.Netns})}
	l, before := linker(t, func() {}), dump(t)
	var fresh [][]string
	for _, state := range states {
		apply(t, l, state)
		fresh = append(fresh, dump(t))
		if _, err := linker(t, func() {}).Remove(config()); err != nil { // as another process would
			t.Fatal(err)
		}
		if diff := cmp.Diff(before, dump(t)); diff != "" {
			t.Fatalf("left after Remove:\n%s", diff)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 16 {
		i := random.IntN(len(states))
		apply(t, l, states[i])
		if diff := cmp.Diff(fresh[i], dump(t)); diff != "" {
			t.Fatalf("state %d differs from a fresh start:\n%s", i, diff)
		}
		if changes := apply(t, l, states[i]); changes != 0 {
			t.Fatalf("state %d: %d changes the second time", i, changes)
		}
	}
}

func TestRepair(t *testing.T) {
	if !nettest.Isolate(t, "ethtool") {
		return
	}
	nettest.Sh(t, "host a; host b")
	alarm := nettest.NewAlarm()
	l := linker(t, alarm.Ring)
	apply(t, l, config(a))
	healthy := dump(t)
	for damage, wakes := range map[string]bool{
		"ip link set gwa down": true, "ip -n a link del outflow0": true, "ip link set gwa mtu 1000": true,
		"ip addr add 192.0.2.1/24 dev gwa": false, "ip -n a link set outflow0 down": false,
		"ip -n a rule del pref 104": false, "ip -n a -6 route flush table 770": false,
		"ip -n a route add blackhole 198.18.1.0/24 table 770": false, "ip -n a addr flush outflow0": false,
		"on a ethtool -K outflow0 tx on": false, "ip -n a link set outflow0 address 02:00:00:00:00:09": false,
	} {
		alarm.Settle()
		if nettest.Sh(t, damage); wakes {
			alarm.Wait(t, damage)
		}
		if apply(t, l, config(a)) == 0 {
			t.Errorf("%s: nothing was repaired", damage)
		}
		if diff := cmp.Diff(healthy, dump(t)); diff != "" {
			t.Fatalf("%s:\n%s", damage, diff)
		}
	}
}

func TestFaultsBlockNoOtherLink(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	nettest.Sh(t, "host a; host b; touch /run/file; ip link add taken type bridge; ip rule add pref 104 lookup 770")
	l := linker(t, func() {})
	result, err := l.Apply(config(a, Link{"gone", "/run/netns/gone"}, Link{"host", "/proc/self/ns/net"},
		Link{"file", "/run/file"}, Link{"taken", b.Netns}, Link{"twice", a.Netns}))
	if diff := cmp.Diff(map[string]string{
		"gone":  "open the pod's network namespace /run/netns/gone: no such file or directory",
		"host":  "the pod uses the host's network",
		"file":  "/run/file is not a network namespace",
		"taken": "the host has another program's interface named taken",
		"twice": "the pod already has an interface named outflow0",
	}, result.Faults); diff != "" || err != nil {
		t.Error(err, diff)
	}
	apply(t, l, config(a))
	nettest.Sh(t, "ip link show taken; ip link show gwa; ip rule | grep 770; ip -n a rule | grep 770")
}

// The client's namespace takes the host's end of the link, and so stands in for the bridge.
func TestAStrictPodTranslatesAndProxies(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	nettest.Sh(t, `host a; host client; host outside; wire cni a eth0
		ip -n a link add leg up type veth peer name eth0 netns outside; ip -n outside link set eth0 up
		on a sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.conf.{all,default}.rp_filter=1
		for x in "198.18.3.20/16 dev eth0" "fd00:3::20/16 dev eth0" "192.0.2.70/24 dev leg" "2001:db8::70/64 dev leg"; do ip -n a addr add $x; done
		ip -n outside addr add 192.0.2.254/24 dev eth0; ip -n outside addr add 2001:db8::254/64 dev eth0
		on a nft 'table inet t { chain out { type nat hook postrouting priority 100; oifname leg masquerade; }
			chain in { type nat hook prerouting priority -100; udp dport 80 redirect; }; }'`)
	apply(t, linker(t, func() {}), config(a))
	if got := nettest.Sh(t, "ip -n a route get 198.18.1.10; ip -n a route get fd00:1::10"); strings.Count(got, "dev eth0") != 2 {
		t.Errorf("the pod's own traffic leaves the CNI's link:\n%s", got)
	}
	nettest.Sh(t, `ip link set gwa netns client; ip -n client link set gwa address 02:00:00:00:00:01 up
		ip -n client addr add 198.18.1.10 dev gwa; ip -n client addr add fd00:1::10 dev gwa
		ip -n client route add default dev gwa; ip -n client -6 route add default dev gwa`)
	nettest.Echo(t, "outside", "192.0.2.254:7")
	nettest.Echo(t, "outside", "[2001:db8::254]:7")
	nettest.Echo(t, "a", "169.254.240.1:80")
	nettest.Echo(t, "a", "[fd6f:666c:6f77::1]:80")
	for server, source := range map[string]string{
		"192.0.2.254:7": "192.0.2.70", "[2001:db8::254]:7": "2001:db8::70",
		"192.0.2.254:80": "198.18.1.10", "[2001:db8::254]:80": "fd00:1::10",
	} {
		nettest.Eventually(t, server+" sees "+source, func() bool { return nettest.Ask(t, "client", server) == source })
	}
}
