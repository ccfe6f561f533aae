// Package placement decides which nodes hold and stand by for each address. It is pure: the same
// nodes and addresses give the same lists.
//
// Holders are settled first, then first standbys, then second standbys, so where room is short
// the more important role gets it. Nodes are named by their index in the slice given to Place.
package placement

import (
	"math"
	"slices"
)

// Unlimited is the cap of a node that has none. Caps can be summed without overflow.
const Unlimited = math.MaxInt32

// ListLength is the most nodes that an address lists: a holder and two standbys.
const ListLength = 3

// Health ranks what is known of a node, best first.
type Health int

// The ranks of health.
const (
	// Serving nodes have a live agent that says it is ready.
	Serving Health = iota
	// Unheard nodes were serving when their agent fell silent, and may still forward.
	Unheard
	// Withdrawn nodes work, but serve nothing until they have rejoined.
	Withdrawn
	// Dead nodes cannot forward.
	Dead
)

// Node is a node that may hold addresses.
type Node struct {
	Health   Health
	Draining bool
	// MaxHeld caps the addresses that the node holds, also after any one other node fails.
	MaxHeld int
	// MaxListed caps the addresses that the node holds or stands by for.
	MaxListed int
	// SeesDown lists the nodes that this one reports down.
	SeesDown []int
	// Downs counts the live nodes that report this one down.
	Downs int
	// RecentDowns also counts those that did so a moment ago. Reports of a repair arrive one by
	// one, and the node whose accusers happen to report first must not win addresses by that.
	RecentDowns int
	// Starting is true while some live node's session with this one is neither up nor down.
	Starting bool
	// Applied is the newest address version that is in the node's datapath.
	Applied uint64
}

// Address is an address to place.
type Address struct {
	// Nodes is the present list. A holder that is no longer a candidate hands over without loss.
	Nodes []int
	// Candidates are the nodes that may serve the address, in ascending order.
	Candidates []int
	// Version is the version of the present list, or 0 if no node can have seen it yet.
	Version uint64
	// Uncounted addresses take no room on a node.
	Uncounted bool
}

// Placement is the outcome of Place.
type Placement struct {
	nodes     []Node
	addresses []*address
	held      []int
	listed    []int
	// inherits[holder][standby] counts the addresses that move to standby when holder fails.
	inherits [][]int
}

// address is an Address and its new list.
type address struct {
	Address
	list    []int
	storage [ListLength]int
	// evicted is true if the holder must go even when no node can take over.
	evicted bool
}

// Place gives each address its list. Earlier addresses have the first claim on room.
func Place(nodes []Node, addresses []Address) *Placement {
	p := &Placement{
		nodes:     nodes,
		addresses: make([]*address, len(addresses)),
		held:      make([]int, len(nodes)),
		listed:    make([]int, len(nodes)),
		inherits:  make([][]int, len(nodes)),
	}
	all := make([]address, len(addresses))
	for i := range all {
		all[i].Address, all[i].list = addresses[i], all[i].storage[:0]
		p.addresses[i] = &all[i]
	}
	p.placeHolders()
	p.placeStandbys()
	return p
}

// List returns the nodes of the address at an index, holder first.
func (p *Placement) List(index int) []int { return p.addresses[index].list }

// Add places one more address and returns its list, without changing any other. If the best
// holder's room is promised to standbys, the list is empty and it takes a new Place to fill it.
func (p *Placement) Add(added Address) []int {
	a := &address{Address: added}
	p.addresses = append(p.addresses, a)
	holder, found := p.bestHolder(a, a.Candidates)
	if !found || !a.Uncounted && !p.hasUnpromisedRoom(holder) {
		return nil
	}
	p.push(a, holder)
	for position := 1; position < ListLength; position++ {
		p.fillStandby(a, position)
	}
	return a.list
}

func (p *Placement) hasUnpromisedRoom(node int) bool {
	for holder := range p.nodes {
		if p.heldAfterFailure(holder, node) >= p.nodes[node].MaxHeld {
			return false
		}
	}
	return true
}

// push puts a node at the end of an address's list.
func (p *Placement) push(a *address, node int) {
	a.list = append(a.list, node)
	p.tally(a, +1)
}

// pop takes the last node off an address's list.
func (p *Placement) pop(a *address) {
	p.tally(a, -1)
	a.list = a.list[:len(a.list)-1]
}

// tally counts the last node of an address's list in or out.
func (p *Placement) tally(a *address, change int) {
	if a.Uncounted {
		return
	}
	holder, node := a.list[0], a.list[len(a.list)-1]
	p.listed[node] += change
	switch len(a.list) {
	case 1:
		p.held[node] += change
	case 2:
		if p.inherits[holder] == nil {
			p.inherits[holder] = make([]int, len(p.nodes))
		}
		p.inherits[holder][node] += change
	}
}

func (p *Placement) inherited(holder, standby int) int {
	if p.inherits[holder] == nil {
		return 0
	}
	return p.inherits[holder][standby]
}

func (p *Placement) heldAfterFailure(failed, node int) int {
	return p.held[node] + p.inherited(failed, node)
}

// hasRoom reports whether a node could hold the address, given the roles handed out so far.
func (p *Placement) hasRoom(a *address, node int) bool {
	return a.Uncounted || p.held[node] < p.nodes[node].MaxHeld && p.listed[node] < p.nodes[node].MaxListed
}

func (p *Placement) seesDown(viewer, node int) bool {
	return slices.Contains(p.nodes[viewer].SeesDown, node)
}

func (a *address) isCandidate(node int) bool {
	_, found := slices.BinarySearch(a.Candidates, node)
	return found
}

// position is where the present list has a node. Nodes that it lacks come last.
func (a *address) position(node int) int {
	if i := slices.Index(a.Nodes, node); i >= 0 {
		return i
	}
	return len(a.Nodes)
}

// rank orders nodes for a role. Lower is better, and the first difference decides.
type rank [4]int

// best returns the eligible node of the lowest rank, and the first of equals.
func best(nodes []int, eligible func(int) bool, rankOf func(int) rank) (winner int, found bool) {
	var lowest rank
	for _, node := range nodes {
		if !eligible(node) {
			continue
		}
		if r := rankOf(node); !found || slices.Compare(r[:], lowest[:]) < 0 {
			winner, lowest, found = node, r, true
		}
	}
	return winner, found
}
