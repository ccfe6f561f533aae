package mirror

import (
	"fmt"
	"maps"
	"slices"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

// A plan is the changes that settle some keys of a ledger.
type plan struct {
	*ledger
	// installs and removals are by kind. A group comes after those that it uses.
	installs, removals [of.FlowKind + 1][]of.Change
	// visited says, of the groups and meters settled so far, whether they are to be installed.
	visited map[of.Key]bool
	// unwanted has what the bridge should lose, unless something still uses it.
	unwanted keySet
	// spared has what was unwanted but is still used.
	spared keySet
}

func (l *ledger) newPlan() *plan {
	return &plan{ledger: l, visited: map[of.Key]bool{}, unwanted: keySet{}, spared: keySet{}}
}

func (l *ledger) planBuild() *plan {
	p := l.newPlan()
	for key := range l.dirty {
		p.settle(key)
	}
	if len(p.installs[of.GroupKind])+len(p.installs[of.MeterKind]) > 0 {
		for _, key := range slices.Collect(maps.Keys(l.blocked)) {
			if !l.dirty.has(key) {
				l.dirty.add(key)
				p.settle(key)
			}
		}
	}
	p.planRemovals()
	return p
}

func (l *ledger) planPrune() *plan {
	p := l.newPlan()
	for key := range l.stale {
		s := l.slots[key]
		if !s.have.IsZero() && (s.want.IsZero() || l.refused[key] != nil || l.blocked[key] != nil) {
			p.unwanted.add(key)
		}
	}
	p.planRemovals()
	return p
}

// settle plans a key's change, once, and reports whether it is an installation.
func (p *plan) settle(key of.Key) bool {
	if key.Kind() == of.FlowKind {
		return p.planChange(key)
	}
	if _, done := p.visited[key]; !done {
		p.visited[key] = true // a loop of groups is for the switch to judge
		p.visited[key] = p.planChange(key)
	}
	return p.visited[key]
}

func (p *plan) planChange(key of.Key) bool {
	s := p.slots[key]
	if s.want == s.have {
		return false
	}
	if !s.want.IsZero() && p.refused[key] == nil && p.provideFor(key, s.want) {
		p.installs[key.Kind()] = append(p.installs[key.Kind()], of.Change{Entry: s.want})
		return true
	}
	if !s.have.IsZero() && !p.stale.has(key) {
		p.unwanted.add(key)
	}
	return false
}

// provideFor plans what an entry uses, or marks the entry as blocked. The switch
// would find a missing group too, but names only one culprit per bundle.
func (p *plan) provideFor(key of.Key, entry of.Entry) bool {
	for _, used := range entry.Uses() {
		if p.slots[used].have.IsZero() && !p.settle(used) {
			p.newTrouble = p.newTrouble || p.blocked[key] == nil
			p.blocked[key] = fmt.Errorf("%v needs %v, which is missing", entry, used)
			return false
		}
	}
	delete(p.blocked, key)
	return true
}

// planRemovals spares the groups and meters that will still be in use, because
// removing one takes its flows with it.
func (p *plan) planRemovals() {
	if len(p.unwanted) == 0 {
		return
	}
	gained := p.usersGained()
	for key := range p.unwanted {
		if p.users[key]+gained[key] > 0 {
			p.spare(key)
		}
	}
	for key := range p.unwanted {
		p.removals[key.Kind()] = append(p.removals[key.Kind()], of.Change{Entry: p.slots[key].have, Remove: true})
	}
}

// usersGained is how the counts of users change if all that is unwanted goes.
func (p *plan) usersGained() map[of.Key]int {
	gained := map[of.Key]int{}
	for _, changes := range p.installs {
		for _, change := range changes {
			countUses(gained, change.Entry, +1)
			countUses(gained, p.slots[change.Entry.Key()].have, -1)
		}
	}
	for key := range p.unwanted {
		countUses(gained, p.slots[key].have, -1)
	}
	return gained
}

func (p *plan) spare(key of.Key) {
	if !p.unwanted.has(key) {
		return
	}
	delete(p.unwanted, key)
	p.spared.add(key)
	for _, used := range p.slots[key].have.Uses() {
		p.spare(used)
	}
}

// bundle returns the changes to groups and flows, in an order that the switch accepts.
func (p *plan) bundle() []of.Change {
	return slices.Concat(p.installs[of.GroupKind], p.removals[of.FlowKind], p.installs[of.FlowKind], p.removals[of.GroupKind])
}
