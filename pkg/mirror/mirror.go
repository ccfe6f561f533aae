// Package mirror keeps a bridge's flows, groups and meters equal to a desired state.
//
// The state comes in parts, each a program under an owner's key. The mirror
// remembers what the bridge holds and sends only differences, so a change costs
// the same however much else there is. Reading the bridge back corrects that
// memory, which makes start-up, repair and update one path:
//
//	m.Attach(ctx, conn) // after connecting
//	m.Set(owner, program)
//	m.Delete(other)
//	m.Build(ctx) // before steering traffic into what is new
//	m.Prune(ctx) // after steering it away from what is gone
//
// Call Audit when conn.FlowsChanged fires and Poll on a timer. If either finds
// something wrong, Build and Prune repair it.
package mirror

import (
	"errors"
	"slices"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

// A Mirror owns everything in one bridge. It is for use by one goroutine.
type Mirror[K comparable] struct {
	bridge
	programs map[K][]of.Entry
	// invalid has the owners with something that could not be encoded.
	invalid map[K]error
	// suspects includes every owner with an entry that is left out, unless the
	// ledger has news of another.
	suspects []K
}

// ErrDetached is the error of a mirror that has no connection yet.
var ErrDetached = errors.New("not connected to the bridge")

// New returns a mirror that wants nothing and has no connection.
func New[K comparable]() *Mirror[K] {
	return &Mirror[K]{bridge: bridge{ledger: newLedger()}, programs: map[K][]of.Entry{}, invalid: map[K]error{}}
}

// Set records an owner's program, in place of its last, for the next Build. It
// keeps no reference to the program.
//
// Owners may hold identical entries, which stay until the last holder goes.
func (m *Mirror[K]) Set(owner K, program of.Program) {
	entries, err := program.Entries()
	if err != nil {
		m.invalid[owner] = err
	} else {
		delete(m.invalid, owner)
	}
	former := m.programs[owner]
	if slices.Equal(entries, former) {
		return
	}
	// Claiming first leaves an entry that both programs have untouched.
	for i, entry := range entries {
		entries[i] = m.claim(entry)
	}
	for _, entry := range former {
		m.release(entry)
	}
	m.programs[owner] = entries
	m.newTrouble = m.newTrouble || m.hasTrouble() && slices.ContainsFunc(entries, m.isTroubled)
}

// Delete records that an owner is gone. What it had stays until the next Prune.
func (m *Mirror[K]) Delete(owner K) {
	for _, entry := range m.programs[owner] {
		m.retire(entry)
	}
	delete(m.programs, owner)
	delete(m.invalid, owner)
}

// Refused returns the owners whose programs the last Build left incomplete, with
// a reason for each. An entry is left out if it cannot be encoded, if the switch
// refuses it, if it uses a group or meter that is missing, or if another with the
// same key prevails. The switch is asked again when the entry changes and after an audit.
func (m *Mirror[K]) Refused() map[K]error {
	refused := map[K]error{}
	if m.newTrouble && m.hasTrouble() {
		m.suspects = m.suspects[:0]
		for owner := range m.programs {
			m.suspects = append(m.suspects, owner)
		}
	}
	m.newTrouble = false

	var suspects []K
	for _, owner := range m.suspects {
		if entries := m.programs[owner]; slices.ContainsFunc(entries, m.isTroubled) {
			suspects = append(suspects, owner)
			if err := m.firstFault(entries); err != nil {
				refused[owner] = err
			}
		}
	}
	m.suspects = suspects
	for owner, err := range m.invalid {
		refused[owner] = err
	}
	return refused
}
