package mirror

import (
	"context"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

// Attach takes a new connection, starts its flow monitor and reads the bridge.
// It returns the number of entries in which that differs from what is Set. The
// caller still closes the connection.
func (b *bridge) Attach(ctx context.Context, conn *of.Conn) (wrong int, err error) {
	if conn != b.conn {
		b.conn = nil
		if err := conn.MonitorFlows(ctx); err != nil {
			return 0, err
		}
		b.conn = conn
	}
	if _, err := b.Audit(ctx); err != nil {
		return 0, err
	}
	for _, s := range b.slots {
		if s.want != s.have {
			wrong++
		}
	}
	return wrong, nil
}

// Audit reads the whole bridge, and returns the number of entries that something
// else has added, changed or removed. It changes nothing in the bridge.
func (b *bridge) Audit(ctx context.Context) (wrong int, err error) {
	if err := b.connected(); err != nil {
		return 0, err
	}
	b.unsure = true
	b.flowsChanged() // this reading covers all that has been reported
	found := make(map[of.Key]of.Entry, len(b.slots))
	for _, kind := range []of.Kind{of.MeterKind, of.GroupKind, of.FlowKind} {
		entries, err := b.conn.Entries(ctx, kind)
		if err != nil {
			return 0, err
		}
		for _, entry := range entries {
			found[entry.Key()] = entry
		}
	}
	b.unsure = false
	return b.correct(found), nil
}

// Poll is a cheap Audit for a timer. It reads the groups and meters, of which the
// switch reports no changes, and audits only if there is a sign of one.
func (b *bridge) Poll(ctx context.Context) (wrong int, err error) {
	if err := b.connected(); err != nil {
		return 0, err
	}
	intact, err := b.groupsAndMetersIntact(ctx)
	if err != nil || intact && !b.unsure && !b.flowsChanged() {
		return 0, err
	}
	return b.Audit(ctx)
}

func (b *bridge) groupsAndMetersIntact(ctx context.Context) (bool, error) {
	digest, err := b.conn.Digest(ctx)
	if err != nil || b.verified != nil && digest == *b.verified {
		return err == nil, err
	}
	count := 0
	for _, kind := range []of.Kind{of.MeterKind, of.GroupKind} {
		entries, err := b.conn.Entries(ctx, kind)
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			if b.slots[entry.Key()].have != entry {
				return false, nil
			}
		}
		count += len(entries)
	}
	if count != b.numbered {
		return false, nil
	}
	b.verified = &digest
	return true, nil
}

// flowsChanged takes the monitor's signal, if there is one.
func (b *bridge) flowsChanged() bool {
	select {
	case <-b.conn.FlowsChanged():
		return true
	default:
		return false
	}
}

// correct makes the ledger say that the bridge has exactly what was found, and
// counts the surprises for the worse.
func (l *ledger) correct(found map[of.Key]of.Entry) (wrong int) {
	for key, entry := range found {
		if _, known := l.slots[key]; !known {
			l.setHave(key, entry)
			wrong++
		}
	}
	l.refused, l.blocked = map[of.Key]error{}, map[of.Key]error{}
	for key, s := range l.slots {
		entry := found[key]
		switch {
		case entry == s.want:
		case !s.want.IsZero():
			l.dirty.add(key)
		case !l.dirty.has(key):
			l.stale.add(key)
		}
		if entry != s.have {
			l.setHave(key, entry)
			if entry != s.want {
				wrong++
			}
		}
	}
	return wrong
}
