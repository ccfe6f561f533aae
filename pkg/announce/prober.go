package announce

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
)

// Silence is counted in ticks, not read from the clock, so that a pause of this process does not
// make a neighbour look dead.
const (
	tick       = 100 * time.Millisecond
	probeTicks = 2
	deadTicks  = 7
	// sourceTicks is how long a link's addresses are trusted. Listing them is the costly part.
	sourceTicks = 100
)

// Neighbour is an address on a link.
type Neighbour struct {
	Link string
	Addr netip.Addr
}

func (n Neighbour) String() string { return n.Addr.String() + " dev " + n.Link }

// State is what is known of a neighbour.
type State uint8

// A neighbour is Unknown until it first answers, or has been silent for long enough to be Dead.
const (
	Unknown State = iota
	Alive
	Dead
)

func (s State) String() string { return [...]string{"unknown", "alive", "dead"}[s] }

// Prober asks a changing set of neighbours for their MAC every 200 ms, and takes one for dead after
// 700 ms of silence. It is safe for concurrent use.
//
// The kernel sees the answers too. That resolves an IPv4 router on a link without an address even
// if it ignores the kernel's own requests, which come from an address of another network.
type Prober struct {
	onChange func(Neighbour, State)
	// ticker runs only while there are neighbours.
	ticker *time.Ticker
	stop   context.CancelFunc
	worker sync.WaitGroup

	mu      sync.Mutex
	targets map[Neighbour]*target
	wires   map[string]*wire // by link; nil while the link is missing
}

type target struct {
	state  State
	mac    mac
	silent int        // ticks since its last answer
	source netip.Addr // ours, to ask from
}

// NewProber returns a Prober with no neighbours. It calls onChange, which must not block but may use
// the Prober, when a neighbour's state changes. Calls can overtake each other; State has the last word.
func NewProber(onChange func(Neighbour, State)) *Prober {
	ctx, stop := context.WithCancel(context.Background())
	p := &Prober{onChange: onChange, ticker: time.NewTicker(tick), stop: stop, targets: map[Neighbour]*target{}, wires: map[string]*wire{}}
	p.ticker.Stop()
	p.worker.Go(func() { p.run(ctx) })
	return p
}

// Set replaces the neighbours to probe. Those that stay keep their state, and new ones are asked at once.
func (p *Prober) Set(neighbours ...Neighbour) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, used := p.targets, map[string]bool{}
	if len(neighbours) == 0 {
		p.ticker.Stop()
	} else if len(old) == 0 {
		p.ticker.Reset(tick)
	}
	p.targets = make(map[Neighbour]*target, len(neighbours))
	for _, n := range neighbours {
		used[n.Link] = true
		if p.targets[n] = old[n]; old[n] == nil {
			p.targets[n] = &target{}
			p.refresh(n.Link)
			p.probe(n)
		}
	}
	for link, w := range p.wires {
		if !used[link] {
			w.close()
			delete(p.wires, link)
		}
	}
}

// State returns Unknown for a neighbour that is not being probed.
func (p *Prober) State(n Neighbour) State {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.targets[n]; t != nil {
		return t.state
	}
	return Unknown
}

// Close stops probing.
func (p *Prober) Close() {
	p.stop()
	p.worker.Wait()
	p.Set()
}

func (p *Prober) run(ctx context.Context) {
	for count := 1; ; count++ {
		select {
		case <-ctx.Done():
			return
		case <-p.ticker.C:
			for _, n := range p.tick(count) {
				p.onChange(n, Dead)
			}
		}
	}
}

func (p *Prober) tick(count int) (died []Neighbour) {
	p.mu.Lock()
	defer p.mu.Unlock()
	probing := count%probeTicks == 0
	if probing {
		for link := range p.wires {
			p.refresh(link)
		}
	}
	for n, t := range p.targets {
		if t.silent++; t.silent >= deadTicks && t.state != Dead {
			t.state = Dead
			died = append(died, n)
		}
		if count%sourceTicks == 0 {
			t.source = netip.Addr{}
		}
		if probing {
			p.probe(n)
		}
	}
	return died
}

// refresh needs the lock. A link that cannot be used leaves its neighbours to die of silence.
func (p *Prober) refresh(link string) {
	w, renewed, _ := refresh(p.wires[link], link, func(m message) { p.receive(link, m) })
	p.wires[link] = w
	for n, t := range p.targets {
		if renewed && n.Link == link {
			t.source = netip.Addr{}
		}
	}
}

// probe spares the network a broadcast for as long as the neighbour answers at its known MAC.
func (p *Prober) probe(n Neighbour) {
	w, t := p.wires[n.Link], p.targets[n]
	if w == nil {
		return
	}
	if !t.source.IsValid() {
		t.source = sourceFor(n.Addr, w.linkState)
	}
	to := broadcast
	if t.state == Alive && t.silent <= probeTicks {
		to = t.mac
	}
	w.send(frame{message{question: true, subject: n.Addr, sender: w.mac, peer: t.source}, to})
}

func (p *Prober) receive(link string, m message) {
	if m.question {
		return
	}
	n := Neighbour{link, m.subject}
	p.mu.Lock()
	t := p.targets[n]
	revived := t != nil && t.state != Alive
	if t != nil {
		t.state, t.mac, t.silent = Alive, m.sender, 0
	}
	p.mu.Unlock()
	if revived {
		p.onChange(n, Alive)
	}
}

// sourceFor picks the link's address in the neighbour's network, or for IPv6 its link-local one.
// Without one, IPv4 asks from 0.0.0.0 (RFC 5227), and IPv6 from the address that the MAC would give.
func sourceFor(neighbour netip.Addr, link linkState) netip.Addr {
	addrs, _ := netlink.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: link.index}}, netlink.FAMILY_ALL)
	for _, a := range addrs {
		own, _ := netipx.FromStdIPNet(a.IPNet)
		if neighbour.Is4() && own.Contains(neighbour) || neighbour.Is6() && own.Addr().Is6() && own.Addr().IsLinkLocalUnicast() {
			return own.Addr()
		}
	}
	if neighbour.Is4() {
		return netip.IPv4Unspecified()
	}
	m := link.mac
	return netip.AddrFrom16([16]byte{0xfe, 0x80, 8: m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
}
