package mirror

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

// A bridge is a ledger with the connection that makes it true.
type bridge struct {
	ledger
	conn *of.Conn
	// unsure is set when the ledger may be wrong about what the bridge has.
	unsure bool
}

// Stats counts the flows, groups and meters that were changed.
type Stats struct{ Added, Modified, Removed int }

// Total is the number of changes.
func (s Stats) Total() int { return s.Added + s.Modified + s.Removed }

// Build makes the changes that Set and audits call for, in one atomic bundle.
// Meters are installed before it and removed after it. A group or meter stays,
// wanted or not, while something in the bridge uses it.
//
// An entry that the switch refuses is no error: Build goes on as if nobody
// wanted it, and Refused names its owners.
func (b *bridge) Build(ctx context.Context) (Stats, error) {
	return b.apply(ctx, b.planBuild, &b.dirty)
}

// Prune removes, in one atomic bundle, what deleted owners had and what audits
// found that nobody wants. After a restart, first Set every owner.
func (b *bridge) Prune(ctx context.Context) (Stats, error) {
	return b.apply(ctx, b.planPrune, &b.stale)
}

// apply plans and sends until a plan meets no refusal. Every refusal takes a
// change out of the next plan. Success empties the pending keys.
func (b *bridge) apply(ctx context.Context, makePlan func() *plan, pending *keySet) (stats Stats, err error) {
	if err := b.prepare(ctx); err != nil || len(*pending) == 0 {
		return stats, err
	}
	var stuck error
	for rechecked := false; ; rechecked = true {
		p := makePlan()
		refusals, err := b.send(ctx, p, &stats)
		if err != nil {
			b.unsure = true
			return stats, err
		}
		if len(refusals) == 0 {
			*pending = keySet{}
			maps.Copy(b.stale, p.spared)
			return stats, stuck
		}
		// Someone may just have deleted a group or meter that the plan relied on.
		if !rechecked {
			if wrong, err := b.Poll(ctx); err != nil {
				return stats, err
			} else if wrong > 0 {
				continue
			}
		}
		stuck = cmp.Or(stuck, b.accept(refusals))
	}
}

func (b *bridge) prepare(ctx context.Context) error {
	if err := b.connected(); err != nil || !b.unsure {
		return err
	}
	_, err := b.Audit(ctx)
	return err
}

func (b *bridge) connected() error {
	if b.conn == nil {
		return ErrDetached
	}
	return b.conn.Err()
}

// send carries out a plan up to the first step that meets refusals.
func (b *bridge) send(ctx context.Context, p *plan, stats *Stats) (of.Refusals, error) {
	steps := []struct {
		send    func(context.Context, []of.Change) error
		changes []of.Change
		atomic  bool
	}{
		{b.conn.ChangeMeters, p.installs[of.MeterKind], false},
		{b.conn.Commit, p.bundle(), true},
		{b.conn.ChangeMeters, p.removals[of.MeterKind], false},
	}
	for _, step := range steps {
		err := step.send(ctx, step.changes)
		if err == nil {
			b.record(step.changes, stats)
			continue
		}
		refusals, ok := errors.AsType[of.Refusals](err)
		if !ok {
			return nil, err
		}
		if !step.atomic {
			b.record(without(step.changes, refusals), stats)
		}
		return refusals, nil
	}
	return nil, nil
}

func without(changes []of.Change, refusals of.Refusals) []of.Change {
	refused := keySet{}
	for _, r := range refusals {
		refused.add(r.Change.Entry.Key())
	}
	return slices.DeleteFunc(changes, func(c of.Change) bool { return refused.has(c.Entry.Key()) })
}

// record notes changes that the switch has made.
func (l *ledger) record(changes []of.Change, stats *Stats) {
	for _, change := range changes {
		key, entry := change.Entry.Key(), change.Entry
		switch {
		case change.Remove:
			entry = of.Entry{}
			stats.Removed++
		case l.slots[key].have.IsZero():
			stats.Added++
		default:
			stats.Modified++
		}
		l.setHave(key, entry)
	}
}

// accept gives up on changes until the next audit. A refused removal has no
// owner to report it to, so the first is returned.
func (l *ledger) accept(refusals of.Refusals) (stuck error) {
	for _, r := range refusals {
		key := r.Change.Entry.Key()
		if r.Change.Remove {
			l.setHave(key, of.Entry{})
			stuck = cmp.Or(stuck, error(r))
		} else {
			l.refused[key], l.newTrouble = r, true
		}
	}
	return stuck
}
