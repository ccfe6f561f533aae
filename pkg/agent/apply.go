package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/announce"
	"github.com/outflow-io/outflow/pkg/cni/chain"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/forward"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/host/podlink"
	"github.com/outflow-io/outflow/pkg/host/routing"
	"github.com/outflow-io/outflow/pkg/mirror"
	"github.com/outflow-io/outflow/pkg/plan"
)

// appliers are the agent's hands, and what each said when it last ran.
type appliers struct {
	flows     *mirror.Mirror[plan.Key]
	firewall  *nft.Table[plan.Key]
	router    *routing.Router
	linker    *podlink.Linker
	forwarder *forward.Keeper
	chainer   *chain.Chainer
	prober    *announce.Prober

	ports, routes, links, chaining step
	// portsFirst is true if the flows are about to need a port that may not exist.
	portsFirst  bool
	gateChanged bool
	appliedWith host.Switch

	uplink        routing.Link
	network       network
	firewallFault error
	routed        routing.Result
	linked        podlink.Result
	forwarded     forward.Result
	chained       chain.Result
}

// step says when an applier that takes a whole state has to run.
type step struct {
	// planned is true if what it should make has changed, and disturbed if what is there may have.
	planned   bool
	disturbed atomic.Bool
	// ran is true once it has succeeded.
	ran   bool
	fault error
}

func (s *step) disturb(wake func()) func() {
	return func() {
		s.disturbed.Store(true)
		wake()
	}
}

// run calls apply if there is a reason to. Changes that the plan did not ask for are repairs.
// A failure is tried again at the next tick.
func (a *Agent) run(s *step, what string, ticked bool, apply func() (changes int, err error)) error {
	if !s.disturbed.Swap(false) && !s.planned && (s.ran || s.fault != nil) && (s.fault == nil || !ticked) {
		return s.fault
	}
	changes, err := apply()
	if s.ran && !s.planned && s.fault == nil && a.ovs.built {
		a.repaired(what, changes)
	}
	s.planned, s.ran, s.fault = false, s.ran || err == nil, err
	return err
}

func (a *Agent) repaired(what string, changes int) {
	if changes > 0 {
		slog.Warn("Repairing what another program changed", "what", what, "changes", changes)
		a.metrics.repairs.WithLabelValues(what).Add(float64(changes))
	}
}

func (a *Agent) openAppliers() (err error) {
	a.flows = mirror.New[plan.Key]()
	a.prober = announce.NewProber(func(announce.Neighbour, announce.State) {
		a.network.probed.Store(true)
		a.wake()
	})
	var errs [5]error
	a.firewall, errs[0] = nft.Open[plan.Key](a.Settings.Table, a.wake)
	a.router, errs[1] = routing.New(a.routes.disturb(a.wake))
	a.linker, errs[2] = podlink.New(a.links.disturb(a.wake))
	a.forwarder, errs[3] = forward.New(a.wake)
	a.chainer, errs[4] = chain.New(a.chaining.disturb(a.wake))
	return errors.Join(errs[:]...)
}

func (a *Agent) closeAppliers() {
	a.prober.Close()
	a.router.Close()
	a.linker.Close()
	a.forwarder.Close()
	a.chainer.Close()
	if err := a.firewall.Close(); err != nil {
		slog.Warn("Cannot close the connection to nftables", "error", err)
	}
}

// distrustAll makes the next pass read everything back.
func (a *Agent) distrustAll() {
	a.firewall.Distrust()
	a.ovs.audit.Store(true)
	for _, s := range []*step{&a.ports, &a.routes, &a.links, &a.chaining} {
		s.disturbed.Store(true)
	}
}

// record tells the appliers what has changed in the plan.
func (a *Agent) record(changes plan.Changes) {
	for _, part := range changes.Gone {
		a.flows.Delete(part.Key())
		a.firewall.Set(part.Key(), nft.Ruleset{})
		a.schedule(part)
	}
	for _, part := range changes.Set {
		a.flows.Set(part.Key(), flows.Render(a.Settings, part))
		a.firewall.Set(part.Key(), host.Firewall(a.Settings, part))
		a.schedule(part)
	}
}

func (a *Agent) schedule(part plan.Part) {
	switch part := part.(type) {
	case *plan.Node:
		a.ports.planned, a.routes.planned, a.links.planned, a.gateChanged = true, true, true, true
	case *plan.Peer:
		a.ports.planned = true
	case *plan.Exit:
		a.ports.planned, a.portsFirst, a.routes.planned = true, true, true
	case *plan.Link:
		a.ports.planned, a.portsFirst, a.links.planned = true, true, true
	case *plan.Address:
		a.routes.planned = a.routes.planned || part.Exit != 0 || len(a.routed.Exits) > 0
	}
}

// apply does what packets are waiting for. The way is built before the host steers into it, and
// removed after the host has stopped. No failure keeps the nftables table from being applied,
// since that alone is what keeps a Drop policy's packets in.
func (a *Agent) apply(ctx context.Context, ticked bool) error {
	var errs []error
	if a.planner.Node().Endpoint.IsValid() {
		errs = append(errs, a.run(&a.links, "links", ticked, a.applyLinks))
		if a.portsFirst || !a.ovs.built {
			errs = append(errs, a.applyPorts(ctx, ticked))
		}
		errs = append(errs, a.run(&a.routes, "routes", ticked, a.applyRoutes), a.buildFlows(ctx, ticked))
	} else {
		errs = append(errs, fmt.Errorf("waiting for the controller to give EgressTunnel %s an endpoint, which it takes from the Node's addresses", a.Node))
	}
	return errors.Join(append(errs, a.applyFirewall())...)
}

// applyRest does what no packet is waiting for.
func (a *Agent) applyRest(ctx context.Context, ticked bool) error {
	var forwarding error
	before := a.forwarded
	a.forwarded, forwarding = a.forwarder.Apply(ctx, forward.Config{PortPrefix: a.Settings.PortPrefix, TunnelPort: a.Settings.TunnelPort})
	warnOfNew("A firewall may stop the tunnel", before.Findings, a.forwarded.Findings)
	return errors.Join(a.pruneFlows(ctx), a.applyPorts(ctx, ticked), forwarding, a.run(&a.chaining, "cni", ticked, a.applyChain))
}

func (a *Agent) applyFirewall() error {
	if a.firewall.Tampered() {
		a.repaired("nftables", 1)
		a.sweeper.due, a.sweeper.unguarded = true, true
	}
	a.firewallFault = a.firewall.Apply()
	return a.firewallFault
}

func (a *Agent) switchState() host.Switch {
	return host.Switch{
		Datapath: a.Datapath,
		MTU:      host.TunnelMTU(a.uplink.MTU, a.planner.Node().Endpoint),
		Hidden:   a.keeper.Status().Standing != failover.Serving,
	}
}

func (a *Agent) applyLinks() (int, error) {
	if err := a.findUplink(); err != nil {
		return 0, err
	}
	var err error
	a.linked, err = a.linker.Apply(host.Links(a.Settings, a.planner, a.switchState()))
	a.ports.disturbed.Store(a.ports.disturbed.Load() || a.linked.Changes > 0)
	return a.linked.Changes, err
}

func (a *Agent) applyChain() (int, error) {
	if a.CNIConfDir == "" {
		return 0, nil
	}
	entry, err := a.Dirs.Config()
	if err == nil {
		a.chained, err = a.chainer.Apply(chain.Config{Binary: a.Plugin, BinDir: a.CNIBinDir, ConfDir: a.CNIConfDir, Plugin: entry})
	}
	return 0, err // A CNI that rewrites its configuration has damaged nothing.
}

// able reports whether the node could carry an address's traffic.
func (a *Agent) able() bool { return a.ovs.built && a.uplink.Carrier }
