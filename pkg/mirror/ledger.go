package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

// A ledger sets what is wanted against what the bridge has, key by key. It knows
// neither owners nor the connection.
type ledger struct {
	slots map[of.Key]slot
	// rivals counts the claims that lost to a slot's want. They are normal while
	// a key passes from one owner to another.
	rivals map[of.Key]map[of.Entry]int
	// users counts the entries in the bridge that use a group or meter.
	users map[of.Key]int
	// numbered counts the groups and meters in the bridge.
	numbered int
	// verified is their digest, if the bridge has been found to agree since the ledger last changed one.
	verified *uint64

	// dirty has the keys for Build to look at, and stale those for Prune.
	dirty, stale keySet

	// refused has the switch's objection to a want, and blocked says which group
	// or meter a want lacks.
	refused, blocked map[of.Key]error
	// newTrouble is set when owners may have come to hold a troubled entry.
	newTrouble bool
}

// Equal entries in a slot, its key and the owners' programs share one copy of the bytes.
type slot struct {
	want, have of.Entry
	holders    int // claims to want
}

// A keySet is emptied by replacing it: ranging over a map costs as much as the
// most that it ever held.
type keySet map[of.Key]struct{}

func (s keySet) add(key of.Key) { s[key] = struct{}{} }

func (s keySet) has(key of.Key) bool {
	_, ok := s[key]
	return ok
}

func newLedger() ledger {
	return ledger{
		slots:   map[of.Key]slot{},
		rivals:  map[of.Key]map[of.Entry]int{},
		users:   map[of.Key]int{},
		dirty:   keySet{},
		stale:   keySet{},
		refused: map[of.Key]error{},
		blocked: map[of.Key]error{},
	}
}

func (l *ledger) store(key of.Key, s slot) {
	if entry := cmp.Or(s.want, s.have); !entry.IsZero() {
		l.slots[entry.Key()] = s
		return
	}
	delete(l.slots, key)
	delete(l.dirty, key)
}

// claim adds a holder to an entry, and returns the copy to keep. Of different
// entries for one key the least prevails, so that history plays no part.
func (l *ledger) claim(entry of.Entry) of.Entry {
	key := entry.Key()
	s := l.slots[key]
	switch {
	case entry == s.want:
		s.holders++
		l.store(key, s)
		return s.want
	case s.holders > 0 && entry.Compare(s.want) > 0:
		l.addRivals(key, entry, 1)
		return entry
	case s.holders > 0:
		l.addRivals(key, s.want, s.holders)
	}
	if entry == s.have {
		entry = s.have
	}
	l.setWant(key, slot{want: entry, have: s.have, holders: 1})
	return entry
}

// release undoes a claim.
func (l *ledger) release(entry of.Entry) {
	key := entry.Key()
	s := l.slots[key]
	switch {
	case entry != s.want:
		l.addRivals(key, entry, -1)
	case s.holders > 1:
		s.holders--
		l.store(key, s)
	case len(l.rivals[key]) > 0:
		next := slices.MinFunc(slices.Collect(maps.Keys(l.rivals[key])), of.Entry.Compare)
		holders := l.rivals[key][next]
		l.addRivals(key, next, -holders)
		l.setWant(key, slot{want: next, have: s.have, holders: holders})
	default:
		l.setWant(key, slot{have: s.have})
	}
}

// retire undoes a claim, and leaves any removal to Prune.
func (l *ledger) retire(entry of.Entry) {
	l.release(entry)
	if key := entry.Key(); !l.slots[key].have.IsZero() {
		l.stale.add(key)
	}
}

func (l *ledger) addRivals(key of.Key, entry of.Entry, n int) {
	if l.rivals[key] == nil {
		l.rivals[key] = map[of.Entry]int{}
	}
	addCount(l.rivals[key], entry, n)
	if len(l.rivals[key]) == 0 {
		delete(l.rivals, key)
	}
}

// addCount keeps a map of counters free of zeros.
func addCount[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

func (l *ledger) setWant(key of.Key, s slot) {
	delete(l.refused, key)
	delete(l.blocked, key)
	if s.want != s.have {
		l.dirty.add(key)
	}
	l.store(key, s)
}

// setHave records what the bridge has under a key.
func (l *ledger) setHave(key of.Key, entry of.Entry) {
	s := l.slots[key]
	if entry == s.want {
		entry = s.want
	}
	l.count(s.have, -1)
	l.count(entry, +1)
	s.have = entry
	l.store(key, s)
}

func (l *ledger) count(entry of.Entry, n int) {
	countUses(l.users, entry, n)
	if kind := entry.Kind(); kind == of.GroupKind || kind == of.MeterKind {
		l.numbered, l.verified = l.numbered+n, nil
	}
}

func countUses(users map[of.Key]int, entry of.Entry, n int) {
	for _, used := range entry.Uses() {
		addCount(users, used, n)
	}
}

func (l *ledger) hasTrouble() bool { return len(l.refused)+len(l.blocked)+len(l.rivals) > 0 }

// isTroubled reports whether some claim to the entry's key is not met.
func (l *ledger) isTroubled(entry of.Entry) bool {
	key := entry.Key()
	return l.refused[key] != nil || l.blocked[key] != nil || l.rivals[key] != nil
}

// firstFault says why the first of some claimed entries to be left out is.
func (l *ledger) firstFault(entries []of.Entry) error {
	for _, entry := range entries {
		key := entry.Key()
		if want := l.slots[key].want; want != entry {
			return fmt.Errorf("%v conflicts with %v", entry, want)
		}
		if err := cmp.Or(l.refused[key], l.blocked[key]); err != nil {
			return err
		}
	}
	return nil
}
