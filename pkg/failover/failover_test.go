package failover_test

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/outflow-io/outflow/pkg/failover" //nolint:staticcheck // The tables are made of its words.
	"github.com/outflow-io/outflow/pkg/plan"
)

const (
	self          = plan.Self
	a, b, plainly = plan.NodeID(1), plan.NodeID(2), plan.NodeID(3)
)

func TestWhoHolds(t *testing.T) {
	for session, want := range map[Session]bool{Up: false, Starting: false, Hidden: true, Down: true} {
		if got := (List{a, self, b}).Holds(Sessions{a: session, b: Up}); got != want {
			t.Errorf("behind a session in state %d: holds is %t", session, got)
		}
	}
}

func TestStandings(t *testing.T) {
	const long, short = time.Minute, time.Second
	for name, test := range map[string]struct {
		from     Standing
		lists    []List
		sessions Sessions
		listened time.Duration
		stale    bool
		want     Standing
	}{
		"a new gateway serves at once":               {Withdrawn, nil, Sessions{a: Starting}, 0, false, Serving},
		"so does the only one":                       {Withdrawn, []List{{self}}, Sessions{plainly: Starting}, 0, false, Serving},
		"and one behind a live holder":               {Withdrawn, []List{{a, self}}, Sessions{a: Up}, 0, false, Serving},
		"but not on lists that may be old":           {Withdrawn, []List{{a, self}}, Sessions{a: Up}, long, true, Withdrawn},
		"a replaced holder stays hidden":             {Withdrawn, []List{{self, a}}, Sessions{a: Up}, long, false, Withdrawn},
		"and waits to hear whether it was":           {Withdrawn, []List{{self, a}}, Sessions{a: Starting, plainly: Up}, short, false, Withdrawn},
		"it returns if nobody else is left":          {Withdrawn, []List{{self, a}}, Sessions{a: Down, plainly: Up}, long, true, Serving},
		"even if that takes another address back":    {Withdrawn, []List{{self, a}, {self, b}}, Sessions{a: Up, b: Down}, long, false, Serving},
		"two hidden nodes do not wait for ever":      {Withdrawn, []List{{self, a}}, Sessions{a: Hidden}, long, true, Serving},
		"a node that hears nobody serves its pods":   {Withdrawn, []List{{self, a}}, Sessions{a: Down}, long, true, Alone},
		"a holder that is cut off hides":             {Serving, []List{{self, a}}, Sessions{a: Down, plainly: Down}, long, false, Alone},
		"one peer is enough to stay":                 {Serving, []List{{self, a}}, Sessions{a: Down, plainly: Up}, long, true, Serving},
		"after the cut it waits for its standby":     {Alone, []List{{self, a}}, Sessions{a: Down, plainly: Up}, short, false, Alone},
		"and finds itself replaced":                  {Alone, []List{{self, a}}, Sessions{a: Up, plainly: Up}, short, false, Withdrawn},
		"or that the standby is dead":                {Alone, []List{{self, a}}, Sessions{a: Down, plainly: Up}, long, false, Serving},
		"the survivor shows itself to a returner":    {Alone, []List{{a, self}}, Sessions{a: Hidden}, 0, true, Serving},
		"while the returner waits to see it do that": {Withdrawn, []List{{self, a}}, Sessions{a: Hidden}, short, true, Withdrawn},
	} {
		view := View{Lists: slices.Values(test.lists), Sessions: test.sessions, Able: true, Fresh: !test.stale, Listened: test.listened}
		if got := test.from.Next(view); got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
		if view.Able = false; test.from.Next(view) != Withdrawn {
			t.Errorf("%s: not withdrawn without flows or uplink", name)
		}
	}
}

// wire is what the network would see of a keeper.
type wire struct {
	sync.Mutex
	held      map[netip.Addr]string
	announced int
}

func (w *wire) Hold(link string, addrs ...netip.Addr) error {
	w.Lock()
	defer w.Unlock()
	for _, addr := range addrs {
		w.held[addr] = link
		w.announced++
	}
	return nil
}

func (w *wire) Release(addrs ...netip.Addr) {
	w.Lock()
	defer w.Unlock()
	maps.DeleteFunc(w.held, func(addr netip.Addr, _ string) bool { return slices.Contains(addrs, addr) })
}

func (w *wire) Announce(addrs ...netip.Addr) {
	w.Lock()
	defer w.Unlock()
	for _, addr := range addrs {
		if w.held[addr] != "" {
			w.announced++
		}
	}
}

func (w *wire) expect(t *testing.T, when string, held, announced int) {
	t.Helper()
	synctest.Wait()
	w.Lock()
	defer w.Unlock()
	if len(w.held) != held || w.announced != announced {
		t.Errorf("%s: %d held and %d announced, want %d and %d", when, len(w.held), w.announced, held, announced)
	}
	w.announced = 0
}

var addr = netip.MustParseAddr("192.0.2.130")

func listing(list ...plan.NodeID) Update {
	return Update{Able: true, Fresh: true, Duties: map[plan.TunnelID]Duty{7: {List: list, Addrs: []netip.Addr{addr}, Link: "eth0"}}}
}

func serving(list ...plan.NodeID) (*Keeper, *wire) {
	w := &wire{held: map[netip.Addr]string{}}
	k := NewKeeper(w, func() {})
	k.Resume()
	for _, peer := range []plan.NodeID{a, plainly} {
		k.Expect(peer)
		k.SetLive(peer, true)
	}
	k.Update(listing(list...))
	return k, w
}

func TestAStandbyTakesOverAndRepeatsAfterTheRuling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, w := serving(a, self)
		w.expect(t, "standing by", 0, 0)
		k.SetLive(a, false)
		w.expect(t, "after the holder died", 1, 1)
		k.Update(listing(self, a))
		w.expect(t, "after the new list", 1, 1)
		k.SetLive(a, true)
		w.expect(t, "after the old holder returned", 1, 1)
		k.Update(listing())
		w.expect(t, "off the list", 0, 0)
		if got := k.Status().Takeovers; got != 1 {
			t.Errorf("%d takeovers", got)
		}
	})
}

func TestATakeoverCountsEvenIfTheRulingComesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for wait, want := range map[time.Duration]uint64{100 * time.Millisecond: 1, time.Minute: 0} {
			k, _ := serving(a, self)
			k.Update(listing(self, a))
			time.Sleep(wait)
			if k.SetLive(a, false); k.Status().Takeovers != want {
				t.Errorf("the old holder died after %s: %d takeovers", wait, k.Status().Takeovers)
			}
		}
	})
}

func TestASessionThatNeverStartsCountsAsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, w := serving()
		k.Expect(b)
		k.Update(listing(b, self))
		w.expect(t, "while it may be starting", 0, 0)
		<-time.After(2 * Settle)
		k.Update(Update{Able: true, Fresh: true})
		w.expect(t, "later", 1, 1)
	})
}

func TestAClaimIsAnsweredOnlyOnFreshLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, w := serving(self, a)
		w.expect(t, "holding", 1, 1)
		k.Contest(addr)
		<-time.After(time.Second)
		w.expect(t, "defending", 1, 1)

		k.Update(Update{Able: true})
		k.Contest(addr)
		<-time.After(time.Minute)
		k.Update(Update{Able: true})
		w.expect(t, "cut off from the API server", 0, 0)
		k.SetLive(a, false)
		w.expect(t, "after the claimant died", 1, 1)
	})
}

func TestAStalledLoopDoesNotDefend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, w := serving(self, a)
		<-time.After(10 * time.Second)
		k.Contest(addr)
		w.expect(t, "after a claim", 0, 1)
		k.Update(Update{Able: true, Fresh: true})
		w.expect(t, "when the loop goes on with the old list", 0, 0)
	})
}
