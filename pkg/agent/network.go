package agent

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/outflow-io/outflow/pkg/announce"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/routing"
	"github.com/outflow-io/outflow/pkg/plan"
)

// network is what the agent has seen of the node's own networks.
type network struct {
	// attached are the node's addresses, with their links.
	attached []routing.Attachment
	clashes  []string
	// probed is set when a router or hop has died or come back.
	probed atomic.Bool
}

func (a *Agent) findUplink() error {
	uplink, err := routing.Uplink(a.planner.Node().Endpoint)
	if err != nil {
		a.uplink.Carrier = false
		return fmt.Errorf("waiting for the uplink: %w", err)
	}
	a.duties.relink = a.duties.relink || uplink.Name != a.uplink.Name
	a.uplink = uplink
	return nil
}

func (a *Agent) applyRoutes() (int, error) {
	uplinkFault := a.findUplink()
	node, want := a.planner.Node(), host.Routing(a.Settings, a.planner, a.dead)
	routed, err := a.router.Apply(want)
	if err != nil {
		return 0, err
	}
	attached, err := a.router.Attachments(plan.Without(node.Pods, node.Nodes).Prefixes())
	if err != nil {
		return 0, err
	}
	if a.network.clashes, err = a.router.Clashes(want); err != nil {
		return 0, err
	}
	a.duties.relink = a.duties.relink || !slices.Equal(attached, a.network.attached) || len(routed.Exits) > 0
	a.routed, a.network.attached = routed, attached

	var neighbours []announce.Neighbour
	for exit := range plan.All[*plan.Exit](a.planner) {
		for _, via := range exit.Via {
			if link := a.exitLink(exit); link != "" {
				neighbours = append(neighbours, announce.Neighbour{Link: link, Addr: via})
			}
		}
	}
	a.prober.Set(neighbours...)
	if uplinkFault == nil && routed.Port.Fault != "" && a.ovs.conn != nil {
		return routed.Changes, fmt.Errorf("port %s: %s", want.Port, routed.Port.Fault)
	}
	return routed.Changes, uplinkFault
}

func warnOfNew(message string, before, now []string) {
	for _, finding := range now {
		if !slices.Contains(before, finding) {
			slog.Warn(message, "finding", finding)
		}
	}
}

func (a *Agent) exitLink(exit *plan.Exit) string { return a.routed.Exits[int(exit.ID)].Link.Name }

// dead reports whether a router or hop has stopped answering. One that has not been asked yet
// counts as alive, so that an agent's restart changes nothing.
func (a *Agent) dead(exit *plan.Exit, via netip.Addr) bool {
	return a.prober.State(announce.Neighbour{Link: a.exitLink(exit), Addr: via}) == announce.Dead
}

// exitFault says why an exit cannot be used, if it cannot.
func (a *Agent) exitFault(exit *plan.Exit) string {
	if fault := a.routed.Exits[int(exit.ID)].Fault; fault != "" {
		return fault
	}
	if _, lost := host.Routers(exit, a.dead); len(lost) > 0 {
		return fmt.Sprintf("%s does not answer on %s", lost[0], a.exitLink(exit))
	}
	return ""
}

func (a *Agent) deadHops() (dead []netip.Addr) {
	a.routes.planned = a.network.probed.Swap(false) || a.routes.planned
	for exit := range plan.All[*plan.Exit](a.planner) {
		if exit.Hop && a.exitFault(exit) != "" {
			dead = append(dead, exit.Via[0])
		}
	}
	slices.SortFunc(dead, netip.Addr.Compare)
	return dead
}

// announceLink returns where an address is announced: on its route's link, else on the network
// that it belongs to, else on the uplink. It returns nothing while the route does not work.
func (a *Agent) announceLink(address *plan.Address) string {
	if exit := a.planner.Exit(address.Exit); exit != nil {
		if a.exitFault(exit) != "" {
			return ""
		}
		return a.exitLink(exit)
	}
	for _, on := range a.network.attached {
		if slices.ContainsFunc(address.Addrs, on.Prefix.Contains) {
			return on.Link
		}
	}
	return a.uplink.Name
}
