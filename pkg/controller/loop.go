package controller

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/memory"
	"github.com/outflow-io/outflow/pkg/nudge"
)

// loop is one term as leader. Only its own goroutine touches its state.
type loop struct {
	Options
	term    context.Context
	api     client.WithWatch
	workers sync.WaitGroup
	inbox   inbox
	outbox  outbox
	pace    pace

	// required are the feeds that must have synced before the first decision.
	required []*feed
	feeds    struct{ gateways, policies, clusterPolicies, addresses, tunnels, info, nodes *feed }

	// cluster is the input of the next decision. Its maps are kept up to date as news comes, and
	// the rest is gathered from the fields below.
	cluster  decide.Cluster
	gateways map[string]*decide.Gateway
	nodes    map[string]*decide.Node
	taints   map[string]int
	tunnels  map[string]*tunnel
	ranges   map[rangeKey]decide.Range
	pods     map[decide.PodQuery]*podWatch
	leases   leases
	ledger   ledger
	// orphaned has the time since which each orphan has been waited for.
	orphaned map[v1beta1.Owner]time.Time

	decision *decide.Decision
	// arrivals are the policies that were created since the last decision.
	arrivals []*decide.Policy
}

func newLoop(term context.Context, api client.WithWatch, options Options) *loop {
	return &loop{
		Options: options, term: term, api: api,
		inbox:  inbox{wake: nudge.New()},
		outbox: newOutbox(),
		cluster: decide.Cluster{
			Settings:   options.Settings,
			Policies:   map[v1beta1.Owner]*decide.Policy{},
			Namespaces: map[string]labels.Set{},
			Tunnels:    map[string]decide.Tunnel{},
			Gone:       map[v1beta1.Owner]bool{},
		},
		gateways: map[string]*decide.Gateway{},
		nodes:    map[string]*decide.Node{},
		taints:   map[string]int{},
		tunnels:  map[string]*tunnel{},
		ranges:   map[rangeKey]decide.Range{},
		pods:     map[decide.PodQuery]*podWatch{},
		leases:   leases{agents: map[string]*lease{}, ticked: time.Now()},
		ledger:   newLedger(),
	}
}

// run returns when the term has ended and no request is under way.
func (l *loop) run() {
	leader.Set(1)
	defer forgetMetrics()
	defer l.workers.Wait()
	l.watch()
	timer := time.NewTimer(0)
	for {
		select {
		case <-l.term.Done():
			return
		case <-l.inbox.wake:
		case <-timer.C:
		}
		l.inbox.deliver()
		if next := l.step(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

// step does what is due, and returns when to come back if no news comes first.
func (l *loop) step() time.Time {
	if l.decision == nil {
		if slices.ContainsFunc(l.required, func(f *feed) bool { return !f.synced }) {
			return time.Time{}
		}
		l.recallReleased()
		l.decide()
		l.workers.Go(memory.Shrink)
	}
	if !l.pace.urgent {
		l.admit()
	}
	again := l.dispatch()
	if due := l.pace.due; !due.IsZero() && !due.After(time.Now()) {
		l.decide()
		again = l.dispatch()
	}
	return earlier(again, l.pace.due)
}

// admit gives new policies their addresses without waiting for a whole decision.
func (l *loop) admit() {
	for _, policy := range l.arrivals {
		now := time.Now()
		for _, record := range l.decision.Admit(policy, now) {
			l.ledger.want(record)
			if w := l.recordWrite(record); w != nil {
				l.outbox.allocations.add(w, now)
			}
		}
	}
	l.arrivals = nil
}

// decide makes a whole decision. The allocations are on their way before statuses are worked out.
func (l *loop) decide() {
	start := time.Now()
	l.pace, l.arrivals = pace{cost: l.pace.cost}, nil
	l.gather(start)
	l.decision = decide.Decide(&l.cluster)
	l.remember(start)
	l.outbox.allocations.refill(slices.Concat(l.infoWrites(), l.tunnelWrites(), l.recordWrites()), start)
	l.drain(l.outbox.allocations, start)

	statuses, notes := l.policyWrites()
	l.outbox.statuses.refill(slices.Concat(l.taintWrites(), l.gatewayWrites(), statuses), start)
	l.outbox.notes.refill(notes, start)
	l.pace.last = time.Now()
	l.pace.cost = l.pace.last.Sub(start)
	decisionSeconds.Observe(l.pace.cost.Seconds())
}

// gather completes the input of a decision.
func (l *loop) gather(now time.Time) {
	in := &l.cluster
	in.Now, in.Seed = now, rand.Uint64()
	in.Gateways = slices.Collect(maps.Values(l.gateways))
	in.Nodes = slices.Collect(maps.Values(l.nodes))
	in.Ranges = slices.Collect(maps.Values(l.ranges))
	in.Records, in.Leaving = l.ledger.snapshot(func(name string) bool { return l.outbox.allocations.busy[recordTarget(name)] })
	in.Agents, in.HopPods = l.agents(now), l.hopPods()
	for owner, since := range l.orphaned {
		if now.Sub(since) >= l.OrphanGrace {
			in.Gone[owner] = true
		}
	}
}

// remember makes a decision the ground of the next, whether or not it has been written by then.
func (l *loop) remember(now time.Time) {
	l.ledger.replace(l.decision.Records())
	l.cluster.Tunnels, l.cluster.Released = l.decision.Tunnels(), l.decision.Released()
	clear(l.cluster.Gone)
	orphaned := map[v1beta1.Owner]time.Time{}
	for owner := range l.decision.Orphans() {
		orphaned[owner] = earlier(l.orphaned[owner], now)
		l.pace.by(orphaned[owner].Add(l.OrphanGrace))
	}
	l.orphaned = orphaned
}

// recallReleased takes over the order of freed addresses from the last leader.
func (l *loop) recallReleased() {
	for _, gateway := range l.gateways {
		for _, text := range gateway.Status.Released {
			if addr, err := ipset.ParseAddr(text); err == nil {
				l.cluster.Released = append(l.cluster.Released, addr)
			}
		}
	}
}
