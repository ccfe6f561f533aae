package nft

import (
	"errors"
	"slices"
)

// Table keeps a table equal to the sum of its shares, each of which has an owner. It is not safe
// for concurrent use.
type Table[Owner comparable] struct {
	name   string
	conn   *Conn
	watch  *watch
	shares map[Owner]Ruleset
	// applied has what the kernel holds of each share that has changed since.
	applied map[Owner]Ruleset
	sets    map[string]Set
	// trusted is true while the kernel is known to hold what was last applied.
	trusted bool
}

// Open returns a Table with no shares, and changes nothing. It calls wake when another program
// has touched the table.
func Open[Owner comparable](name string, wake func()) (*Table[Owner], error) {
	watch, err := startWatch(name, wake)
	if err != nil {
		return nil, err
	}
	return &Table[Owner]{name: name, watch: watch, shares: map[Owner]Ruleset{}, applied: map[Owner]Ruleset{}, sets: map[string]Set{}}, nil
}

// Close leaves the table as it is.
func (t *Table[Owner]) Close() error { return errors.Join(t.watch.close(), t.hangUp()) }

// Set records an owner's share. An empty one removes the owner.
func (t *Table[Owner]) Set(owner Owner, share Ruleset) {
	old, had := t.shares[owner]
	if !had && share.size() == 0 {
		return
	}
	if _, ok := t.applied[owner]; !ok {
		t.applied[owner] = old
	}
	if delete(t.shares, owner); share.size() > 0 {
		t.shares[owner] = share
	}
	for _, set := range share.Sets {
		t.sets[set.fullName()] = set
	}
}

func (r Ruleset) size() int { return len(r.Counters) + len(r.Sets) + len(r.Elements) + len(r.Chains) }

// Distrust makes the next Apply read the table back.
func (t *Table[Owner]) Distrust() { t.trusted = false }

// Tampered reports whether another program has touched the table since the last Apply.
func (t *Table[Owner]) Tampered() bool { return t.watch.tampered.Load() }

// Apply brings the kernel up to date in one transaction.
func (t *Table[Owner]) Apply() error {
	if t.watch.tampered.Swap(false) {
		t.trusted = false
	}
	if t.trusted && len(t.applied) == 0 {
		return nil
	}
	var old, now Ruleset
	for owner, share := range t.applied {
		old.Add(share)
		now.Add(t.shares[owner])
	}
	gone, fresh := old.without(now, false), now.without(old, true)
	t.applied = map[Owner]Ruleset{}

	// Each way is slower and surer than the one before.
	ways := []func(*Conn) error{
		func(c *Conn) error { return c.change(gone, fresh, t.sets) },
		func(c *Conn) error { return c.restore(t.whole()) },
		func(c *Conn) error { return c.replace(t.whole()) },
	}
	if !t.trusted {
		ways = ways[1:]
	}
	var err error
	for _, way := range ways {
		if err = t.try(way); err == nil {
			break
		}
	}
	t.trusted = err == nil
	for _, set := range gone.Sets {
		delete(t.sets, set.fullName())
	}
	return err
}

func (t *Table[Owner]) whole() (whole Ruleset) {
	for _, share := range t.shares {
		whole.Add(share)
	}
	return whole
}

func (t *Table[Owner]) try(way func(*Conn) error) (err error) {
	if t.conn == nil {
		if t.conn, err = Dial(t.name); err != nil {
			return err
		}
		err = t.watch.ignore(t.conn.port)
	}
	if err == nil {
		err = way(t.conn)
	}
	if err != nil {
		return errors.Join(err, t.hangUp())
	}
	return nil
}

func (t *Table[Owner]) hangUp() error {
	conn := t.conn
	if t.conn = nil; conn == nil {
		return nil
	}
	return conn.Close()
}

// without returns what r has and other has not. With altered, that includes chains that other has
// with other rules.
func (r Ruleset) without(other Ruleset, altered bool) Ruleset {
	chains := map[string]Chain{}
	for _, chain := range other.Chains {
		chains[chain.Name] = chain
	}
	return Ruleset{
		Counters: subtract(r.Counters, other.Counters),
		Sets:     subtract(r.Sets, other.Sets),
		Elements: subtract(r.Elements, other.Elements),
		Chains: slices.DeleteFunc(slices.Clone(r.Chains), func(chain Chain) bool {
			twin, ok := chains[chain.Name]
			return ok && (!altered || twin.String() == chain.String())
		}),
	}
}

func subtract[T comparable](from, these []T) []T {
	drop := make(map[T]bool, len(these))
	for _, value := range these {
		drop[value] = true
	}
	return slices.DeleteFunc(slices.Clone(from), func(value T) bool { return drop[value] })
}
