package failover

import (
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/outflow-io/outflow/pkg/plan"
)

// defenceDelay is the wait before a holder answers another's claim. In a planned move the new
// holder can be heard before the new list arrives, and must not be contradicted.
const defenceDelay = 200 * time.Millisecond

// stalled is how long the loop may be silent, as behind a hung switch, before its lists count as stale.
const stalled = 3 * time.Second

// Announcer draws addresses' traffic to a link.
type Announcer interface {
	Hold(link string, addrs ...netip.Addr) error
	Release(addrs ...netip.Addr)
	Announce(addrs ...netip.Addr)
}

// Duty is an address whose list has this node.
type Duty struct {
	List List
	// Addrs are answered for on Link. An address that the host owns has none.
	Addrs []netip.Addr
	Link  string
}

// Keeper acts on the decisions of this package. It takes over on the goroutine that hears of a
// peer's death, so that a failover never waits for the agent's loop. It is safe for concurrent use.
type Keeper struct {
	announcer Announcer
	wake      func()

	mu       sync.Mutex
	standing Standing
	duties   map[plan.TunnelID]Duty
	held     map[plan.TunnelID]Duty
	sessions Sessions
	started  map[plan.NodeID]time.Time
	// since is the start of View.Listened.
	since time.Time
	// updated is when the loop last said whether the lists are fresh.
	updated              time.Time
	able, fresh, yielded bool
	contested            map[netip.Addr]bool
	takeovers            uint64
	inherited            map[plan.NodeID]inheritance
}

// inheritance counts the addresses that new lists have just brought from a peer that seems alive.
// The controller can hear of a death from a third node before this one's session has timed out.
type inheritance struct {
	addresses uint64
	until     time.Time
}

// NewKeeper returns a withdrawn Keeper. It calls wake when its Status may have changed.
func NewKeeper(announcer Announcer, wake func()) *Keeper {
	return &Keeper{
		announcer: announcer, wake: wake,
		duties: map[plan.TunnelID]Duty{}, held: map[plan.TunnelID]Duty{},
		sessions: Sessions{}, started: map[plan.NodeID]time.Time{}, contested: map[netip.Addr]bool{},
		inherited: map[plan.NodeID]inheritance{},
	}
}

// Status is a Keeper's state at one moment.
type Status struct {
	Standing Standing
	Held     int
	// Takeovers counts the addresses that fell to this node when a peer's session failed.
	Takeovers uint64
}

// Status returns the present state.
func (k *Keeper) Status() Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	return Status{k.standing, len(k.held), k.takeovers}
}

// Session returns the state of a peer's session.
func (k *Keeper) Session(peer plan.NodeID) Session {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.sessions[peer]
}

// Holds reports whether this node holds an address.
func (k *Keeper) Holds(id plan.TunnelID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, ok := k.held[id]
	return ok
}

// Resume continues the service of an agent whose datapath is still in place.
func (k *Keeper) Resume() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.standing, k.able = Serving, true
}

// Update is news from the agent's loop.
type Update struct {
	// Duties has the changed ones. One with no list has ended.
	Duties      map[plan.TunnelID]Duty
	Able, Fresh bool
}

// Update takes the loop's news and the passing of time.
func (k *Keeper) Update(u Update) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now, timedOut := time.Now(), false
	if u.Able && !k.able {
		k.since = now
	}
	k.updated = now
	k.able, k.fresh, k.yielded = u.Able, u.Fresh, k.yielded && !u.Fresh
	for peer, since := range k.started {
		if now.Sub(since) >= Settle+Settle/2 {
			k.note(peer, Down)
			timedOut = true
		}
	}
	var again []netip.Addr
	for id, duty := range u.Duties {
		// A standby that was cut from us may have announced; a new list is the arbiter's ruling on that.
		if old, ok := k.held[id]; ok && !slices.Equal(old.List, duty.List) {
			again = append(again, duty.Addrs...)
		}
		k.inherit(k.duties[id].List, duty.List, now)
		if delete(k.duties, id); len(duty.List) > 0 {
			k.duties[id] = duty
		}
	}
	if k.restand() || timedOut {
		k.holdAll()
	}
	k.hold(slices.Collect(maps.Keys(u.Duties)))
	k.announcer.Announce(again...)
}

func (k *Keeper) inherit(old, list List, now time.Time) {
	if len(old) == 0 || len(list) == 0 || list[0] != plan.Self || k.sessions[old[0]] != Up {
		return
	}
	k.inherited[old[0]] = inheritance{k.inherited[old[0]].count(now) + 1, now.Add(Settle)}
}

func (i inheritance) count(now time.Time) uint64 {
	if now.After(i.until) {
		return 0
	}
	return i.addresses
}

// Expect notes that a peer's session is about to start, unless it is up.
func (k *Keeper) Expect(peer plan.NodeID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sessions[peer] != Up {
		k.sessions[peer], k.started[peer] = Starting, time.Now()
	}
}

// Forget ends a peer's session.
func (k *Keeper) Forget(peer plan.NodeID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.sessions, peer)
	delete(k.started, peer)
}

// SetLive takes a port's liveness as OpenFlow reports it.
func (k *Keeper) SetLive(peer plan.NodeID, live bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	state, known := k.sessions[peer]
	if !known || live == (state == Up) {
		return
	}
	if live {
		k.note(peer, Up)
	} else {
		k.note(peer, Down)
		k.yielded = false // That may have been the node that we yielded to.
	}
	before := len(k.held)
	k.restand()
	k.holdAll()
	if !live {
		k.takeovers += uint64(max(len(k.held)-before, 0)) + k.inherited[peer].count(time.Now())
		delete(k.inherited, peer)
	} else {
		k.announceShared(peer)
	}
	k.wake()
}

// SetHeard tells a hidden peer from a silent one, which liveness cannot.
func (k *Keeper) SetHeard(peer plan.NodeID, heard bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	// A Starting session that is heard may be a moment from Up, so it is left to time out.
	switch state, known := k.sessions[peer]; {
	case known && state == Down && heard:
		k.note(peer, Hidden)
	case state == Hidden && !heard:
		k.note(peer, Down)
	}
}

func (k *Keeper) note(peer plan.NodeID, state Session) {
	if state >= Hidden && k.standing != Serving && k.sessions.count(Down) == len(k.sessions) {
		k.since = time.Now()
	}
	k.sessions[peer] = state
	delete(k.started, peer)
}

// announceShared repeats the addresses for which a returning peer may have spoken while it was away.
func (k *Keeper) announceShared(peer plan.NodeID) {
	var addrs []netip.Addr
	for _, duty := range k.held {
		if slices.Contains(duty.List, peer) {
			addrs = append(addrs, duty.Addrs...)
		}
	}
	k.announcer.Announce(addrs...)
}

// Contest takes another machine's claim to a held address. A node with fresh lists knows better
// and says so. One without has probably been replaced, and withdraws.
func (k *Keeper) Contest(addr netip.Addr) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.fresh || time.Since(k.updated) > stalled {
		k.yielded = true
		k.restand()
		k.holdAll()
		return
	}
	if len(k.contested) == 0 {
		time.AfterFunc(defenceDelay, k.defend)
	}
	k.contested[addr] = true
}

func (k *Keeper) defend() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.announcer.Announce(slices.Collect(maps.Keys(k.contested))...)
	clear(k.contested)
}

// restand moves to the next standing and reports whether that is another.
func (k *Keeper) restand() bool {
	view := View{
		Sessions: k.sessions, Able: k.able, Fresh: k.fresh, Yielded: k.yielded, Listened: time.Since(k.since),
		Lists: func(yield func(List) bool) {
			for _, duty := range k.duties {
				if !yield(duty.List) {
					return
				}
			}
		},
	}
	next := k.standing.Next(view)
	if next == k.standing {
		return false
	}
	slog.Info("Standing changed", "from", k.standing, "to", next)
	k.standing = next
	k.wake()
	return true
}

func (k *Keeper) holdAll() {
	k.hold(slices.AppendSeq(slices.Collect(maps.Keys(k.held)), maps.Keys(k.duties)))
}

// hold makes the announcer answer for just those of the addresses that fall to this node.
func (k *Keeper) hold(ids []plan.TunnelID) {
	var release []netip.Addr
	take := map[string][]netip.Addr{}
	for _, id := range ids {
		old, had := k.held[id]
		duty, holds := k.duties[id]
		holds = holds && k.standing != Withdrawn && duty.List.Holds(k.sessions)
		if delete(k.held, id); holds {
			k.held[id] = duty
		}
		if had && holds && old.Link == duty.Link && slices.Equal(old.Addrs, duty.Addrs) {
			continue
		}
		release = append(release, old.Addrs...)
		if holds && len(duty.Addrs) > 0 {
			take[duty.Link] = append(take[duty.Link], duty.Addrs...)
		}
	}
	k.announcer.Release(release...)
	for link, addrs := range take {
		if err := k.announcer.Hold(link, addrs...); err != nil {
			slog.Warn("Cannot announce addresses yet", "link", link, "error", err)
		}
	}
}
