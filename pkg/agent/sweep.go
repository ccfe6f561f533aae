package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/conntrack"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// sweeper removes the conntrack entries that the plan has outdated. No leak depends on it: the
// packets of such a connection are dropped until then. Reading the table can take long, so that
// and the deleting are done beside the loop, and only the judging in it.
type sweeper struct {
	sweep
	// served has the zones of the addresses and gateway pods that this node serves.
	served map[uint16]bool
	// listing delivers the sweep that is under way, if one is.
	listing chan listed
	// rested is when the next may begin.
	rested    time.Time
	allowance *rate.Limiter

	mu sync.Mutex
	// told are the translations that other nodes have said are over.
	told []translations
}

// sweep is the work that has piled up.
type sweep struct {
	due, unguarded bool
	released       []plan.Release
	over           []translations
}

// translations are a pod's connections in one of the bridge's zones or, with no source, all of them.
type translations struct {
	zone   uint16
	source netip.Addr
}

type listed struct {
	sweep
	suspects []conntrack.Entry
	err      error
	took     time.Duration
}

// After a listing the sweeper rests, so that a burst of changes costs a bounded share of a core.
// Even an empty table takes milliseconds, because the kernel locks each of its buckets.
const (
	breather          = 4 // times as long as it worked
	listingsPerSecond = 1
	listingsAtOnce    = 5
)

func (s *sweeper) note(config settings.Settings, changes plan.Changes) {
	if s.served == nil {
		s.served, s.allowance = map[uint16]bool{}, rate.NewLimiter(listingsPerSecond, listingsAtOnce)
	}
	serve := func(id plan.TunnelID, served bool) {
		zone := config.Zone(uint32(id))
		if s.served[zone] && !served {
			s.over = append(s.over, translations{zone: zone})
		}
		if delete(s.served, zone); served {
			s.served[zone] = true
		}
	}
	for i, part := range slices.Concat(changes.Gone, changes.Set) {
		present := i >= len(changes.Gone)
		switch part := part.(type) {
		case *plan.Address:
			serve(part.ID, present && part.Served)
		case *plan.Link:
			serve(part.ID, present)
		case *plan.Node, *plan.Class, *plan.Source:
			s.due = true
		}
	}
	s.released = append(s.released, changes.Released...)
}

// hearForgets takes other nodes' word that a pod has stopped using an address.
func (a *Agent) hearForgets(conn *of.Conn) {
	for s := &a.sweeper; ; {
		select {
		case <-conn.Done():
			return
		case packet := <-conn.PacketIns():
			if id, source, ok := flows.ParseForget(packet.Frame); ok {
				s.mu.Lock()
				s.told = append(s.told, translations{a.Settings.Zone(uint32(id)), source})
				s.mu.Unlock()
				a.wake()
			}
		}
	}
}

// sweep judges a finished listing, and starts the next if one is due.
func (a *Agent) sweep(ctx context.Context) {
	s := &a.sweeper
	if a.firewallFault != nil {
		return
	}
	if len(s.listing) > 0 {
		l := <-s.listing
		s.listing = nil
		a.judge(ctx, l)
	}
	s.mu.Lock()
	s.over, s.told = append(s.over, s.told...), nil
	s.mu.Unlock()
	if s.listing != nil || !s.due && len(s.released)+len(s.over) == 0 {
		return
	}
	over := map[translations]bool{}
	for _, t := range s.over {
		if t.source.IsValid() || !s.served[t.zone] {
			over[t] = true
		}
	}
	work, node, conn, outcome, rested := s.sweep, a.planner.Node(), a.ovs.conn, make(chan listed, 1), s.rested
	s.sweep, s.listing = sweep{}, outcome
	a.background.Go(func() {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(rested)):
		}
		began := time.Now()
		// The kernel datapath's zones are in this table too. OVS could flush them, but it would
		// read the table on the thread that also has to notice a dead gateway.
		suspects, err := conntrack.List(func(e conntrack.Entry) bool {
			return host.Suspect(a.Settings, node, e) || over[translations{zone: e.Zone}] || over[translations{e.Zone, e.Original.From.Addr()}]
		})
		if a.Datapath == "netdev" && conn != nil {
			warnUnswept(ctx, flushUserspace(ctx, conn, slices.Collect(maps.Keys(over))))
		}
		outcome <- listed{work, suspects, err, time.Since(began)}
		a.wake()
	})
}

func (a *Agent) judge(ctx context.Context, l listed) {
	s := &a.sweeper
	s.rested = time.Now().Add(max(breather*l.took, s.allowance.Reserve().Delay()))
	if l.err != nil {
		slog.Warn("Cannot read the host's connections; trying again", "error", l.err)
		s.due, s.unguarded, s.rested = true, s.unguarded || l.unguarded, time.Now().Add(time.Second)
		s.released, s.over = append(s.released, l.released...), append(s.over, l.over...)
		return
	}
	active := map[netip.Addr]bool{}
	stale := slices.DeleteFunc(l.suspects, func(e conntrack.Entry) bool {
		if e.Zone == 0 && host.Marked(a.Settings, e) {
			active[e.Original.From.Addr()] = true
		}
		return e.Zone == 0 && !host.Stale(a.Settings, a.planner, e, l.unguarded)
	})
	// A gateway has to read its whole table for this, so it is told only of pods that did connect.
	// Releases since the listing began count too: their entries are deleted now, and will show in no other.
	var forgets []of.PacketOut
	for _, release := range slices.Concat(l.released, s.released) {
		for _, node := range release.Nodes {
			if active[release.Source] && a.ovs.conn != nil {
				forgets = append(forgets, flows.Forget(node, release.ID, release.Source))
			}
		}
	}
	if conn := a.ovs.conn; len(stale)+len(forgets) > 0 {
		a.background.Go(func() {
			err := conntrack.Delete(stale)
			for _, packet := range forgets {
				err = cmp.Or(conn.SendPacket(ctx, packet), err)
			}
			warnUnswept(ctx, err)
		})
	}
}

func flushUserspace(ctx context.Context, conn *of.Conn, over []translations) (err error) {
	for _, t := range over {
		if !t.source.IsValid() {
			err = cmp.Or(conn.FlushZone(ctx, t.zone), err)
			continue
		}
		// ICMP is left to time out: before 3.1.5, ovs-vswitchd aborts if a filter matches an ICMPv6 entry.
		for _, protocol := range []of.Protocol{of.TCP, of.UDP, of.SCTP} {
			err = cmp.Or(conn.FlushConnections(ctx, t.zone, of.CTFilter{Protocol: protocol, Original: of.Tuple{Source: t.source}}), err)
		}
	}
	return err
}

func warnUnswept(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		slog.Warn("Cannot remove outdated connections; they will time out", "error", err)
	}
}
