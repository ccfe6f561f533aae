package placement

import "slices"

// placeStandbys fills the lists one position at a time, keeping present standbys where they fit.
func (p *Placement) placeStandbys() {
	for position := 1; position < ListLength; position++ {
		for _, a := range p.addresses {
			p.keepStandby(a, position)
		}
		for _, a := range p.addresses {
			p.fillStandby(a, position)
		}
		for position == 1 && p.spreadStandbys() {
		}
	}
}

func (p *Placement) keepStandby(a *address, position int) {
	if len(a.list) != position {
		return
	}
	for _, node := range a.Nodes {
		if p.mayStandBy(a, node) || p.isLastResort(a, node) {
			p.push(a, node)
			return
		}
	}
}

func (p *Placement) fillStandby(a *address, position int) {
	if len(a.list) != position {
		return
	}
	if node, found := p.bestStandby(a); found {
		p.push(a, node)
	}
}

func (p *Placement) bestStandby(a *address) (int, bool) {
	holder := a.list[0]
	return best(a.Candidates,
		func(node int) bool { return p.mayStandBy(a, node) },
		func(node int) rank {
			return rank{p.nodes[node].Downs, p.heldAfterFailure(holder, node), p.inherited(holder, node), p.listed[node]}
		})
}

// spreadStandbys changes first standbys so that a dead node's addresses would spread, and reports
// whether it changed any. That moves no address. A node that joins late gets its share this way.
func (p *Placement) spreadStandbys() (changed bool) {
	for _, a := range p.addresses {
		if len(a.list) != 2 || a.Uncounted || p.inherited(a.list[0], a.list[1]) < 2 {
			continue
		}
		holder, standby := a.list[0], a.list[1]
		p.pop(a)
		other, found := p.bestStandby(a)
		if found && p.nodes[other].Downs <= p.nodes[standby].Downs &&
			p.inherited(holder, other) < p.inherited(holder, standby) &&
			p.heldAfterFailure(holder, other) < p.heldAfterFailure(holder, standby) {
			standby, changed = other, true
		}
		p.push(a, standby)
	}
	return changed
}

// mayStandBy reports whether a node can be next on the list. It must be in touch with the nodes
// ahead of it, or it would answer for the address while they do. A live node is never put behind
// a holder that is not serving: that would keep a withdrawn holder from rejoining.
func (p *Placement) mayStandBy(a *address, node int) bool {
	return p.nodes[node].Health == Serving && p.nodes[a.list[0]].Health == Serving && p.fits(a, node) &&
		!slices.ContainsFunc(a.list, func(ahead int) bool { return p.seesDown(node, ahead) || p.seesDown(ahead, node) })
}

// isLastResort reports whether a listed node stays although it is not serving. While no node is,
// the list is left alone, so that whichever returns first can serve without the controller.
func (p *Placement) isLastResort(a *address, node int) bool {
	holder := p.nodes[a.list[0]].Health
	return holder != Serving && p.nodes[node].Health >= holder && p.fits(a, node)
}

func (p *Placement) fits(a *address, node int) bool {
	if slices.Contains(a.list, node) || p.nodes[node].Draining || !a.isCandidate(node) || !p.hasRoom(a, node) {
		return false
	}
	return a.Uncounted || len(a.list) > 1 || p.heldAfterFailure(a.list[0], node) < p.nodes[node].MaxHeld
}
