package flows

import (
	"net/netip"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Render returns the flows, groups and meters of one part of a plan.
func Render(s settings.Settings, part plan.Part) of.Program {
	p := &pipeline{Settings: s, cookie: Cookie(part)}
	switch part := part.(type) {
	case *plan.Node:
		p.node(part)
	case *plan.Peer:
		p.peer(part)
	case *plan.Source:
		p.source(part)
	case *plan.Class:
		p.class(part)
	case *plan.Policy:
		p.policy(part)
	case *plan.Limit:
		p.limit(part)
	case *plan.Address:
		p.address(part)
	case *plan.Exit:
		p.exit(part)
	case *plan.Link:
		p.link(part)
	}
	return p.Program
}

// pipeline collects the program of one part.
type pipeline struct {
	settings.Settings
	of.Program
	cookie uint64
}

// flow adds a flow. With no actions, it drops.
func (p *pipeline) flow(table of.Table, priority uint16, match of.Match, actions ...of.Action) {
	p.Flows = append(p.Flows, of.Flow{Table: table, Priority: priority, Cookie: p.cookie, Match: match, Actions: actions})
}

func (p *pipeline) group(id of.GroupID, kind of.GroupType, buckets ...of.Bucket) {
	p.Groups = append(p.Groups, of.Group{ID: id, Type: kind, Buckets: buckets})
}

// flag adds a group that is live or not as told. Changing it switches all that watch it at once.
func (p *pipeline) flag(id of.GroupID, live bool) {
	if live {
		p.group(id, of.FastFailover, always())
	} else {
		p.group(id, of.FastFailover)
	}
}

// always is a bucket that is live as long as the bridge is of any use.
func always(actions ...of.Action) of.Bucket { return of.Bucket{WatchPort: HostPort, Actions: actions} }

// deliver hands a packet to the network stack behind a port, even the one that it came from.
func deliver(port of.Port) of.Actions {
	return of.Actions{of.EthSrc.Set(settings.BridgeMAC[:]), of.EthDst.Set(settings.HostMAC[:]), of.InPort.Set(0), of.Output(port)}
}

// eachFamily calls write with an address and the match of either family.
func eachFamily(write func(like netip.Addr, ip of.Term)) {
	for _, family := range plan.Families {
		write(family.All().Addr(), ipOf(family))
	}
}

func ipOf(family plan.Family) of.Term { return of.IPFamilyOf(family.All().Addr()) }
