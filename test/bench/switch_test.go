package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/mirror"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/test/ovstest"
)

// BenchmarkSwitch needs no lab: each sample has an Open vSwitch of its own.
func BenchmarkSwitch(b *testing.B) {
	table("Programming Open vSwitch")
	b.Run("pods", func(b *testing.B) {
		const pods = size * podsPerPolicy
		objects := describe(oneNodeCluster(size), pods)
		ours, theirs := interleave(3, func() seconds {
			return withBridge(b, pods, func(_ *ovstest.Switch, conn *of.Conn) seconds {
				n := newNode()
				return timed(func() {
					n.take(objects...)
					install(b, n.flows, conn)
				})
			})
		}, func() seconds { return programOVN(b, pods) })
		row{"10,000 pods, from a ready description", ours,
			against("OVN", ours.median(), theirs.median()), atMost(over(ours.median(), theirs.median()), 0.2)}.print()
	})
	b.Run("flows", func(b *testing.B) {
		installFlows(b, 10_000, 9)
		installFlows(b, 100_000, 3)
	})
	b.Run("peers", func(b *testing.B) {
		resizeBridge(b, 250)
		resizeBridge(b, 5000)
	})
}

// interleave takes turns between two measurements, so that both meet the same noise.
func interleave(n int, first, second func() seconds) (a, b samples[seconds]) {
	for range n {
		a, b = append(a, first()), append(b, second())
	}
	return a, b
}

const bridgeName = "br-bench"

// withBridge measures on a new switch, and checks that this has left at least so many flows.
func withBridge(b *testing.B, least int, measure func(*ovstest.Switch, *of.Conn) seconds) seconds {
	ovs := ovstest.Start(b)
	defer ovs.Stop()
	conn, err := of.Dial(b.Context(), ovs.AddBridge(bridgeName))
	must(b, err)
	defer conn.Close()
	liveHeap()
	took := measure(ovs, conn)
	requireFlows(b, ovs, bridgeName, least)
	return took
}

func requireFlows(b *testing.B, ovs *ovstest.Switch, bridge string, least int) {
	var found int
	_, rest, _ := strings.Cut(ovs.Ofctl("dump-aggregate", bridge), "flow_count=")
	if _, err := fmt.Sscan(rest, &found); err != nil || found < least {
		b.Fatalf("%s has %d flows, and should have %d: %v", bridge, found, least, err)
	}
}

func install[K comparable](b *testing.B, m *mirror.Mirror[K], conn *of.Conn) {
	_, err := m.Attach(b.Context(), conn)
	must(b, err)
	_, err = m.Build(b.Context())
	must(b, err)
	for _, err := range m.Refused() {
		b.Fatal(err)
	}
}

// installFlows gives the mirror flows as values, and ovs-ofctl the same flows in a file.
func installFlows(b *testing.B, n, rounds int) {
	var program of.Program
	var text bytes.Buffer
	for i := range n {
		flow := of.Flow{Table: flows.Source, Priority: 100, Match: of.Match{of.SourceAddr(podAddress(i))},
			Actions: of.Actions{flows.RegClass.Set(uint32(i/podsPerPolicy + 1)), of.GotoTable(flows.Class)}}
		program.Flows = append(program.Flows, flow)
		fmt.Fprintln(&text, flow)
	}
	file := filepath.Join(b.TempDir(), "flows")
	must(b, os.WriteFile(file, text.Bytes(), 0o600))
	ours, theirs := interleave(rounds, func() seconds {
		return withBridge(b, n, func(_ *ovstest.Switch, conn *of.Conn) seconds {
			return timed(func() {
				m := mirror.New[int]()
				m.Set(0, program)
				install(b, m, conn)
			})
		})
	}, func() seconds {
		return withBridge(b, n, func(ovs *ovstest.Switch, _ *of.Conn) seconds {
			return timed(func() { ovs.Ofctl("--bundle", "add-flows", bridgeName, file) })
		})
	})
	row{fmt.Sprintf("%d,000 flows installed", n/1000), ours,
		against("`ovs-ofctl --bundle add-flows`", ours.median(), theirs.median()), atMost(over(ours.median(), theirs.median()), 1)}.print()
}
