package announce

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
	"github.com/outflow-io/outflow/pkg/nudge"
)

// repeats are the pauses between the announcements of an address: five in three seconds.
var repeats = []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, 600 * time.Millisecond, 2 * time.Second}

const (
	// A long run of announcements starts with half of the usual queue of 1,000 packets, and goes
	// on in small bursts that leave its reader time to drain it.
	firstBurst, nextBurst = 512, 128
	burstPause            = time.Millisecond

	// linkRetry is the pace of trying again what has failed for a reason that no event ends.
	linkRetry = 5 * time.Second
)

// Conflict says that another machine has announced, or answered for, an address that we hold.
type Conflict struct {
	Link string
	Addr netip.Addr
	MAC  net.HardwareAddr
}

// Responder answers for a changing set of addresses. It is safe for concurrent use.
type Responder struct {
	onConflict func(Conflict)
	due        nudge.Signal // there are new announcements to send
	changed    nudge.Signal // the multicast groups may have to change
	disturbed  nudge.Signal // a link has changed
	unwatch    func()
	stop       context.CancelFunc
	workers    sync.WaitGroup

	mu    sync.Mutex
	held  map[netip.Addr]*holding
	wires map[string]*wire // by link; nil while the link is missing
}

type holding struct {
	link string
	sent int       // announcements so far
	next time.Time // of the next one; zero after the last
}

func (h *holding) restart() { h.sent, h.next = 0, time.Now() }

// NewResponder returns a Responder that holds nothing. It calls onConflict, which must not block
// but may use the Responder, for every packet in which another machine claims a held address.
func NewResponder(onConflict func(Conflict)) (*Responder, error) {
	disturbed := nudge.New()
	unwatch, err := notify.Watch(unix.NETLINK_ROUTE, []int{unix.RTNLGRP_LINK}, func(syscall.NetlinkMessage) bool { return true }, disturbed.Raise)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Responder{
		onConflict: onConflict, due: nudge.New(), changed: nudge.New(), disturbed: disturbed, unwatch: unwatch, stop: stop,
		held: map[netip.Addr]*holding{}, wires: map[string]*wire{},
	}
	r.workers.Go(func() { r.announceLoop(ctx) })
	r.workers.Go(func() { r.linkLoop(ctx) })
	return r, nil
}

// Hold starts to answer for addrs on a link, and announces those that were not held there before.
// An address is held on one link at a time. After an error, which means that the link cannot be
// used now, the addresses are still held, and are announced as soon as it can.
func (r *Responder) Hold(link string, addrs ...netip.Addr) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addr := range addrs {
		if h := r.held[addr]; h == nil || h.link != link {
			r.held[addr] = &holding{link: link, next: time.Now()}
			r.due.Raise()
			r.changed.Raise()
		}
	}
	if r.wires[link] != nil || len(addrs) == 0 {
		return nil
	}
	return r.refresh(link)
}

// Release gives addresses up. Nothing is sent for them once it has returned.
func (r *Responder) Release(addrs ...netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addr := range addrs {
		if r.held[addr] != nil {
			delete(r.held, addr)
			r.changed.Raise()
		}
	}
}

// Announce starts the announcements again for those of addrs that are held.
func (r *Responder) Announce(addrs ...netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addr := range addrs {
		if h := r.held[addr]; h != nil {
			h.restart()
			r.due.Raise()
		}
	}
}

// Held returns the addresses that are held, sorted.
func (r *Responder) Held() []netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Keys(r.held), netip.Addr.Compare)
}

// Close releases everything.
func (r *Responder) Close() {
	r.unwatch()
	r.stop()
	r.workers.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.wires {
		w.close()
	}
	clear(r.wires)
	clear(r.held)
}

func (r *Responder) receive(link string, m message) {
	r.mu.Lock()
	h, w := r.held[m.subject], r.wires[link]
	ours := h != nil && h.link == link && w != nil && m.sender != w.mac
	if ours && m.question {
		w.send(m.answer(w.mac))
	}
	r.mu.Unlock()
	if ours && !m.question {
		r.onConflict(Conflict{link, m.subject, m.sender[:]})
	}
}

func (r *Responder) announceLoop(ctx context.Context) {
	for ctx.Err() == nil {
		addrs, next := r.dueNow()
		for size := firstBurst; len(addrs) > 0; size = nextBurst {
			size = min(size, len(addrs))
			r.announce(addrs[:size])
			addrs = addrs[size:]
			time.Sleep(burstPause)
		}
		var timer <-chan time.Time
		if !next.IsZero() {
			timer = time.After(time.Until(next))
		}
		select {
		case <-timer:
		case <-r.due:
		case <-ctx.Done():
		}
	}
}

// dueNow returns the addresses to announce, and when to ask again. It schedules their repeats.
func (r *Responder) dueNow() (addrs []netip.Addr, next time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for addr, h := range r.held {
		if !h.next.IsZero() && !h.next.After(now) {
			addrs = append(addrs, addr)
			h.next = time.Time{}
			if h.sent < len(repeats) {
				h.next = now.Add(repeats[h.sent])
			}
			h.sent++
		}
		if !h.next.IsZero() && (next.IsZero() || h.next.Before(next)) {
			next = h.next
		}
	}
	return addrs, next
}

func (r *Responder) announce(addrs []netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addr := range addrs {
		if h := r.held[addr]; h != nil && r.wires[h.link] != nil {
			w := r.wires[h.link]
			w.send(announcement(addr, w.mac))
		}
	}
}

// linkLoop does what is too slow for Hold: it follows the links, and joins multicast groups.
func (r *Responder) linkLoop(ctx context.Context) {
	groups := memberships{socketOf: map[group]int{}, load: map[int]int{}}
	defer groups.sync(nil)
	ticker := time.NewTicker(linkRetry)
	defer ticker.Stop()
	for complete := true; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
			complete = groups.sync(r.survey())
		case <-r.disturbed:
			r.refreshAll()
		case <-ticker.C:
			r.refreshAll()
			if !complete {
				r.changed.Raise()
			}
		}
	}
}

// survey closes the links on which nothing is held, and returns the groups that the others need.
func (r *Responder) survey() map[group]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	groups, used := map[group]bool{}, map[string]bool{}
	for addr, h := range r.held {
		used[h.link] = true
		if w := r.wires[h.link]; w != nil && addr.Is6() {
			groups[group{w.index, solicitedNode(addr)}] = true
		}
	}
	for link, w := range r.wires {
		if !used[link] {
			w.close()
			delete(r.wires, link)
		}
	}
	return groups
}

func (r *Responder) refreshAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for link := range r.wires {
		_ = r.refresh(link) // Hold reports it
	}
}

// refresh announces a link's addresses again if it has come back or changed. It needs the lock.
func (r *Responder) refresh(link string) error {
	w, renewed, err := refresh(r.wires[link], link, func(m message) { r.receive(link, m) })
	r.wires[link] = w
	if renewed {
		for _, h := range r.held {
			if h.link == link {
				h.restart()
			}
		}
		r.due.Raise()
		r.changed.Raise()
	}
	return err
}
