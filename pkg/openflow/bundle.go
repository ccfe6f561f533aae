package openflow

import (
	"cmp"
	"context"
	"fmt"
)

// A Change installs an entry, in place of any with the same key, or removes the
// entry with its key. A flow that is replaced keeps its counters. Removing a
// group removes the flows that use it.
type Change struct {
	Entry  Entry
	Remove bool
}

func (c Change) String() string {
	if c.Remove {
		return "remove " + c.Entry.Key().String()
	}
	return "install " + c.Entry.String()
}

const (
	bundleOpen    = 0
	bundleCommit  = 4
	bundleDiscard = 6

	bundleAtomicOrdered = 3

	// writeSize is how much of a bundle is written at once. In between, the
	// switch gets to work and other requests get their turn.
	writeSize = 128 << 10
)

// Commit makes changes to flows and groups in order, as one atomic bundle.
//
// If the error holds [Refusals], nothing has changed; there may be further
// changes that the switch would refuse. After any other error the outcome is unknown.
func (c *Conn) Commit(ctx context.Context, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	x := c.newExchange(len(changes) + 1)
	defer x.close()
	return wrap(bundle{x, changes}.commit(ctx), "commit bundle")
}

// A bundle numbers its changes first and its control messages after them.
type bundle struct {
	*exchange
	changes []Change
}

func (b bundle) id() uint32 { return b.xid(len(b.changes)) }

func (b bundle) commit(ctx context.Context) error {
	b.control(bundleOpen)
	for i, change := range b.changes {
		b.add(b.xid(i), change)
		if len(b.buf) >= writeSize {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
	}
	// The switch leaves out a change that it refuses, and would commit the rest.
	// A bundle that is abandoned on any other path expires by itself.
	refused, err := b.refusals(ctx, b.changes)
	if err != nil {
		return err
	}
	if len(refused) > 0 {
		b.control(bundleDiscard)
		return cmp.Or(b.flush(ctx), error(refused))
	}
	b.control(bundleCommit)
	refused, err = b.refusals(ctx, b.changes)
	return cmp.Or(err, refused.orNil())
}

func (b bundle) control(command uint16) {
	start := b.beginMessage(typeBundleControl, b.id())
	b.u32(b.id())
	b.u16(command)
	b.u16(bundleAtomicOrdered)
	b.endMessage(start)
}

func (b bundle) add(xid uint32, change Change) {
	start := b.beginMessage(typeBundleAdd, xid)
	b.u32(b.id())
	b.zeros(2)
	b.u16(bundleAtomicOrdered)
	switch change.Entry.Kind() {
	case FlowKind:
		encodeFlowMod(&b.encoder, xid, change)
	case GroupKind:
		encodeGroupMod(&b.encoder, xid, change)
	default:
		b.fail(fmt.Errorf("%v: a bundle holds only flows and groups", change))
	}
	b.endMessage(start)
}
