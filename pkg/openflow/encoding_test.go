package openflow_test

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/test/ovstest"
)

var (
	addr4 = netip.MustParseAddr("192.0.2.1")
	addr6 = netip.MustParseAddr("2001:db8::1")
	mac   = net.HardwareAddr{2, 0, 0, 0, 0, 1}
	cidr  = netip.MustParsePrefix
)

// everything has each kind of term, action, bucket and meter.
func everything() of.Program {
	valid := of.Match{of.IPv4, of.CTStateHas(of.Tracked), of.CTStateLacks(of.Invalid)}
	matches := []of.Match{
		nil,
		{of.InPort.Is(1)}, {of.InPort.Is(of.Local)}, {of.InPort.Is(of.Controller)},
		{of.EthSrc.Is(mac), of.EthDst.Is(mac)},
		{of.ARP}, {of.EthType.Is(0x88cc)}, {of.IPFamilyOf(addr4)}, {of.IPFamilyOf(addr6)},
		{of.IPProto.Is(of.ICMP), of.IPv4}, {of.IPv6, of.IPProto.Is(of.ICMPv6)}, {of.IPv4, of.IPProto.Is(47)},
		{of.IPv4, of.NotFragment}, {of.IPv4, of.AnyFragment}, {of.IPv6, of.FirstFragment},
		{of.IPv6, of.LaterFragment}, {of.IPv4, of.NotLaterFragment},
		{of.SourceAddr(addr4), of.DestinationAddr(addr4)}, {of.SourceAddr(addr6), of.DestinationAddr(addr6)},
		{of.Destination(cidr("10.1.2.3/9")), of.IPv4, of.Source(cidr("0.0.0.0/0")), of.IPv4},
		{of.Source(cidr("fd00::/8")), of.Destination(cidr("fd00::f0/125"))},
		{of.Source(cidr("fd00::/64")), of.Destination(cidr("::/0"))},
		{of.TunID.Is(5)}, {of.TunID.Is(0)}, {of.TunID.Masked(0xffffff, 0x800000)},
		{of.TunnelSource(addr4)}, {of.TunnelSource(addr6), of.IPv4},
		{of.PktMark.Masked(0x1000, 0x1000)},
		{of.Reg(2).Is(1), of.Reg(3).Is(2)}, {of.Reg(4).Masked(1, 1), of.Reg(4).Masked(0, 2), of.Reg(5).Masked(0, 0)},
		{of.CTStateHas(of.Tracked | of.Reply | of.Established | of.SourceNATed), of.CTStateLacks(of.New | of.Related | of.DestinationNATed)},
		{of.CTZone.Is(40000), of.CTMark.Is(7)}, {of.CTMark.Masked(1, 0xffff)},
		append(of.Match{of.CTProto.Is(of.UDP), of.CTDstPort.Is(53)}, valid...),
		append(of.Match{of.CTDstPort.Masked(0x1000, 0xf000), of.CTProto.Is(of.TCP)}, valid...),
	}
	for n := range 16 {
		matches = append(matches, of.Match{of.Reg(n).Is(uint32(n))})
	}
	for _, protocol := range []of.Protocol{of.TCP, of.UDP, of.SCTP} {
		for _, ports := range append(of.PortMasks(79, 83), of.PortMasks(0, 65535)...) {
			port := of.DestinationPort(protocol, ports)
			matches = append(matches, of.Match{port, of.IPv4}, of.Match{port, of.IPv6, of.NotLaterFragment})
		}
	}

	actions := []of.Actions{
		{of.Output(1), of.Output(of.Local), of.ToController},
		{of.GotoTable(9)}, {of.Resubmit(0), of.Resubmit(9), of.GotoTable(253)},
		{of.ToGroup(1)}, {of.ToMeter(1), of.ToGroup(2)}, {of.ToMeter(2), of.GotoTable(9)},
		{of.Reg(0).Set(0), of.Reg(15).Set(0xffffffff), of.Reg(1).SetMasked(0x10, 0xf0), of.Reg(2).SetMasked(1, 0xffffffff)},
		{of.TunID.Set(5), of.TunID.SetMasked(0x800000, 0x800000), of.PktMark.Set(0), of.InPort.Set(0)},
		{of.SetTunnelDestination(addr4), of.SetTunnelDestination(addr6), of.EthSrc.Set(mac), of.EthDst.Set(mac)},
		{of.Move(of.Reg(1), of.Reg(14)), of.Move(of.CTMark, of.Reg(0))},
		{of.CT{}, of.CTClear{}, of.CT{Table: 9, Zone: 60000, NAT: true}},
		{of.CT{Commit: true, Zone: 1, Table: 9, SNAT: addr4, Exec: of.Actions{of.Move(of.Reg(1), of.CTMark)}}},
		{of.CT{Commit: true, Exec: of.Actions{of.CTMark.Set(1), of.CTMark.SetMasked(2, 6)}}},
	}

	p := of.Program{
		Meters: []of.Meter{{ID: 1, Rate: 1000, Burst: 100}, {ID: 2, Rate: 8, Burst: 8}},
		Groups: []of.Group{
			{ID: 1, Type: of.FastFailover, Buckets: []of.Bucket{
				{WatchPort: 1, Actions: of.Actions{of.SetTunnelDestination(addr6), of.Reg(3).Set(1), of.Output(1)}},
				{WatchPort: 3, Actions: of.Actions{of.Resubmit(9)}},
				{WatchPort: 2},
			}},
			{ID: 2, Type: of.Select, Buckets: []of.Bucket{
				{Weight: 3, WatchGroup: 1, Actions: of.Actions{of.ToGroup(1)}},
				{Weight: 1, WatchPort: 1, WatchGroup: 1, Actions: of.Actions{of.Output(1)}},
				{Weight: 1, Actions: of.Actions{of.CT{Commit: true, SNAT: addr4, Table: 9}}},
			}},
			{ID: 3, Type: of.FastFailover},
			{ID: 4, Type: of.Select, HashSourcePorts: true, Buckets: []of.Bucket{
				{ID: 70, Weight: 1, Actions: of.Actions{of.Output(1)}},
				{ID: 5, Weight: 2, WatchPort: 2, Actions: of.Actions{of.Output(2)}},
			}},
		},
		Flows: []of.Flow{{Table: 2, Match: of.Match{of.IPv6}, Actions: of.Actions{of.CT{Commit: true, SNAT: addr6}}}},
	}
	for i, match := range matches {
		p.Flows = append(p.Flows, of.Flow{Priority: uint16(i), Cookie: uint64(i) << 56, Match: match})
	}
	for i, as := range actions {
		p.Flows = append(p.Flows, of.Flow{Table: 1, Priority: uint16(i), Match: of.Match{of.IPv4}, Actions: as})
	}
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect adds a bridge and connects to it.
func connect(t testing.TB, ovs *ovstest.Switch, bridge string) *of.Conn {
	t.Helper()
	conn, err := of.Dial(t.Context(), ovs.AddBridge(bridge))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func installing(p of.Program) []of.Change {
	var changes []of.Change
	for _, entry := range must(p.Entries()) {
		changes = append(changes, of.Change{Entry: entry})
	}
	return changes
}

func install(t testing.TB, conn *of.Conn, p of.Program) {
	t.Helper()
	changes := installing(p)
	check(t, conn.ChangeMeters(t.Context(), changes[:len(p.Meters)]))
	check(t, conn.Commit(t.Context(), changes[len(p.Meters):]))
}

func flowFile(t testing.TB, flows []of.Flow) string {
	path := filepath.Join(t.TempDir(), "flows")
	check(t, os.WriteFile(path, []byte(of.Program{Flows: flows}.String()), 0o600))
	return path
}

func readEntries(t testing.TB, conn *of.Conn) []of.Entry {
	var entries []of.Entry
	for _, kind := range []of.Kind{of.MeterKind, of.GroupKind, of.FlowKind} {
		entries = append(entries, must(conn.Entries(t.Context(), kind))...)
	}
	return entries
}

func sameEntries(t testing.TB, want, got []of.Entry) {
	t.Helper()
	for _, entry := range want {
		if !slices.Contains(got, entry) {
			t.Errorf("missing: %v\n%#v", entry, entry)
		}
	}
	for _, entry := range got {
		if !slices.Contains(want, entry) {
			t.Errorf("unexpected: %v\n%#v", entry, entry)
		}
	}
}

func TestEncodingsAgreeWithOfctl(t *testing.T) {
	ovs, p := ovstest.Start(t), everything()
	ours, theirs := connect(t, ovs, "ours"), connect(t, ovs, "theirs")
	install(t, ours, p)
	for _, m := range p.Meters {
		ovs.Ofctl("add-meter", "theirs", m.String())
	}
	for _, g := range p.Groups {
		ovs.Ofctl("add-group", "theirs", g.String())
	}
	ovs.Ofctl("add-flows", "theirs", flowFile(t, p.Flows))

	for _, command := range []string{"dump-flows", "dump-groups", "dump-meters"} {
		listing := func(bridge string) []string {
			return slices.Sorted(strings.SplitSeq(ovs.Ofctl("--no-stats", command, bridge), "\n"))
		}
		if diff := cmp.Diff(listing("theirs"), listing("ours")); diff != "" {
			t.Errorf("%s (-ovs-ofctl +ours):\n%s", command, diff)
		}
	}
	sameEntries(t, must(p.Entries()), readEntries(t, ours))
	sameEntries(t, must(p.Entries()), readEntries(t, theirs))
}

// Whatever mixture the switch accepts, it must report as the entry that was sent.
func TestRandomMixturesAreCanonical(t *testing.T) {
	conn, p := connect(t, ovstest.Start(t), "br0"), everything()
	install(t, conn, of.Program{Groups: p.Groups, Meters: p.Meters})
	random := rand.New(rand.NewPCG(1, 0))
	pick := func() of.Flow { return p.Flows[random.IntN(len(p.Flows))] }

	var accepted []of.Entry
	for priority := range uint16(2000) {
		flow := of.Flow{Priority: priority, Cookie: random.Uint64(), Actions: slices.Concat(pick().Actions, pick().Actions)}
		for range 4 {
			terms := pick().Match
			flow.Match = append(flow.Match, terms[random.IntN(len(terms)/2+1):]...)
		}
		if entry, err := flow.Entry(); err == nil && conn.Commit(t.Context(), []of.Change{{Entry: entry}}) == nil {
			accepted = append(accepted, entry)
		}
	}
	if len(accepted) < 500 {
		t.Errorf("only %d flows were accepted", len(accepted))
	}
	sameEntries(t, accepted, must(conn.Entries(t.Context(), of.FlowKind)))
}

func TestDumpsDecodeToTheSameValues(t *testing.T) {
	conn, p := connect(t, ovstest.Start(t), "br0"), everything()
	install(t, conn, p)

	var flows []of.Flow
	for _, stats := range must(conn.Flows(t.Context(), of.FlowFilter{})) {
		flows = append(flows, stats.Flow)
	}
	for i := range p.Flows {
		p.Flows[i].Match = must(p.Flows[i].Match.Canonical())
	}
	sameValues(t, p.Flows, flows)
	sameValues(t, p.Groups, must(conn.Groups(t.Context())))
	sameValues(t, p.Meters, must(conn.Meters(t.Context())))
}

func sameValues[T any](t *testing.T, want, got []T) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("got %d values, want %d", len(got), len(want))
	}
	for _, w := range want {
		if !slices.ContainsFunc(got, func(g T) bool { return reflect.DeepEqual(g, w) }) {
			t.Errorf("missing: %v", w)
		}
	}
}
