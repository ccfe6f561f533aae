package placement

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line has another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// world is nodes and addresses, whose lists are fed back as the controller would.
type world struct {
	nodes     []Node
	addresses []Address
}

func newWorld(nodes, maxHeld, addresses int) *world {
	w := &world{}
	var all []int
	for i := range nodes {
		w.nodes, all = append(w.nodes, Node{MaxHeld: maxHeld, MaxListed: Unlimited, Applied: 1}), append(all, i)
	}
	for range addresses {
		w.addresses = append(w.addresses, Address{Candidates: all, Version: 1})
	}
	return w
}

// step places once, and counts the lists that changed and the holders among them.
func (w *world) step() (changed, moved int) {
	p := Place(w.nodes, w.addresses)
	for i := range w.addresses {
		a, list := &w.addresses[i], p.List(i)
		if !slices.Equal(a.Nodes, list) {
			changed++
		}
		if len(a.Nodes) > 0 && (len(list) == 0 || list[0] != a.Nodes[0]) {
			moved++
		}
		a.Nodes = list
	}
	return changed, moved
}

func (w *world) settle(t rapid.TB) (moves int) {
	t.Helper()
	for range 12 {
		changed, moved := w.step()
		if moves += moved; changed == 0 {
			return moves
		}
	}
	t.Fatalf("the lists do not settle: %+v", w)
	return moves
}

// held counts each node's addresses if a node, or -1 for none, failed and standbys took over.
func (w *world) held(failed int) []int {
	held := make([]int, len(w.nodes))
	for _, a := range w.addresses {
		if i := slices.IndexFunc(a.Nodes, func(n int) bool { return n != failed }); i >= 0 && !a.Uncounted {
			held[a.Nodes[i]]++
		}
	}
	return held
}

func (w *world) listed(node int) (count int) {
	for _, a := range w.addresses {
		if slices.Contains(a.Nodes, node) && !a.Uncounted {
			count++
		}
	}
	return count
}

func (w *world) disturb(t *rapid.T) {
	index := rapid.IntRange(0, len(w.nodes)-1)
	limit := rapid.SampledFrom([]int{0, 1, 2, 3, 5, 8, Unlimited, Unlimited})
	pool := func() []int {
		return slices.Sorted(slices.Values(rapid.SliceOfDistinct(index, rapid.ID).Draw(t, "pool")))
	}
	switch n := &w.nodes[index.Draw(t, "node")]; rapid.IntRange(0, 6).Draw(t, "change") {
	case 0:
		n.Health = rapid.SampledFrom([]Health{Serving, Serving, Unheard, Withdrawn, Dead}).Draw(t, "health")
	case 1:
		n.Draining = !n.Draining
	case 2:
		n.MaxHeld = limit.Draw(t, "held")
	case 3:
		n.MaxListed = limit.Draw(t, "listed")
	case 4:
		n.SeesDown = slices.DeleteFunc(pool(), func(i int) bool { return &w.nodes[i] == n })
		w.count()
	case 5:
		candidates := pool()
		for range rapid.IntRange(1, 8).Draw(t, "added") {
			w.addresses = append(w.addresses, Address{Candidates: candidates, Version: 1})
		}
	case 6:
		candidates := pool()
		for i := 0; i < len(w.addresses); i += 2 {
			w.addresses[i].Candidates = candidates
		}
	}
}

// count sets Downs from the nodes' views, as if all had been so for a while.
func (w *world) count() {
	for i := range w.nodes {
		w.nodes[i].Downs = 0
		for _, viewer := range w.nodes {
			if slices.Contains(viewer.SeesDown, i) {
				w.nodes[i].Downs++
			}
		}
		w.nodes[i].RecentDowns = w.nodes[i].Downs
	}
}

func TestAnyHistorySettlesWithinTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.IntRange(1, 6).Draw(t, "nodes"), Unlimited, rapid.IntRange(0, 12).Draw(t, "addresses"))
		for range 30 {
			w.disturb(t)
			w.settle(t)
			w.checkCaps(t)
			for _, a := range w.addresses {
				w.checkList(t, a)
			}
		}
	})
}

func (w *world) checkCaps(t *rapid.T) {
	for failed := -1; failed < len(w.nodes); failed++ {
		for i, held := range w.held(failed) {
			if n := w.nodes[i]; held > n.MaxHeld || w.listed(i) > n.MaxListed {
				t.Fatalf("without node %d, node %d holds %d and is listed %d times: %+v", failed, i, held, w.listed(i), w)
			}
		}
	}
}

func (w *world) checkList(t *rapid.T, a Address) {
	held := w.held(-1)
	for _, i := range a.Candidates {
		n := w.nodes[i]
		able := n.Health == Serving && !n.Draining && held[i] < min(n.MaxHeld, n.MaxListed)
		if able && (len(a.Nodes) == 0 || w.nodes[a.Nodes[0]].Health > Unheard || n.Downs < w.nodes[a.Nodes[0]].Downs) {
			t.Fatalf("node %d would be a better holder for %v: %+v", i, a.Nodes, w)
		}
	}
	for position, i := range a.Nodes {
		holder := a.Nodes[0]
		switch n := w.nodes[i]; {
		case position >= ListLength || slices.Index(a.Nodes, i) != position || !slices.Contains(a.Candidates, i):
			t.Fatalf("the list %v is malformed: %+v", a.Nodes, w)
		case n.Health < w.nodes[holder].Health:
			t.Fatalf("in %v, node %d is behind one that is worse off: %+v", a.Nodes, i, w)
		case n.Health == Serving && slices.Contains(n.SeesDown, holder):
			t.Fatalf("in %v, node %d sees the holder down: %+v", a.Nodes, i, w)
		}
	}
}

func spread(held []int) int { return slices.Max(held) - slices.Min(held) }

func TestSpreadAndRoomForAnyLoss(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, limit := rapid.IntRange(2, 7).Draw(t, "nodes"), rapid.IntRange(1, 12).Draw(t, "cap")
		w := newWorld(nodes, limit, rapid.IntRange(1, (nodes-1)*limit).Draw(t, "addresses"))
		// All at once, or one by one.
		all := w.addresses
		for n := rapid.SampledFrom([]int{1, len(all)}).Draw(t, "first"); n <= len(all); n++ {
			w.addresses = all[:n]
			if moves := w.settle(t); moves > 0 {
				t.Fatalf("a new address moved %d others", moves)
			}
		}
		before := w.held(-1)
		if spread(before) > 1 {
			t.Fatalf("uneven: %v", before)
		}
		dead := rapid.IntRange(0, nodes-1).Draw(t, "dead")
		byStandbys := w.held(dead)
		w.nodes[dead].Health = Dead
		moves, after := w.settle(t), w.held(-1)
		if moves != before[dead] || !slices.Equal(after, byStandbys) || slices.ContainsFunc(w.addresses, func(a Address) bool { return len(a.Nodes) == 0 }) {
			t.Fatalf("%d moves from %v to %v; the standbys had %v", moves, before, after, byStandbys)
		}
		if alive := slices.Delete(after, dead, dead+1); spread(alive) > 2 {
			t.Fatalf("uneven after the loss: %v", alive)
		}
		w.nodes[dead].Health = Serving
		if moves := w.settle(t); moves > 0 {
			t.Fatalf("%d addresses failed back", moves)
		}
	})
}

func TestLateNodesShareADeadNodesAddresses(t *testing.T) {
	w := newWorld(4, Unlimited, 30)
	for i := 1; i < 4; i++ {
		w.nodes[i].Health = Dead
	}
	for i := range 4 {
		w.nodes[i].Health = Serving
		w.settle(t)
	}
	if got := w.held(0); !slices.Equal(got, []int{0, 10, 10, 10}) {
		t.Errorf("node 0's addresses would spread as %v", got)
	}
}

func TestAddKeepsTheCaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.IntRange(1, 5).Draw(t, "nodes"), rapid.IntRange(1, 6).Draw(t, "cap"), 1)
		for range 8 {
			w.disturb(t)
		}
		w.settle(t)
		p := Place(w.nodes, w.addresses)
		for range 10 {
			added := Address{Candidates: w.addresses[0].Candidates}
			added.Nodes = p.Add(added)
			w.addresses = append(w.addresses, added)
			w.checkCaps(t)
		}
	})
}
