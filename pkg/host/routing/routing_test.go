package routing

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vishvananda/netlink"

	"github.com/outflow-io/outflow/test/nettest"
)

// network is a node with an uplink, a link with an address, and a link without one.
const network = `
host lan; host dmz; host bare
wire eth0 lan eth0; wire eth1 dmz eth0; wire eth2 bare eth0
sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.conf.all.{rp_filter,src_valid_mark}=1
ip addr add 192.0.2.1/24 dev eth0; ip addr add 2001:db8::1/64 dev eth0
ip route add default via 192.0.2.254; ip route add default via 2001:db8::254
ip addr add 198.51.100.1/25 dev eth1; ip addr add 2001:db8:1::1/64 dev eth1
`

type fixture struct {
	*Router
	t     *testing.T
	alarm nettest.Alarm
	taps  []*os.File
}

// start makes the network, and taps for the bridge's ports as the userspace datapath would.
func start(t *testing.T) *fixture {
	f := &fixture{t: t, alarm: nettest.NewAlarm()}
	nettest.Sh(t, network)
	for i := range 4 {
		tap := &netlink.Tuntap{
			LinkAttrs: netlink.LinkAttrs{Name: fmt.Sprint("outflow", i)},
			Mode:      netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI, Queues: 1,
		}
		if err := netlink.LinkAdd(tap); err != nil {
			t.Fatal(err)
		}
		f.taps = append(f.taps, tap.Fds[0])
	}
	nettest.Sh(t, "for i in 0 1 2 3; do ip link set outflow$i address 02:00:00:00:00:01; done")
	f.awaitLinkLocal(3)
	var err error
	if f.Router, err = New(f.alarm.Ring); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) awaitLinkLocal(links int) {
	nettest.Eventually(f.t, "the links are up", func() bool {
		return strings.Count(nettest.Sh(f.t, "ip -6 addr show scope link -tentative"), "fe80::") >= links
	})
}

func (f *fixture) apply(c Config) Result {
	f.t.Helper()
	result, err := f.Apply(c)
	if err != nil {
		f.t.Fatalf("%v\n%s", err, c)
	}
	return result
}

func (f *fixture) applySound(c Config) Result {
	f.t.Helper()
	result := f.apply(c)
	faults := result.Port.Fault
	for _, exit := range result.Exits {
		faults += exit.Fault
	}
	if faults != "" {
		f.t.Fatalf("%+v\n%s", result, c)
	}
	return result
}

// dump lists rules and routes, but for the routes that the kernel makes for our ports.
func (f *fixture) dump() []string {
	lines := strings.Split(nettest.Sh(f.t, `for v in -4 -6; do ip $v rule | sed "s/^/$v /"; done
		ip -o route show table all | grep -v 'dev outflow.* proto kernel'`), "\n")
	slices.Sort(lines)
	return lines
}

func addrs(list string) (parsed []netip.Addr) {
	for _, s := range strings.Fields(list) {
		parsed = append(parsed, netip.MustParseAddr(s))
	}
	return parsed
}

func exit(number int, link, via, addresses string) Exit {
	return Exit{Number: number, Port: fmt.Sprint("outflow", number), Interface: link, Via: addrs(via), Addresses: addrs(addresses)}
}

func config(exits ...Exit) Config {
	return Config{
		IPv4: true, IPv6: true, Port: "outflow0", Mark: 0x1000, Priority: 104, Table: 770,
		Transit4: netip.MustParsePrefix("169.254.240.0/24"), Transit6: netip.MustParsePrefix("fd6f:666c:6f77::/112"),
		Endpoint: netip.MustParseAddr("192.0.2.1"), Exits: exits,
	}
}

var (
	dmz  = exit(1, "", "198.51.100.126 2001:db8:1::fe", "198.51.100.50 2001:db8:1::50")
	bare = exit(2, "eth2", "198.51.100.254 198.51.100.253 2001:db8:2::fe fe80::fe", "198.51.100.200 2001:db8:2::50")
)

func TestAnyOrderEqualsAFreshStart(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	f := start(t)
	only4, only6 := config(dmz), config(bare)
	only4.IPv6, only6.IPv4 = false, false
	states := []Config{
		config(), config(dmz, bare), only4, only6,
		config(exit(1, "eth2", "", "198.51.100.200"), exit(2, "eth2", "198.51.100.254 2001:db8:2::fe", "198.51.100.50")),
		config(exit(1, "missing", "198.51.100.126", "198.51.100.50"), exit(3, "", "192.0.2.80", "")),
	}
	before := f.dump()
	var fresh [][]string
	for _, state := range states {
		f.apply(state)
		fresh = append(fresh, f.dump())
		if _, err := f.Remove(config()); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(before, f.dump()); diff != "" {
			t.Fatalf("left after Remove:\n%s", diff)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		i := random.IntN(len(states))
		f.apply(states[i])
		if diff := cmp.Diff(fresh[i], f.dump()); diff != "" {
			t.Fatalf("state %d differs from a fresh start:\n%s", i, diff)
		}
		if again := f.apply(states[i]); again.Changes != 0 {
			t.Fatalf("state %d: %d changes the second time", i, again.Changes)
		}
	}
}

func TestRepair(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	f := start(t)
	want := config(dmz, bare)
	f.applySound(want)
	dump := func() []string {
		return append(f.dump(), nettest.Sh(t, "ip -br addr show outflow0; sysctl net.ipv4.conf.outflow0.rp_filter"))
	}
	healthy := dump()
	for _, damage := range []string{
		"ip rule del pref 105", "ip -6 rule del pref 106", "ip rule del iif outflow2",
		"ip rule add pref 104 iif outflow9 lookup 779 proto kernel",
		"ip route flush table 770", "ip -6 route flush table 772", "ip route del 169.254.240.0/24",
		"ip route replace default via 192.0.2.254 table 770 metric 1",
		"ip route replace default via 192.0.2.254 table 770", "ip -6 route add blackhole 2001:db8:ffff::/48 table 770",
		"ip route replace 169.254.240.0/24 via 192.0.2.254 metric 1",
		"ip -6 route del default via fe80::fe dev eth2 table 772 metric 1",
		"ip link set outflow0 down", "ip link set outflow1 arp on", "ip addr flush outflow0",
		"ip addr add 2001:db8:9::1/64 dev outflow0", "sysctl -qw net.ipv4.conf.outflow0.rp_filter=1",
		"ip link set eth2 down; ip link set eth2 up",
	} {
		f.alarm.Settle()
		nettest.Sh(t, damage)
		f.alarm.Wait(t, damage)
		if f.apply(want).Changes == 0 {
			t.Errorf("%s: nothing was repaired", damage)
		}
		nettest.Eventually(t, "repaired: "+damage, func() bool { return slices.Equal(healthy, dump()) })
	}
}

func TestPodsDoNotWake(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	f := start(t)
	f.applySound(config(dmz))
	pods := []netip.Prefix{netip.MustParsePrefix("198.18.0.0/16")}
	f.alarm.Settle()
	if _, err := f.Attachments(pods); err != nil {
		t.Fatal(err)
	}
	nettest.Sh(t, `host pod; wire veth1 pod eth0; ip addr add 198.18.0.1/32 dev veth1; ip route add 198.18.0.10 dev veth1
		ip route add 198.18.1.0/24 via 192.0.2.2; ip rule add pref 512 to 198.18.0.10 lookup main`)
	if f.alarm.Settle() {
		t.Error("a new pod woke the loop")
	}
	nettest.Sh(t, "ip addr add 203.0.113.1/32 dev lo")
	f.alarm.Wait(t, "a new address")
	want := addrs("192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 2001:db8:1::1")
	got, err := f.Attachments(pods)
	if !slices.EqualFunc(got, want, func(on Attachment, addr netip.Addr) bool { return on.Prefix.Addr() == addr }) ||
		got[0] != (Attachment{netip.MustParsePrefix("192.0.2.1/24"), "eth0"}) {
		t.Errorf("Attachments = %v, %v", got, err)
	}
	if link, err := Uplink(want[0]); link.Name != "eth0" || link.MTU != 1500 || !link.Carrier {
		t.Errorf("Uplink = %+v, %v", link, err)
	}
}

// roundTrip sends a pod's packets in by the host port and out by an exit, and the replies the other
// way, under strict and mark-aware reverse-path checks. Copying between the taps plays the bridge.
func (f *fixture) roundTrip(router, link string, e Exit) {
	t := f.t
	e.Addresses = addrs("198.18.0.10 fd00::10")
	f.applySound(config(e))
	relay := func(from, to *os.File) {
		for frame := make([]byte, 2000); ; {
			n, err := from.Read(frame)
			if err != nil {
				return
			}
			_, _ = to.Write(frame[:n])
		}
	}
	go relay(f.taps[0], f.taps[e.Number])
	go relay(f.taps[e.Number], f.taps[0])
	nettest.Sh(t, fmt.Sprintf(`router=%s link=%s via4=%s via6=%s
		host pod; wire pod0 pod eth0; ip addr add 198.18.0.1/24 dev pod0; ip addr add fd00::1/64 dev pod0
		on pod ip addr add 198.18.0.10/24 dev eth0; on pod ip addr add fd00::10/64 dev eth0
		on pod ip route add default via 198.18.0.1; on pod ip route add default via fd00::1
		mac=$(ip -br link show $link | awk '{print $3}')
		dev=$(ip -n $router -br link | awk 'END {sub(/@.*/, ""); print $1}')
		for a in $via4 $via6 203.0.113.10 2001:db8:ffff::10; do ip -n $router addr add $a dev $dev; done
		on $router sysctl -qw net.ipv4.conf.{all,$dev}.rp_filter=0
		for a in 198.18.0.10 fd00::10; do ip -n $router route add $a dev $dev; ip -n $router neigh add $a lladdr $mac dev $dev; done
		nft "table inet t { chain c { type filter hook prerouting priority 0
			iifname { pod0, \"$link\" } udp length > 0 meta mark set 0x1000; }; }"`, router, link, e.Via[0], e.Via[1]))
	for server, source := range map[string]string{"203.0.113.10:7": "198.18.0.10", "[2001:db8:ffff::10]:7": "fd00::10"} {
		nettest.Echo(t, router, server)
		nettest.Eventually(t, server+" answers", func() bool { return nettest.Ask(t, "pod", server) == source })
	}
}

func TestPacketsLeaveByALinkWithAnAddress(t *testing.T) {
	if nettest.Isolate(t, "nft") {
		start(t).roundTrip("dmz", "eth1", dmz)
	}
}

func TestPacketsLeaveByALinkWithoutAnAddress(t *testing.T) {
	if nettest.Isolate(t, "nft") {
		start(t).roundTrip("bare", "eth2", exit(2, "eth2", "198.51.100.254 2001:db8:2::fe", ""))
	}
}

func TestAnExitNeedsNoDefaultRoute(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	start(t).applySound(config(bare))
	got := nettest.Sh(t, "ip route del default; ip route get 203.0.113.10 from 198.51.100.200 iif outflow2")
	if !strings.Contains(got, "dev eth2 table 772") {
		t.Error(got)
	}
}

func TestVLAN(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	f := start(t)
	if exec.Command("ip", "link", "add", "admin30", "link", "eth2", "type", "vlan", "id", "30").Run() != nil {
		t.Skip("this kernel has no VLANs; the kernel lane runs this test")
	}
	nettest.Sh(t, "ip link set admin30 up; ip -n bare link add v20 up link eth0 type vlan id 20")
	f.awaitLinkLocal(4)
	ours, theirs := exit(2, "eth2", "198.51.100.254 2001:db8:2::fe", ""), exit(3, "eth2", "198.51.100.254", "")
	ours.VLAN, theirs.VLAN = 20, 30
	const links = `ip -o link show type vlan | sed -E "s/state \S+//"; sysctl net.ipv4.conf.admin30`
	before := nettest.Sh(t, links)
	result := f.applySound(config(ours, theirs))
	if !isOurVLAN(result.Exits[2].Link.Name) || result.Exits[3].Link.Name != "admin30" {
		t.Fatalf("%+v", result)
	}
	if again := f.apply(config(ours, theirs)); again.Changes != 0 {
		t.Errorf("%d changes the second time", again.Changes)
	}
	f.roundTrip("bare", result.Exits[2].Link.Name, ours)
	if _, err := f.Remove(config()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(before, nettest.Sh(t, links)); diff != "" {
		t.Error(diff)
	}
}

func TestABrokenExitDropsAndBlocksNoOther(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	f := start(t)
	vlan := bare
	vlan.VLAN = 5000
	for _, c := range []struct {
		setup string
		exit  Exit
		fault string
	}{
		{"", exit(2, "eth9", "", ""), `interface "eth9" does not exist`},
		{"", exit(2, "outflow0", "", ""), "not a way out"},
		{"", exit(2, "", "192.0.2.1", ""), "this node's own address"},
		{"", exit(7, "eth2", "", ""), `interface "outflow7" does not exist`},
		{"", Exit{Number: 300, Port: "outflow-hop1"}, `interface "outflow-hop1" does not exist`},
		{"", vlan, "outside 1 to 4094"},
		{"ip -6 addr flush eth2", bare, "link-local address"},
		{"sysctl -qw net.ipv6.conf.eth2.disable_ipv6=1", bare, "disable_ipv6=0"},
		{"sysctl -qw net.ipv4.conf.eth2.forwarding=0", bare, "forwarding=1"},
		{"ip -n bare link set eth0 down", bare, "no carrier"},
		{"ip link set eth2 down", bare, "eth2 is down"},
	} {
		nettest.Sh(t, c.setup)
		result := f.apply(config(c.exit, dmz))
		if got := result.Exits[c.exit.Number].Fault; !strings.Contains(got, c.fault) {
			t.Errorf("%s: fault %q, want %q", c.exit, got, c.fault)
		}
		if got := result.Exits[1]; got.Fault != "" || got.Link.Name != "eth1" {
			t.Errorf("beside %s: %+v", c.exit, got)
		}
	}
	if got := nettest.Sh(t, "ip route get 203.0.113.10 from 192.0.2.50 iif outflow2 || true"); !strings.Contains(got, "No route to host") {
		t.Errorf("with the link down: %s", got)
	}
}

func TestMarkedPacketsAreDroppedWithoutThePort(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	f := start(t)
	nettest.Sh(t, "ip link del outflow0")
	if result := f.apply(config()); result.Port.Fault == "" {
		t.Error("no fault for the missing port")
	}
	nettest.Sh(t, "for a in 203.0.113.10 2001:db8:ffff::10; do ip route get $a; if ip route get $a mark 0x1000; then exit 1; fi; done")
	f.alarm.Settle()
	nettest.Sh(t, "ip tuntap add outflow0 mode tap")
	f.alarm.Wait(t, "the port appeared")
	f.applySound(config())
}

func TestStrangersAreReportedAndKept(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	f := start(t)
	nettest.Sh(t, `ip rule add pref 50 lookup main; ip rule add pref 105 from 10.0.0.0/8 lookup 9
		ip rule add pref 2000 fwmark 0x1001 lookup 9; ip rule add pref 2001 lookup 771; ip rule add pref 2002 fwmark 0x80 lookup 9
		ip route add default via 192.0.2.254 table 770`)
	before := f.dump()
	if _, err := f.Apply(config(dmz)); err == nil || !strings.Contains(err.Error(), "table 770 via 192.0.2.254") || !cmp.Equal(before, f.dump()) {
		t.Errorf("a table that was taken: %v", err)
	}
	nettest.Sh(t, "ip route flush table 770")
	before = f.dump()
	f.applySound(config(dmz))
	got, err := f.Clashes(config(dmz))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{
		`another program's rule "-4 50: lookup main" routes every packet before our rules see it`,
		`another program's rule "-4 105: from 10.0.0.0/8 lookup 9" has one of our priorities`,
		`another program's rule "-4 2000: fwmark 0x1001/0xffffffff lookup 9" uses our packet mark`,
		`another program's rule "-4 2001: lookup 771" uses our routing table`,
	}, got); diff != "" {
		t.Error(diff)
	}
	if _, err := f.Remove(config()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(before, f.dump()); diff != "" {
		t.Error(diff)
	}
}

// A flowtable that offloads a connection on a reply asks for the way back like this, with no mark.
func TestAnOffloadedConnectionKeepsToTheBridge(t *testing.T) {
	if !nettest.Isolate(t) {
		return
	}
	start(t).applySound(config())
	for _, lookup := range []string{"203.0.113.10", "2001:db8:ffff::10 from fd00:1::2"} {
		if route := nettest.Sh(t, "ip route get "+lookup+" oif outflow0"); !strings.Contains(route, "dev outflow0") {
			t.Errorf("the pod's packets would leave untranslated: %s", route)
		}
	}
}
