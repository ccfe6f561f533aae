package openflow

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"strings"
	"sync"
)

// A Program is a set of flows with the groups and meters that they use.
type Program struct {
	Flows  []Flow
	Groups []Group
	Meters []Meter
}

// Append adds the contents of other programs.
func (p *Program) Append(others ...Program) {
	for _, other := range others {
		p.Flows = append(p.Flows, other.Flows...)
		p.Groups = append(p.Groups, other.Groups...)
		p.Meters = append(p.Meters, other.Meters...)
	}
}

// String lists the meters, groups and flows, one to a line.
func (p Program) String() string {
	var s strings.Builder
	for _, m := range p.Meters {
		fmt.Fprintln(&s, m)
	}
	for _, g := range p.Groups {
		fmt.Fprintln(&s, g)
	}
	for _, f := range p.Flows {
		fmt.Fprintln(&s, f)
	}
	return s.String()
}

// Entries encodes the meters, groups and flows. If some cannot be encoded, it
// returns the others along with the first error.
func (p Program) Entries() ([]Entry, error) {
	entries := make([]Entry, 0, len(p.Meters)+len(p.Groups)+len(p.Flows))
	entries, meterErr := appendEntries(entries, p.Meters)
	entries, groupErr := appendEntries(entries, p.Groups)
	entries, flowErr := appendEntries(entries, p.Flows)
	return entries, cmp.Or(meterErr, groupErr, flowErr)
}

func appendEntries[T encodable](entries []Entry, values []T) (_ []Entry, first error) {
	for _, value := range values {
		if entry, err := newEntry(value); err == nil {
			entries = append(entries, entry)
		} else if first == nil {
			first = err
		}
	}
	return entries, first
}

// An Entry is a flow, group or meter in a compact and canonical encoding: the
// entry made from a value is == to the one that the switch reports for it.
// The zero Entry stands for nothing.
type Entry struct{ wire string }

// A Key is the part of an entry that identifies it. A switch holds one entry per key.
type Key string

// A Kind tells flows, groups and meters apart.
type Kind uint8

// The kinds of entry.
const (
	MeterKind Kind = iota + 1
	GroupKind
	FlowKind
)

func (k Kind) String() string { return [...]string{"nothing", "meter", "group", "flow"}[k] }

const (
	// numberedKeyLength is that of a kind followed by a group's or meter's number.
	numberedKeyLength = 5
	// maxEntryLength leaves room for the headers of a bundle or a dump.
	maxEntryLength = math.MaxUint16 - 256
)

type encodable interface {
	fmt.Stringer
	encode(*encoder)
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func borrowEncoder() *encoder { return encoders.Get().(*encoder) }

func (e *encoder) release() {
	*e = encoder{buf: e.buf[:0]}
	encoders.Put(e)
}

func newEntry[T encodable](value T) (Entry, error) {
	e := borrowEncoder()
	defer e.release()
	value.encode(e)
	if len(e.buf) > maxEntryLength {
		e.fail(errTooLong)
	}
	if e.err != nil {
		return Entry{}, fmt.Errorf("encode %.500s: %w", value.String(), e.err)
	}
	return Entry{string(e.buf)}, nil
}

// IsZero reports whether the entry stands for nothing.
func (e Entry) IsZero() bool { return e.wire == "" }

// Kind says what the entry is.
func (e Entry) Kind() Kind { return Key(e.wire).Kind() }

// Compare orders entries arbitrarily, but the same way every time.
func (e Entry) Compare(other Entry) int { return strings.Compare(e.wire, other.wire) }

// Key returns the entry's identity, which shares its memory.
func (e Entry) Key() Key {
	c := cursor{data: e.wire}
	start := c
	if e.Kind() == FlowKind {
		c.take(4) // kind, table, priority
		c.tlv()   // match
	} else {
		c.take(numberedKeyLength)
	}
	return Key(c.since(start))
}

// Kind says what the key identifies.
func (k Key) Kind() Kind {
	if k == "" {
		return 0
	}
	return Kind(k[0])
}

func (k Key) String() string {
	if len(k) != numberedKeyLength {
		return strings.TrimSuffix(Entry{string(k)}.String(), " actions=drop")
	}
	number := cursor{data: string(k[1:])}
	return fmt.Sprintf("%v %d", k.Kind(), number.u32())
}

// String prints the flow, group or meter as far as it can be decoded.
func (e Entry) String() string {
	var value fmt.Stringer = e.Kind()
	switch e.Kind() {
	case FlowKind:
		value, _ = decodeFlow(e)
	case GroupKind:
		value, _ = decodeGroup(e)
	case MeterKind:
		value, _ = decodeMeter(e)
	}
	return value.String()
}

// Uses returns the groups and meters that the entry sends packets to or watches.
func (e Entry) Uses() []Key {
	var keys []Key
	switch e.Kind() {
	case FlowKind:
		for c := (cursor{data: splitFlow(e).instructions}); c.more(); {
			if kind, actions := c.tlv(); kind == instructionApplyActions || kind == instructionWriteActions {
				actions.take(4)
				keys = appendUses(keys, actions, actionUses)
			}
		}
	case GroupKind:
		for c := (cursor{data: splitGroup(e).buckets}); c.more(); {
			_, actions, properties := splitBucket(&c)
			keys = appendUses(appendUses(keys, actions, actionUses), properties, propertyUses)
		}
	}
	return keys
}

// The actions and bucket properties whose value is a group's or a meter's number.
var (
	actionUses   = map[uint16]Kind{actionGroup: GroupKind, actionMeter: MeterKind}
	propertyUses = map[uint16]Kind{bucketWatchGroup: GroupKind}
)

func appendUses(keys []Key, c cursor, uses map[uint16]Kind) []Key {
	for c.more() {
		if kind, value := c.tlv(); uses[kind] != 0 {
			keys = append(keys, Key(string(rune(uses[kind]))+value.take(4)))
		}
	}
	return keys
}

// Entries returns all of the switch's entries of one kind.
func (c *Conn) Entries(ctx context.Context, kind Kind) (entries []Entry, err error) {
	switch kind {
	case FlowKind:
		entries, err = dump(ctx, c, multipartFlowDesc, FlowFilter{}.encode, decodeFlowEntry)
	case GroupKind:
		entries, err = dump(ctx, c, multipartGroupDesc, selecting(allGroups), decodeGroupEntry)
	case MeterKind:
		entries, err = dump(ctx, c, multipartMeterConfig, selecting(wildcard), decodeMeterEntry)
	}
	return entries, wrap(err, "read %vs", kind)
}

// Digest returns a hash of all meters and groups. It is cheaper than reading them, and the same
// for as long as none has changed.
func (c *Conn) Digest(ctx context.Context) (uint64, error) {
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	add := func(c *cursor) (nothing struct{}) {
		_, _ = hash.WriteString(c.rest()) // It never fails.
		return nothing
	}
	_, err := dump(ctx, c, multipartMeterConfig, selecting(wildcard), add)
	if err == nil {
		_, err = dump(ctx, c, multipartGroupDesc, selecting(allGroups), add)
	}
	return hash.Sum64(), wrap(err, "read meters and groups")
}

var digestSeed = maphash.MakeSeed()

func readDecoded[T any](ctx context.Context, c *Conn, kind Kind, decode func(Entry) (T, error)) ([]T, error) {
	entries, err := c.Entries(ctx, kind)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(entries))
	for i, entry := range entries {
		if values[i], err = decode(entry); err != nil {
			return nil, wrap(err, "read %v", entry.Key())
		}
	}
	return values, nil
}
