package placement

import (
	"cmp"
	"slices"
)

// placeHolders keeps every holder that can stay, and is the arbiter for the rest.
func (p *Placement) placeHolders() {
	var doubtful []*address
	for _, a := range p.addresses {
		if !p.keepHolder(a) {
			doubtful = append(doubtful, a)
		}
	}
	// Standbys go first: the room that they were promised must not be given to other addresses.
	for _, a := range doubtful {
		if a.evicted {
			p.push(a, a.Nodes[0])
		}
		p.arbitrate(a, a.Nodes)
	}
	slices.SortStableFunc(doubtful, func(a, b *address) int {
		return cmp.Compare(len(a.Candidates), len(b.Candidates))
	})
	for _, a := range doubtful {
		p.arbitrate(a, a.Candidates)
	}
	for _, a := range doubtful {
		p.prepareHandOver(a)
	}
}

// keepHolder seats the present holder if it may stay, and reports whether that ends the matter.
func (p *Placement) keepHolder(a *address) bool {
	if len(a.Nodes) == 0 {
		return false
	}
	holder := a.Nodes[0]
	if !a.isCandidate(holder) || !p.hasRoom(a, holder) {
		a.evicted = true
		return false
	}
	p.push(a, holder)
	return p.isSound(holder) && !p.nodes[holder].Draining
}

// isSound reports whether no move could improve on a node.
func (p *Placement) isSound(node int) bool {
	return p.nodes[node].Health == Serving && p.nodes[node].Downs == 0
}

// arbitrate gives the address to the best of the options that has a reason to take it.
func (p *Placement) arbitrate(a *address, options []int) {
	winner, found := p.bestHolder(a, options)
	if !found {
		return
	}
	if len(a.list) > 0 {
		p.pop(a)
	}
	p.push(a, winner)
	a.evicted = false
}

func (p *Placement) bestHolder(a *address, options []int) (int, bool) {
	return best(options,
		func(node int) bool { return p.mayHold(a, node) && (len(a.list) == 0 || p.displaces(a, node)) },
		func(node int) rank {
			return rank{int(p.nodes[node].Health), p.nodes[node].Downs, a.position(node), p.held[node]}
		})
}

func (p *Placement) mayHold(a *address, node int) bool {
	n := &p.nodes[node]
	// A silent agent learns of no new address, but still has those that it stood by for.
	able := n.Health == Serving || n.Health == Withdrawn || n.Health == Unheard && slices.Contains(a.Nodes, node)
	return able && !n.Draining && a.isCandidate(node) && !slices.Contains(a.list, node) && p.hasRoom(a, node)
}

// displaces reports whether a node has a reason to take the address from its holder.
func (p *Placement) displaces(a *address, node int) bool {
	holder, rival := &p.nodes[a.list[0]], &p.nodes[node]
	switch {
	case p.isLeaving(a) && holder.Health == Serving && rival.Health == Serving && p.isPrepared(a, node):
		return true
	case a.evicted && holder.Health != Serving:
		return true
	case holder.Health == Unheard:
		// A fresh lease can be a dead node's, so a holder that still forwards does not yield to one
		// that is seen down.
		return rival.Health == Serving && rival.Downs <= holder.Downs
	case holder.Health != Serving || rival.Health != Serving:
		return rival.Health < holder.Health
	}
	return rival.RecentDowns < holder.Downs || p.hasTakenOver(a, node)
}

// isPrepared reports whether a standby can take the address with no loss.
func (p *Placement) isPrepared(a *address, node int) bool {
	n := &p.nodes[node]
	if !slices.Contains(a.Nodes, node) || a.Version == 0 || n.Applied < a.Version || n.Starting {
		return false
	}
	return a.evicted || n.Downs <= p.nodes[a.list[0]].Downs
}

// hasTakenOver reports whether a standby already answers for the address, and is no worse a
// holder. It wins a tie unless the holder sees it down in turn: that is a cut, not a death.
func (p *Placement) hasTakenOver(a *address, node int) bool {
	holder := a.list[0]
	if a.position(node) <= a.position(holder) || !slices.Contains(a.Nodes, node) || !p.seesDown(node, holder) {
		return false
	}
	lead := p.nodes[holder].Downs - p.nodes[node].Downs
	return lead > 0 || lead == 0 && !p.seesDown(holder, node)
}

// prepareHandOver gives a holder that is leaving the first pick of standbys. An evicted holder is
// kept only while there is one to wait for.
func (p *Placement) prepareHandOver(a *address) {
	if len(a.list) == 0 || !p.isLeaving(a) {
		return
	}
	if p.nodes[a.list[0]].Health == Serving {
		p.keepStandby(a, 1)
		p.fillStandby(a, 1)
	}
	if a.evicted && len(a.list) == 1 {
		p.pop(a)
		p.arbitrate(a, a.Candidates)
	}
}

func (p *Placement) isLeaving(a *address) bool { return a.evicted || p.nodes[a.list[0]].Draining }
