package agent

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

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
	// served has the tunnel ids that have connections in a zone of this node.
	served map[plan.TunnelID]bool
	// listing delivers the sweep that is under way, if one is.
	listing chan listed
	// rested is when the next may begin.
	rested time.Time
}

// sweep is the work that has piled up.
type sweep struct {
	due, unguarded bool
	released       []plan.Release
	zones          []uint16
}

type listed struct {
	sweep
	suspects []conntrack.Entry
	err      error
	took     time.Duration
}

// breather is how long the sweeper rests for each moment of work, so that a burst of changes
// costs a bounded share of a core.
const breather = 4

func (s *sweeper) note(config settings.Settings, changes plan.Changes) {
	if s.served == nil {
		s.served = map[plan.TunnelID]bool{}
	}
	serve := func(id plan.TunnelID, served bool) {
		if s.served[id] && !served {
			s.zones, s.due = append(s.zones, config.Zone(uint32(id))), true
		}
		if delete(s.served, id); served {
			s.served[id] = true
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
	s.due = s.due || len(s.released) > 0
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
	if s.listing != nil || !s.due {
		return
	}
	work, node, outcome, rested := s.sweep, a.planner.Node(), make(chan listed, 1), s.rested
	s.sweep, s.listing = sweep{}, outcome
	a.background.Go(func() {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(rested)):
		}
		began := time.Now()
		suspects, err := conntrack.List(func(e conntrack.Entry) bool { return host.Suspect(a.Settings, node, e) })
		outcome <- listed{work, suspects, err, time.Since(began)}
		a.wake()
	})
}

func (a *Agent) judge(ctx context.Context, l listed) {
	s := &a.sweeper
	s.rested = time.Now().Add(breather * l.took)
	if l.err != nil {
		slog.Warn("Cannot read the host's connections; trying again", "error", l.err)
		s.due, s.rested = true, time.Now().Add(time.Second)
	}
	active := map[netip.Addr]bool{}
	stale := slices.DeleteFunc(l.suspects, func(e conntrack.Entry) bool {
		if host.Marked(a.Settings, e) {
			active[e.Original.From.Addr()] = true
		}
		return !host.Stale(a.Settings, a.planner, e, l.unguarded)
	})
	// To flush by pod, a gateway reads its whole table, so it is asked only for pods that did connect.
	var forgets []of.PacketOut
	for _, release := range l.released {
		for _, node := range release.Nodes {
			if active[release.Source] {
				forgets = append(forgets, flows.Forget(node, release.ID, release.Source))
			}
		}
	}
	zones := slices.DeleteFunc(l.zones, func(zone uint16) bool { return s.uses(a.Settings, zone) })
	if len(stale)+len(forgets)+len(zones) == 0 {
		return
	}
	conn := a.ovs.conn
	a.background.Go(func() {
		if err := errors.Join(conntrack.Delete(stale), flush(ctx, conn, forgets, zones)); err != nil && ctx.Err() == nil {
			slog.Warn("Cannot remove outdated connections; they will time out", "error", err)
		}
	})
}

func (s *sweeper) uses(config settings.Settings, zone uint16) bool {
	for id := range s.served {
		if config.Zone(uint32(id)) == zone {
			return true
		}
	}
	return false
}

func flush(ctx context.Context, conn *of.Conn, forgets []of.PacketOut, zones []uint16) error {
	if conn == nil {
		return nil
	}
	for _, packet := range forgets {
		if err := conn.SendPacket(ctx, packet); err != nil {
			return err
		}
	}
	for _, zone := range zones {
		if err := conn.FlushZone(ctx, zone); err != nil {
			return err
		}
	}
	return nil
}

// obeyForgets flushes the connections of pods that other nodes say have stopped using an address.
func (a *Agent) obeyForgets(ctx context.Context, conn *of.Conn) {
	for {
		select {
		case <-conn.Done():
			return
		case packet := <-conn.PacketIns():
			id, source, ok := flows.ParseForget(packet.Frame)
			if !ok {
				continue
			}
			if err := conn.FlushConnections(ctx, a.Settings.Zone(uint32(id)), of.CTFilter{Original: of.Tuple{Source: source}}); err != nil && ctx.Err() == nil {
				slog.Warn("Cannot remove a pod's connections; they will time out", "pod", source, "error", err)
			}
		}
	}
}
