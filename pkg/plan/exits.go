package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// updateExits plans the parts that take one of a node's scarce numbers: exits, links to gateway
// pods, and transit addresses.
func (p *Planner) updateExits() {
	exits, links, transits := map[string]*Exit{}, map[string]*Link{}, set[string]{}
	p.localHops, p.exitProblems = nil, nil
	addRoute := func(route *v1beta1.Route) {
		if name := route.String(); exits[name] == nil {
			exits[name] = &Exit{Name: name, Interface: route.Interface, VLAN: int(route.VLAN), Via: parseAddrs(route.Via...)}
		}
	}
	if self := p.tunnels[p.self]; self != nil {
		for _, route := range self.Spec.Routes {
			addRoute(&route)
		}
	}
	for _, r := range p.records {
		if r.Spec.Route != nil && p.serves(r) {
			addRoute(r.Spec.Route)
		}
		if r.hostOwned() && p.serves(r) {
			transits.add(r.Name)
		}
		for _, hop := range r.Spec.Hops {
			for _, addr := range parseAddrs(hop.IP) {
				exits[addr.String()] = &Exit{Name: addr.String(), Via: parseAddrs(hop.IP), Hop: true, Alive: !slices.Contains(p.local.DeadHops, addr)}
			}
			if hop.Pod == nil || hop.Pod.Node != p.self {
				continue
			}
			p.localHops = append(p.localHops, hop)
			if link := p.link(hop); link != nil {
				links[string(hop.Pod.UID)] = link
			}
		}
	}

	before := p.Numbers()
	var exitParts, linkParts []Part
	p.number(&p.exitIDs, "routes and external next hops", sorted(exits), func(name string, number uint32) {
		exits[name].ID = ExitID(number)
		exitParts = append(exitParts, exits[name])
	})
	p.number(&p.linkPorts, "gateway pods", sorted(links), func(uid string, number uint32) {
		links[uid].Port = number
		linkParts = append(linkParts, links[uid])
	})
	p.number(&p.transits, "static and node addresses", sorted(transits), func(string, uint32) {})
	p.putAll(ExitPart, exitParts)
	p.putAll(LinkPart, linkParts)

	// Whatever was left without a number may have one now.
	if now := p.Numbers(); !maps.Equal(before.Exits, now.Exits) || !maps.Equal(before.Transits, now.Transits) {
		for _, r := range p.records {
			p.dirty.addresses.add(r.id())
		}
	}
}

// number makes names the only ones with a number, and hands each that got one to use.
func (p *Planner) number(n *numbering, what string, names []string, use func(name string, number uint32)) {
	wanted := set[string]{}
	wanted.add(names...)
	n.keepOnly(wanted)
	for _, name := range names {
		if number := n.of(name); number != 0 {
			use(name, number)
		}
	}
	if len(names) > int(n.limit) {
		p.exitProblems = append(p.exitProblems, Problem{
			Reason:  "NodeLimitReached",
			Message: fmt.Sprintf("a node has room for %d %s and is asked for %d; remove some", n.limit, what, len(names)),
		})
	}
}

// link returns the link to a gateway pod of this node, or nil.
func (p *Planner) link(hop v1beta1.Hop) *Link {
	name := Name{hop.Pod.Namespace, hop.Pod.Name}
	sandbox := newest(p.sandboxesOf[name])
	if sandbox == nil || sandbox.UID != "" && sandbox.UID != hop.Pod.UID {
		return nil
	}
	return &Link{ID: TunnelID(hop.TunnelID), Pod: name, Netns: sandbox.Netns}
}

// hops returns the next hops of an address that can be sent to.
func (p *Planner) hops(r *record) (hops []Hop) {
	for _, hop := range r.Spec.Hops {
		id := TunnelID(hop.TunnelID)
		if hop.Pod != nil && hop.Pod.Ready {
			if node, ok := p.nodeID(hop.Pod.Node); ok {
				hops = append(hops, Hop{ID: id, Node: node})
			}
		}
		for _, addr := range parseAddrs(hop.IP) {
			if exit := p.exitIDs.numbers[addr.String()]; exit != 0 {
				hops = append(hops, Hop{ID: id, Exit: ExitID(exit), Family: FamilyOf(addr)})
			}
		}
	}
	return hops
}

// HopIDs returns the tunnel ids of the hops that an exit leads to.
func (p *Planner) HopIDs(exit *Exit) (ids []TunnelID) {
	for _, r := range p.records {
		for _, hop := range p.hops(r) {
			if hop.Exit == exit.ID {
				ids = append(ids, hop.ID)
			}
		}
	}
	slices.Sort(ids)
	return ids
}
