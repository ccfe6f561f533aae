// Package agent is the loop that makes a node follow its plan.
//
// One goroutine owns the plan and every applier. Watches, the CNI plugin, Open vSwitch and the
// kernel only wake it. Each pass takes what is new, updates the plan, applies the difference and
// reports. Start-up, repair and update are all that one pass, and the datapath runs on when the
// agent ends.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/outflow-io/outflow/pkg/agent/api"
	"github.com/outflow-io/outflow/pkg/agent/inspect"
	"github.com/outflow-io/outflow/pkg/agent/journal"
	"github.com/outflow-io/outflow/pkg/announce"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/cnimode"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/memory"
	"github.com/outflow-io/outflow/pkg/nudge"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Config says which node an agent runs and where it finds things.
type Config struct {
	Node      string
	API       *rest.Config
	Namespace string
	Settings  settings.Settings
	// GatewayLease is how long a gateway keeps its addresses while its agent is away.
	GatewayLease time.Duration
	Version      string

	// OVSRunDirs are where Open vSwitch may have its sockets. The first that answers is joined.
	OVSRunDirs []string
	// Datapath is "system" or "netdev".
	Datapath string

	Dirs cni.Dirs
	// Plugin is the program that is copied to CNIBinDir. An empty CNIConfDir leaves the CNI alone.
	Plugin, CNIBinDir, CNIConfDir string
	// CiliumSocket is where Cilium, if the node runs it, tells its routing mode.
	CiliumSocket string
}

const (
	// tick is the pace of what no event tells of: groups, meters, time-outs and retries. It is
	// short enough to repair anything within a second.
	tick = 700 * time.Millisecond
	// quickTick takes its place while the node waits for something.
	quickTick = 200 * time.Millisecond
	// resync is the pace of reading everything back, in case an event was lost.
	resync = 5 * time.Minute
)

// Agent runs one node.
type Agent struct {
	Config
	wakeups nudge.Signal
	pacer   *pacer
	metrics *metrics
	health  atomic.Pointer[health]
	// visits are run by the loop, for the inspector.
	visits    chan func()
	inspector *inspect.Inspector
	// background has the goroutines that end with Run.
	background sync.WaitGroup
	lull       memory.Lull

	api     *api.Client
	news    api.News
	planner *plan.Planner
	journal *journal.Journal
	// saved is true if the planner began with saved objects, and informed once its objects may be acted on.
	saved, informed bool
	plugins         plugins

	appliers
	ovs       ovs
	responder *announce.Responder
	keeper    *failover.Keeper
	duties    duties
	sweeper   sweeper
	reporter  *reporter
	cniMode   cnimode.Watcher

	acknowledger acknowledger
}

// New prepares an agent and changes nothing on the node.
func New(config Config) (*Agent, error) {
	if err := config.Settings.Validate(); err != nil {
		return nil, err
	}
	a := &Agent{Config: config, wakeups: nudge.New(), pacer: newPacer(), metrics: newMetrics(), journal: journal.New(config.Dirs.State)}
	a.health.Store(&health{at: time.Now(), waiting: errors.New("starting")})
	a.openInspector()
	var err error
	a.api, err = api.New(config.API, config.Node, config.Namespace, config.GatewayLease, a.pacer.wake)
	return a, err
}

func (a *Agent) wake() { a.wakeups.Raise() }

// Run works until the context ends. It waits for the API server and Open vSwitch as long as it takes.
func (a *Agent) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer a.background.Wait()
	defer cancel()

	var err error
	if a.responder, err = announce.NewResponder(func(c announce.Conflict) { go a.keeper.Contest(c.Addr) }); err != nil {
		return err
	}
	defer a.responder.Close()
	a.keeper = failover.NewKeeper(a.responder, a.wake)
	if err := a.openAppliers(); err != nil {
		return err
	}
	defer a.closeAppliers()
	defer a.ovs.close()

	// The socket opens before the sandboxes are read, so that none is missed.
	socket, err := a.Dirs.Listen(a.plugins.receive(a.wake))
	if err != nil {
		return fmt.Errorf("open the CNI plugin's socket: %w", err)
	}
	defer socket.Close()
	if err := a.restore(); err != nil {
		return err
	}

	a.reporter = newReporter(a.api, a.journal, a.Dirs)
	a.background.Go(func() { a.api.Run(ctx) })
	a.background.Go(func() { a.reporter.run(ctx) })
	a.background.Go(func() {
		a.cniMode.Run(ctx, cnimode.Sources{Annotations: a.api.NodeAnnotations, CiliumSocket: a.CiliumSocket}, a.wake)
	})
	a.background.Go(func() { a.answerQueries(ctx) })
	a.loop(ctx)
	return nil
}

// restore starts the plan where the last agent left it. What was deleted meanwhile then shows as
// a change like any other.
func (a *Agent) restore() error {
	a.planner = plan.New(a.Node)
	var err error
	if a.saved, err = journal.Load(a.Dirs.State, a.planner); err != nil {
		slog.Warn("Ignoring the saved state; waiting for the API server instead", "error", err)
		a.planner = plan.New(a.Node)
	}
	ids, err := a.Dirs.SandboxIDs()
	for _, id := range ids {
		a.readSandbox(id)
	}
	if a.saved {
		a.replan()
	}
	return err
}

func (a *Agent) loop(ctx context.Context) {
	timer, lastResync := time.NewTimer(0), time.Now()
	for {
		ticked := false
		select {
		case <-ctx.Done():
			return
		case visit := <-a.visits:
			visit()
			continue
		case <-a.wakeups:
		case <-a.pacer.next(len(a.plugins.waiting) > 0):
		case <-timer.C:
			ticked = true
		}
		if time.Since(lastResync) >= resync {
			lastResync = time.Now()
			a.distrustAll()
		}
		waiting := a.pass(ctx, ticked)
		a.setHealth(waiting)
		if ticked && waiting == nil && a.lull.Begun() {
			a.background.Go(memory.Shrink)
		}
		if ticked && (waiting != nil || a.keeper.Status().Standing != failover.Serving) {
			timer.Reset(quickTick)
		} else if ticked {
			timer.Reset(tick)
		}
	}
}

// pass brings the node up to date. It returns what the node is waiting for, if anything.
func (a *Agent) pass(ctx context.Context, ticked bool) error {
	news := a.ingest()
	if !a.informed {
		a.plugins.turnAway()
		return a.awaitedAPI()
	}
	a.connect(ctx, ticked)
	if ticked {
		a.listen(ctx)
	}
	changed := a.replan()
	saving := a.journal.Commit(a.planner)

	began := time.Now()
	fault := a.apply(ctx, ticked)
	if changed {
		a.metrics.applySeconds.Observe(time.Since(began).Seconds())
	}
	a.plugins.answer(a.planner, a.firewallFault == nil, a.news.Fresh)
	a.keeper.Update(failover.Update{Duties: a.takeDuties(), Able: a.able(), Fresh: a.news.Fresh})
	fault = errors.Join(fault, a.applyRest(ctx, ticked))
	a.sweep(ctx)
	a.report(fault, saving, news || ticked)
	return fault
}

// replan updates the plan and hands the changes to all that follow it. It reports whether there were any.
func (a *Agent) replan() bool {
	a.planner.SetLocal(plan.Local{
		Serving:    a.keeper.Status().Standing != failover.Withdrawn,
		SwitchDown: a.ovs.fault != nil,
		DeadHops:   a.deadHops(),
	})
	changes := a.planner.Update(time.Now())
	a.record(changes)
	a.pacer.note(changes)
	a.lull.Note(len(changes.Set) + len(changes.Gone))
	a.noteDuties(changes)
	a.sweeper.note(a.Settings, changes)
	a.gateChanged = a.gateChanged || changes.Guarded
	return len(changes.Set)+len(changes.Gone) > 0
}
