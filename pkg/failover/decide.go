// Package failover decides which addresses a node answers for, from BFD alone.
//
// Every node has the same ordered list for an address. Sources send to its first live node, and
// that node holds it. Such a choice falls back at once when a node returns, so a node that may
// have been replaced hides (BFD's cpath_down) until showing itself would take nothing from anyone.
package failover

import (
	"iter"
	"slices"
	"time"

	"github.com/outflow-io/outflow/pkg/plan"
)

// Session is what BFD says of a peer.
type Session uint8

// The states of a session.
const (
	// Down is silent. A node with no session is Down too.
	Down Session = iota
	// Starting is too young to tell.
	Starting
	// Hidden is heard, but asks not to be used.
	Hidden
	// Up is heard and usable.
	Up
)

// Sessions has the state of each peer.
type Sessions map[plan.NodeID]Session

func (s Sessions) some(nodes []plan.NodeID, states ...Session) bool {
	return slices.ContainsFunc(nodes, func(node plan.NodeID) bool { return slices.Contains(states, s[node]) })
}

func (s Sessions) count(states ...Session) (n int) {
	for _, state := range s {
		if slices.Contains(states, state) {
			n++
		}
	}
	return n
}

// List is an address's nodes in order, with plan.Self among them.
type List []plan.NodeID

func (l List) split() (ahead, behind []plan.NodeID) {
	at := slices.Index(l, plan.Self)
	return l[:at], l[at+1:]
}

// Holds reports whether the address falls to this node: nobody ahead of it is, or may be, alive.
func (l List) Holds(sessions Sessions) bool {
	ahead, _ := l.split()
	return !sessions.some(ahead, Up, Starting)
}

// Standing is how a node shows itself to its peers, and whether it holds addresses.
type Standing uint8

// The standings.
const (
	// Withdrawn nodes are hidden and hold nothing.
	Withdrawn Standing = iota
	// Alone nodes hear no peer. They may be the last one alive, so they hold what they can for
	// their own pods; or they may be cut off, so they are hidden.
	Alone
	// Serving nodes are visible, and hold the addresses that fall to them.
	Serving
)

func (s Standing) String() string { return [...]string{"withdrawn", "alone", "serving"}[s] }

// Settle is the time in which the sessions to all reachable peers come up. One that is down sends
// once a second, and needs three packets.
const Settle = 4 * time.Second

// View is all that a node knows when it decides its standing.
type View struct {
	Lists    iter.Seq[List]
	Sessions Sessions
	// Able is true if the node has its flows and its uplink.
	Able bool
	// Fresh is true if the lists are following the API server.
	Fresh bool
	// Yielded is true if the lists are not fresh and another node has claimed one of their addresses.
	Yielded bool
	// Listened is how long the node has been able, or has been hearing peers again after silence.
	Listened time.Duration
}

// Next returns the standing that follows from the present one.
func (s Standing) Next(v View) Standing {
	silence := len(v.Sessions) > 0 && v.Sessions.count(Down) == len(v.Sessions)
	switch {
	case !v.Able || v.Yielded:
		return Withdrawn
	case silence && listed(v.Lists) && (s != Withdrawn || v.Listened >= Settle):
		return Alone
	case s == Serving:
		return Serving
	}

	// A list is replaced if another node holds it only because this one is hidden, an orphan if
	// nobody else can hold it, and in doubt if its holder may just not have been heard yet.
	var replaced, orphan, doubt, unheard bool
	for list := range v.Lists {
		ahead, behind := list.split()
		if v.Sessions.some(ahead, Up) {
			continue
		}
		taken := v.Sessions.some(behind, Up)
		replaced, orphan, doubt = replaced || taken, orphan || !taken, doubt || len(list) > 1
		unheard = unheard || v.Sessions.some(ahead, Down, Starting) || v.Sessions.some(behind, Down, Starting)
	}
	switch {
	case s == Alone && replaced:
		return Withdrawn
	case s == Alone && unheard && v.Listened < Settle:
		return Alone
	case s == Alone:
		return Serving
	case doubt && v.Listened < Settle+Settle/2: // Longer, so that a node that was Alone shows itself first.
		return Withdrawn
	case orphan, v.Fresh && !replaced:
		return Serving
	default:
		return Withdrawn
	}
}

func listed(lists iter.Seq[List]) bool {
	for range lists {
		return true
	}
	return false
}
