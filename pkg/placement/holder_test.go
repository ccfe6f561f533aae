package placement

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// In these tests a, b and c are gateway nodes, and p and q only send.
const a, b, c, p, q = 0, 1, 2, 3, 4

func dispute(candidates, list []int) *world {
	w := newWorld(5, Unlimited, 0)
	w.addresses = []Address{{Candidates: candidates, Nodes: list, Version: 1}}
	return w
}

func TestArbiter(t *testing.T) {
	type views map[int][]int
	ab, abc := []int{a, b}, []int{a, b, c}
	tests := []struct {
		name       string
		list       []int
		candidates []int
		down       views
		change     func(nodes []Node)
		want       []int
	}{
		{name: "the standby's word is enough", list: abc, down: views{b: {a}}, want: []int{b, c}},
		{name: "holder and standby cut apart", list: ab, down: views{a: {b}, b: {a}}, want: []int{a}},
		{name: "a third node reaches both", list: abc, down: views{a: {b}, b: {a}}, want: []int{c, a}},
		{name: "a source cut from the holder", list: ab, down: views{p: {a}}, want: []int{b, a}},
		{name: "a source cut from the standby", list: ab, down: views{p: {b}}, want: ab},
		{name: "a source cut from all", list: ab, down: views{p: {a, b}}, want: ab},
		{name: "one source for each", list: ab, down: views{p: {a}, q: {b}}, want: ab},
		{name: "a takeover beats a stale report", list: ab, down: views{b: {a}, p: {b}}, want: []int{b}},
		{name: "both standbys' seniors are dead", list: abc, down: views{c: {a, b}, p: {a, b}}, want: []int{c}},
		{name: "a withdrawn holder", list: ab, change: func(n []Node) { n[a].Health = Withdrawn }, want: []int{b}},
		{name: "only a withdrawn node is left", list: ab, change: func(n []Node) { n[a].Health, n[b].Health = Dead, Withdrawn }, want: []int{b, a}},
		{name: "all are dead", list: ab, change: func(n []Node) { n[a].Health, n[b].Health = Dead, Dead }, want: ab},
		{name: "all agents are silent", list: ab, change: func(n []Node) { n[a].Health, n[b].Health = Unheard, Unheard }, want: ab},
		{name: "the holder's agent is silent", list: ab, change: func(n []Node) { n[a].Health = Unheard }, want: []int{b}},
		{name: "silent, but the standby is dead", list: ab, down: views{p: {b}}, change: func(n []Node) { n[a].Health = Unheard }, want: []int{a}},
		{name: "drain", list: ab, change: func(n []Node) { n[a].Draining = true }, want: []int{b}},
		{name: "drain waits for the standby's flows", list: ab, change: func(n []Node) { n[a].Draining, n[b].Applied = true, 0 }, want: ab},
		{name: "drain waits for its tunnels", list: ab, change: func(n []Node) { n[a].Draining, n[b].Starting = true, true }, want: ab},
		{name: "drain first lists a standby", list: []int{a}, candidates: ab, change: func(n []Node) { n[a].Draining = true }, want: ab},
		{name: "drain with nowhere to go", list: []int{a}, change: func(n []Node) { n[a].Draining = true }, want: []int{a}},
		{name: "an unlabelled holder first lists a standby", list: []int{a}, candidates: []int{b}, want: ab},
		{name: "an unlabelled holder hands over", list: ab, candidates: []int{b}, want: []int{b}},
		{name: "the last node is unlabelled", list: []int{a}, candidates: []int{}, want: nil},
	}
	for _, test := range tests {
		if test.candidates == nil {
			test.candidates = test.list
		}
		w := dispute(test.candidates, test.list)
		for viewer, down := range test.down {
			w.nodes[viewer].SeesDown = down
		}
		w.count()
		if test.change != nil {
			test.change(w.nodes)
		}
		if w.step(); !slices.Equal(w.addresses[0].Nodes, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, w.addresses[0].Nodes, test.want)
		}
	}
}

// A cut is reported by each side in any order, and so is its repair.
func TestReportsInAnyOrderDoNotFlap(t *testing.T) {
	type report struct{ viewer, node int }
	var paths []report
	for _, node := range []int{a, b, c} {
		for viewer := node + 1; viewer <= q; viewer++ {
			paths = append(paths, report{viewer, node})
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		gateways := []int{a, b, c}[:rapid.IntRange(2, 3).Draw(t, "gateways")]
		w := dispute(gateways, gateways)
		var reports []report
		for _, cut := range rapid.SliceOfNDistinct(rapid.SampledFrom(paths), 1, 3, rapid.ID).Draw(t, "cuts") {
			if reports = append(reports, cut); cut.viewer <= c {
				reports = append(reports, report{cut.node, cut.viewer})
			}
		}
		for _, r := range rapid.Permutation(reports).Draw(t, "order") {
			w.nodes[r.viewer].SeesDown = append(w.nodes[r.viewer].SeesDown, r.node)
			w.count()
			if moves := w.settle(t); moves > 1 {
				t.Fatalf("one report caused %d moves", moves)
			}
		}
		for _, r := range rapid.Permutation(reports).Draw(t, "repair") {
			viewer := &w.nodes[r.viewer]
			viewer.SeesDown = slices.DeleteFunc(viewer.SeesDown, func(node int) bool { return node == r.node })
			w.nodes[r.node].Downs--
			if w.settle(t) > 0 {
				t.Fatalf("a repair moved the address: %+v", w)
			}
		}
		if w.count(); w.settle(t) > 0 || len(w.addresses[0].Nodes) != len(gateways) {
			t.Fatalf("after the repair: %+v", w)
		}
	})
}
