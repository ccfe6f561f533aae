package inspect

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/conntrack"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/plan"
)

// eachOnHost visits the kernel's connections, and keeps none.
func eachOnHost(visit func(conntrack.Entry)) error {
	_, err := conntrack.List(func(e conntrack.Entry) bool {
		visit(e)
		return false
	})
	return err
}

// eachInBridge visits the connections of the bridge's datapath.
func (v *view) eachInBridge(ctx context.Context, visit func(conntrack.Entry)) error {
	switch {
	case v.Datapath != "netdev":
		return eachOnHost(visit)
	case v.OVSDir == "":
		return nil // They went with the process.
	default:
		return v.vswitchd().Connections(ctx, visit)
	}
}

// connectionFilter is a ConnectionsQuery, parsed.
type connectionFilter struct {
	sources             []netip.Addr
	seenAs, destination netip.AddrPort
}

func parseFilter(q v1beta1.ConnectionsQuery) (f connectionFilter, err error) {
	parse := func(text string) (addr netip.Addr) {
		if text != "" && err == nil {
			addr, err = ipset.ParseAddr(text)
		}
		return addr
	}
	for _, source := range q.Sources {
		f.sources = append(f.sources, parse(source))
	}
	f.seenAs = netip.AddrPortFrom(parse(q.SeenAs.Address), q.SeenAs.Port)
	f.destination = netip.AddrPortFrom(parse(q.Destination.Address), q.Destination.Port)
	return f, err
}

func fits(pattern, end netip.AddrPort) bool {
	return (!pattern.Addr().IsValid() || pattern.Addr() == end.Addr()) && (pattern.Port() == 0 || pattern.Port() == end.Port())
}

func (f connectionFilter) takes(t explain.Translation) bool {
	return fits(f.seenAs, t.SeenAs) && fits(f.destination, t.Destination) && (len(f.sources) == 0 || slices.Contains(f.sources, t.Source.Addr()))
}

// zones returns the zones in which the node translates, of the given tunnel ids or else of all.
func (v *view) zones(ids []uint32) map[uint16]bool {
	wanted, zones := map[plan.TunnelID]bool{}, map[uint16]bool{}
	for _, id := range ids {
		wanted[plan.TunnelID(id)] = true
	}
	for address := range explain.All[*plan.Address](v.Plan) {
		if address.Served && (len(ids) == 0 || wanted[address.ID]) {
			zones[v.Settings.Zone(uint32(address.ID))] = true
		}
	}
	if len(ids) == 0 || wanted[0] {
		zones[v.Settings.NodeSNATZone()] = true
	}
	return zones
}

func (v *view) connections(ctx context.Context, q v1beta1.ConnectionsQuery, out *json.Encoder) error {
	filter, err := parseFilter(q)
	if err != nil {
		return err
	}
	zones, sent := v.zones(q.TunnelIDs), int32(0)
	var failure error
	send := func(e conntrack.Entry, seenAs netip.AddrPort, from plan.NodeID, fellBack bool) {
		t := explain.Translation{Source: e.Original.From, SeenAs: seenAs, Destination: e.Reply.From, FellBack: fellBack}
		if failure == nil && (q.Limit == 0 || sent < q.Limit) && filter.takes(t) {
			t.Protocol, t.PodNode, t.Gateway = explain.ProtocolName(plan.Protocol(e.Protocol)), v.NodeName(from), v.Node().Name
			failure, sent = out.Encode(t), sent+1
		}
	}

	second := newSecondHalves()
	err = eachOnHost(func(e conntrack.Entry) {
		switch {
		case e.Zone != 0 || e.Reply.To.Addr() == e.Original.From.Addr():
		case v.inTransit(e.Original.From.Addr()):
			if fits(filter.seenAs, e.Reply.To) && fits(filter.destination, e.Reply.From) {
				second.add(e)
			}
		case host.Marked(v.Settings, e) && zones[v.Settings.NodeSNATZone()]: // The host does NodeSNAT alone while the switch is away.
			send(e, e.Reply.To, plan.Self, true)
		}
	})
	if err != nil {
		return err
	}
	err = v.eachInBridge(ctx, func(e conntrack.Entry) {
		seenAs, ok := e.Reply.To, zones[e.Zone] && e.Reply.To.Addr() != e.Original.From.Addr()
		if ok && v.inTransit(seenAs.Addr()) {
			seenAs, ok = second.find(e)
		}
		if ok {
			send(e, seenAs, plan.NodeID(e.Mark), e.Zone == v.Settings.NodeSNATZone())
		}
	})
	if err != nil {
		return err
	}
	return failure
}

func (v *view) inTransit(addr netip.Addr) bool {
	return v.Settings.Transit4.Contains(addr) || v.Settings.Transit6.Contains(addr)
}

// secondHalves has the host's translations from a transit address to one that it owns. There can be
// a million, so each is kept as a hash, a port and the index of an address.
type secondHalves struct {
	seed  maphash.Seed
	addrs []netip.Addr
	ends  map[uint64][2]uint16
}

func newSecondHalves() *secondHalves {
	return &secondHalves{seed: maphash.MakeSeed(), ends: map[uint64][2]uint16{}}
}

func (s *secondHalves) key(protocol uint8, tuple conntrack.Tuple) uint64 {
	return maphash.Comparable(s.seed, tuple) + uint64(protocol)
}

func (s *secondHalves) add(onHost conntrack.Entry) {
	end := onHost.Reply.To
	at := slices.Index(s.addrs, end.Addr())
	if at < 0 {
		at, s.addrs = len(s.addrs), append(s.addrs, end.Addr())
	}
	s.ends[s.key(onHost.Protocol, onHost.Original)] = [2]uint16{uint16(at), end.Port()}
}

func (s *secondHalves) find(inBridge conntrack.Entry) (netip.AddrPort, bool) {
	end, ok := s.ends[s.key(inBridge.Protocol, conntrack.Tuple{From: inBridge.Reply.To, To: inBridge.Reply.From})]
	if !ok {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(s.addrs[end[0]], end[1]), true
}

// census counts the connections in our range of zones. That means reading the whole table, so a
// count that was slow to make is reused.
type census struct {
	mu     sync.Mutex
	counts map[uint16]int
	stale  time.Time
}

const (
	// cheapCensus is the time up to which a count is always made anew.
	cheapCensus = 50 * time.Millisecond
	// censusRest keeps any other to a fiftieth of a core.
	censusRest = 50
)

func (v *view) countConnections(ctx context.Context) (map[uint16]int, error) {
	c := &v.census
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	if began.Before(c.stale) {
		return c.counts, nil
	}
	counts := map[uint16]int{}
	err := v.eachInBridge(ctx, func(e conntrack.Entry) {
		if v.Settings.FirstZone <= e.Zone && e.Zone <= v.Settings.NodeSNATZone() {
			counts[e.Zone]++
		}
	})
	if took := time.Since(began); err == nil && took > cheapCensus {
		c.counts, c.stale = counts, time.Now().Add(censusRest*took)
	}
	return counts, err
}
