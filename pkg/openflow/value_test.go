package openflow_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

func ExampleFlow() {
	for _, pod := range []string{"10.0.0.5", "fd00::5"} {
		fmt.Println(of.Flow{
			Table: 10, Priority: 100,
			Match: of.Match{
				of.SourceAddr(netip.MustParseAddr(pod)),
				of.DestinationPort(of.UDP, of.PortMasks(53, 53)[0]),
				of.CTStateHas(of.Tracked), of.CTStateLacks(of.Invalid),
			},
			Actions: of.Actions{of.TunID.Set(5), of.ToGroup(1)},
		})
	}
	// Output:
	// table=10,priority=100,ct_state=-inv+trk,udp,nw_src=10.0.0.5,tp_dst=53 actions=set_field:0x5->tun_id,group:1
	// table=10,priority=100,ct_state=-inv+trk,udp6,ipv6_src=fd00::5,tp_dst=53 actions=set_field:0x5->tun_id,group:1
}

func TestTheOrderOfTermsIsImmaterial(t *testing.T) {
	for _, flow := range everything().Flows {
		want := must(flow.Entry())
		flow.Match = slices.Repeat(flow.Match, 2)
		slices.Reverse(flow.Match)
		if got := must(flow.Entry()); got != want {
			t.Errorf("%v became %v", want, got)
		}
	}
}

func TestInvalidValuesAreNotEncoded(t *testing.T) {
	matching := func(terms ...of.Term) of.Flow { return of.Flow{Match: terms} }
	doing := func(actions ...of.Action) of.Flow { return of.Flow{Actions: actions} }
	for _, test := range []struct {
		value interface{ Entry() (of.Entry, error) }
		want  string
	}{
		{matching(of.IPv6, of.SourceAddr(addr4)), "contradicts"},
		{matching(of.Source(cidr("::/0")), of.Destination(cidr("0.0.0.0/0"))), "contradicts"},
		{matching(of.CTStateHas(of.New), of.CTStateLacks(of.New)), "contradicts"},
		{matching(of.Source(netip.Prefix{})), "invalid"},
		{matching(of.TunnelSource(netip.Addr{})), "invalid"},
		{matching(of.IPFamilyOf(netip.Addr{})), "invalid"},
		{matching(of.EthSrc.Is(nil)), "invalid"},
		{matching(of.DestinationPort(of.ICMP, of.PortMask{})), "invalid"},
		{matching(of.IPv4, of.CTDstPort.Is(1)), "needs ct_nw_proto"},
		{matching(of.IPv4, of.CTProto.Is(0)), "needs ct_nw_proto"},
		{of.Flow{Cookie: 1<<64 - 1}, "reserved"},
		{doing(of.SetTunnelDestination(netip.Addr{})), "invalid"},
		{doing(of.Reg(0).SetMasked(1, 0)), "empty mask"},
		{doing(nil), "nil action"},
		{doing(of.GotoTable(1), of.Output(1)), "last action"},
		{doing(of.GotoTable(1), of.GotoTable(2)), "last action"},
		{doing(of.Output(1), of.ToMeter(1)), "first action"},
		{doing(slices.Repeat(of.Actions{of.Output(1)}, 5000)...), "too long"},
		{of.Group{Type: of.Select, Buckets: []of.Bucket{{Actions: of.Actions{of.GotoTable(1)}}}}, "last action"},
		{of.Group{Type: of.FastFailover, Buckets: []of.Bucket{{Weight: 1}}}, "weights"},
		{of.Group{ID: 0xfffffffc}, "reserved"},
		{of.Meter{}, "reserved"},
	} {
		if _, err := test.value.Entry(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v: got %v, want %q", test.value, err, test.want)
		}
	}
}

func TestPortMasksCoverARangeExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	ranges := [][2]uint16{{0, 65535}, {1, 65534}, {0, 0}, {65535, 65535}, {2, 1}}
	for range 30 {
		ranges = append(ranges, [2]uint16{uint16(random.IntN(30000)), uint16(random.Uint32())})
	}
	for _, r := range ranges {
		blocks := of.PortMasks(r[0], r[1])
		if len(blocks) > 30 {
			t.Errorf("%v takes %d blocks", r, len(blocks))
		}
		for port := range 1 << 16 {
			covered := slices.ContainsFunc(blocks, func(b of.PortMask) bool { return uint16(port)&b.Mask == b.Value })
			if covered != (int(r[0]) <= port && port <= int(r[1])) {
				t.Fatalf("%v is wrong about port %d: %v", r, port, blocks)
			}
		}
	}
}
