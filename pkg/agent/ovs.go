package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/bridge"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/nudge"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
)

// switchPatience bounds an exchange with ovs-vswitchd. One that takes longer counts as gone.
const switchPatience = 30 * time.Second

// ovs is the agent's hold on Open vSwitch.
type ovs struct {
	dir  string
	db   *bridge.Client
	conn *of.Conn
	// dialing delivers the outcome of the attempt that is under way, if one is.
	dialing chan dialed
	// tried is true after the first attempt, and joined after the first success.
	tried, joined bool
	// fault says why there is no connection. It is nil until an attempt has failed.
	fault error
	// built is true once the flows have been made over this connection.
	built bool
	audit atomic.Bool
	// reread makes the connection's goroutine look at the ports again.
	reread nudge.Signal
}

type dialed struct {
	dir  string
	db   *bridge.Client
	conn *of.Conn
	// running is true if the bridge was serving all along, for an earlier agent.
	running bool
	err     error
}

func (o *ovs) close() {
	if o.db != nil {
		o.db.Close()
	}
	if o.conn != nil {
		_ = o.conn.Close() // It has nothing to flush.
	}
	o.db, o.conn, o.built = nil, nil, false
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// connect notices a lost connection, and makes a new one. Only the first attempt is waited for,
// so that an Open vSwitch that is half up cannot keep pods from starting.
func (a *Agent) connect(ctx context.Context, ticked bool) {
	o := &a.ovs
	lost := o.conn != nil && closed(o.conn.Done())
	if lost {
		o.fault = fmt.Errorf("lost Open vSwitch: %w", o.conn.Err())
		o.close()
		a.keeper.Update(failover.Update{Fresh: a.news.Fresh})
	}
	if o.conn == nil && o.dialing == nil && (ticked || lost || !o.tried) {
		a.replan()
		if a.planner.Node().Endpoint.IsValid() && a.findUplink() == nil {
			hidden := a.switchState()
			hidden.Hidden = true
			want, first, outcome := host.Bridge(a.Settings, a.planner, hidden), !o.tried, make(chan dialed, 1)
			o.dialing = outcome
			a.background.Go(func() {
				outcome <- a.dial(ctx, want, first)
				a.wake()
			})
		}
	}
	if o.dialing != nil && (!o.tried || len(o.dialing) > 0) {
		d := <-o.dialing
		o.dialing, o.tried = nil, true
		a.attach(ctx, d)
	}
}

// dial connects to the bridge. Unless that is still running for an earlier agent, it is first made,
// and hidden from its peers.
func (a *Agent) dial(ctx context.Context, hidden bridge.Bridge, first bool) (d dialed) {
	ctx, cancel := context.WithTimeout(ctx, switchPatience)
	defer cancel()
	if d.dir, d.err = bridge.Find(ctx, a.OVSRunDirs...); d.err != nil {
		return d
	}
	if d.db, d.err = a.dialDatabase(ctx, d.dir); d.err != nil {
		return d
	}
	socket := filepath.Join(d.dir, a.Settings.Bridge+".mgmt")
	if state := d.db.State(); first && state.Exists && !state.PathDown {
		if d.conn, d.err = of.Dial(ctx, socket); d.err == nil {
			found, err := d.conn.Flows(ctx, of.FlowFilter{Table: new(flows.Ingress)})
			if d.running = err == nil && len(found) > 0; d.running {
				return d
			}
			_ = d.conn.Close() // It has only read.
		}
	}
	var ports bridge.PortErrors
	if _, d.err = d.db.Apply(ctx, hidden); d.err == nil || errors.As(d.err, &ports) {
		d.conn, d.err = of.Dial(ctx, socket)
	}
	if d.err != nil {
		d.db.Close()
	}
	return d
}

func (a *Agent) dialDatabase(ctx context.Context, dir string) (*bridge.Client, error) {
	return bridge.Dial(ctx, filepath.Join(dir, bridge.Socket), a.Settings.Bridge, a.ports.disturb(a.wake))
}

func (a *Agent) attach(ctx context.Context, d dialed) {
	o := &a.ovs
	if d.err == nil {
		o.dir, o.db, o.conn = d.dir, d.db, d.conn
		d.err = a.exchange(ctx, func(ctx context.Context) error {
			_, err := a.flows.Attach(ctx, d.conn)
			return err
		})
	}
	if d.err != nil {
		o.close()
		o.fault = fmt.Errorf("waiting for Open vSwitch: %w", d.err)
		return
	}
	if o.joined {
		a.repaired("bridge", 1)
	}
	o.joined = true
	slog.Info("Joined Open vSwitch", "dir", d.dir, "bridge", a.Settings.Bridge, "resumed", d.running)
	o.fault, o.reread = nil, nudge.New()
	a.ports.planned, a.routes.planned = true, true
	for peer := range plan.All[*plan.Peer](a.planner) {
		a.keeper.Forget(peer.ID)
		a.keeper.Expect(peer.ID)
	}
	if d.running {
		a.keeper.Resume()
	}
	reread := o.reread
	a.background.Go(func() { a.watchSwitch(d.conn, reread) })
	a.background.Go(func() { a.hearForgets(d.conn) })
}

// watchSwitch passes the bridge's events on. A peer's death goes straight to the keeper.
func (a *Agent) watchSwitch(conn *of.Conn, reread <-chan struct{}) {
	defer a.wake()
	var was map[of.Port]of.PortDesc
	for {
		ports := conn.Ports()
		for _, seen := range []map[of.Port]of.PortDesc{ports, was} {
			for number := range seen {
				if peer, ok := flows.PeerOf(number); ok {
					a.keeper.SetLive(peer, ports[number].Live)
				}
			}
		}
		was = ports
		select {
		case <-conn.Done():
			return
		case <-conn.PortsChanged():
		case <-reread:
		case <-conn.FlowsChanged():
			a.ovs.audit.Store(true)
			a.wake()
		}
	}
}

// exchange talks to the switch. If that fails, what the switch holds is unknown, so the connection ends.
func (a *Agent) exchange(ctx context.Context, talk func(context.Context) error) error {
	if a.ovs.conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, switchPatience)
	defer cancel()
	err := talk(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		_ = a.ovs.conn.Close() // The error is the time-out.
	} else if err != nil {
		a.ovs.audit.Store(true)
	}
	return err
}

func (a *Agent) buildFlows(ctx context.Context, ticked bool) error {
	if a.ovs.conn == nil {
		return a.ovs.fault
	}
	return a.exchange(ctx, func(ctx context.Context) error {
		var wrong int
		var err error
		if a.ovs.audit.Swap(false) {
			wrong, err = a.flows.Audit(ctx)
		} else if ticked {
			wrong, err = a.flows.Poll(ctx)
		}
		a.repaired("flows", wrong)
		if err == nil {
			_, err = a.flows.Build(ctx)
		}
		a.ovs.built = a.ovs.built || err == nil
		return err
	})
}

func (a *Agent) pruneFlows(ctx context.Context) error {
	return a.exchange(ctx, func(ctx context.Context) error {
		_, err := a.flows.Prune(ctx)
		return err
	})
}

func (a *Agent) applyPorts(ctx context.Context, ticked bool) error {
	o := &a.ovs
	if o.conn == nil || !a.planner.Node().Endpoint.IsValid() {
		return nil
	}
	if now := a.switchState(); now != a.appliedWith {
		a.links.planned = a.links.planned || now.MTU != a.appliedWith.MTU
		a.appliedWith, a.ports.planned = now, true
	}
	a.portsFirst = false
	return a.run(&a.ports, "ports", ticked, func() (int, error) {
		if closed(o.db.Done()) { // ovsdb-server can restart alone, and no packet minds.
			db, err := a.dialDatabase(ctx, o.dir)
			if err != nil {
				return 0, err
			}
			o.db.Close()
			o.db = db
		}
		return o.db.Apply(ctx, host.Bridge(a.Settings, a.planner, a.appliedWith))
	})
}

// listen tells a hidden node's keeper which of its peers are only hidden too.
func (a *Agent) listen(ctx context.Context) {
	if a.ovs.conn == nil || a.keeper.Status().Standing == failover.Serving {
		return
	}
	heard, err := a.ovs.db.Heard(ctx)
	if err != nil {
		return // applyPorts reports a lost database.
	}
	for peer := range plan.All[*plan.Peer](a.planner) {
		a.keeper.SetHeard(peer.ID, heard[host.SessionName(peer)])
	}
}
