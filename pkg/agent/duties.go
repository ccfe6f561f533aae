package agent

import (
	"slices"

	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/plan"
)

// duties collects what the keeper has yet to be told. It is told after the flows are in, so that
// no address is announced before it can be translated.
type duties struct {
	changed []plan.TunnelID
	// relink is true if any address may now belong on another link.
	relink bool
	peers  map[plan.NodeID]bool
}

func (a *Agent) noteDuties(changes plan.Changes) {
	d := &a.duties
	if d.peers == nil {
		d.peers = map[plan.NodeID]bool{}
	}
	for _, part := range slices.Concat(changes.Gone, changes.Set) {
		switch part := part.(type) {
		case *plan.Address:
			d.changed = append(d.changed, part.ID)
		case *plan.Peer:
			if a.planner.Peer(part.ID) == nil {
				delete(d.peers, part.ID)
				a.keeper.Forget(part.ID)
			} else if !d.peers[part.ID] {
				d.peers[part.ID] = true
				a.keeper.Expect(part.ID)
				a.ovs.reread.Raise()
			}
		}
	}
}

func (a *Agent) takeDuties() map[plan.TunnelID]failover.Duty {
	d := &a.duties
	if d.relink {
		for address := range plan.All[*plan.Address](a.planner) {
			d.changed = append(d.changed, address.ID)
		}
	}
	news := make(map[plan.TunnelID]failover.Duty, len(d.changed))
	for _, id := range d.changed {
		news[id] = a.duty(a.planner.Address(id))
	}
	d.changed, d.relink = nil, false
	return news
}

func (a *Agent) duty(address *plan.Address) (duty failover.Duty) {
	if address == nil || !slices.Contains(address.Nodes, plan.Self) {
		return duty
	}
	duty.List = address.Nodes
	if duty.Link = a.announceLink(address); duty.Link != "" {
		duty.Addrs = slices.DeleteFunc(slices.Clone(address.Addrs), address.HostOwns)
	}
	return duty
}
