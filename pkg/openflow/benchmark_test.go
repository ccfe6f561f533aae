package openflow_test

import (
	"fmt"
	"net/netip"
	"testing"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/test/ovstest"
)

func manyFlows(count int) []of.Flow {
	flows := make([]of.Flow, count)
	for n := range flows {
		addr := netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
		flows[n] = of.Flow{
			Table: 10, Priority: 100, Cookie: uint64(n / 10),
			Match:   of.Match{of.Reg(0).Is(uint32(n % 100)), of.DestinationAddr(addr)},
			Actions: of.Actions{of.Reg(1).Set(uint32(n)), of.GotoTable(20)},
		}
	}
	return flows
}

// BenchmarkInstall puts flows into an empty bridge as one bundle. We start from
// values, and ovs-ofctl from a file.
func BenchmarkInstall(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		flows := manyFlows(count)
		file := flowFile(b, flows)
		run := func(name string, installer func(*testing.B, *ovstest.Switch, *of.Conn)) {
			b.Run(fmt.Sprintf("%d/%s", count, name), func(b *testing.B) {
				ovs := ovstest.Start(b)
				ovs.AddBridge("br0")
				for b.Loop() {
					b.StopTimer()
					ovs.Restart()
					conn := must(of.Dial(b.Context(), ovs.ManagementSocket("br0")))
					b.StartTimer()
					installer(b, ovs, conn)
				}
			})
		}
		run("openflow", func(b *testing.B, _ *ovstest.Switch, conn *of.Conn) {
			install(b, conn, of.Program{Flows: flows})
		})
		run("ovs-ofctl", func(_ *testing.B, ovs *ovstest.Switch, _ *of.Conn) {
			ovs.Ofctl("--bundle", "add-flows", "br0", file)
		})
	}
}

func BenchmarkEncodeFlow(b *testing.B) {
	flow := manyFlows(1)[0]
	b.ReportAllocs()
	for b.Loop() {
		must(flow.Entry())
	}
}
