package openflow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// A Table is the number of a flow table, from 0 to 253.
type Table uint8

const allTables = 0xff

// A Flow is a rule in a table. Its table, priority and match identify it.
type Flow struct {
	Table    Table
	Priority uint16
	Cookie   uint64
	Match    Match
	Actions  Actions
}

const (
	instructionGotoTable    = 1
	instructionWriteActions = 3
	instructionApplyActions = 4

	flowAdd          = 0
	flowDeleteStrict = 4
)

var errCookie = errors.New("a cookie of all ones is reserved")

// String returns a line for ovs-ofctl add-flows.
func (f Flow) String() string {
	var s strings.Builder
	if f.Cookie != 0 {
		fmt.Fprintf(&s, "cookie=%#x,", f.Cookie)
	}
	fmt.Fprintf(&s, "table=%d,priority=%d", f.Table, f.Priority)
	if match := f.Match.String(); match != "" {
		s.WriteString("," + match)
	}
	return s.String() + " actions=" + f.Actions.String()
}

// Entry encodes the flow.
func (f Flow) Entry() (Entry, error) { return newEntry(f) }

// A flow's entry is its table, priority and match, which make the key, then its
// cookie, two timeouts and instructions. Only another program's has timeouts.
func (f Flow) encode(e *encoder) {
	if f.Cookie == math.MaxUint64 {
		e.fail(errCookie)
	}
	e.u8(uint8(FlowKind))
	e.u8(uint8(f.Table))
	e.u16(f.Priority)
	f.Match.encode(e)
	e.u64(f.Cookie)
	e.zeros(4)
	encodeInstructions(e, f.Actions)
}

// flowParts is a flow's entry, taken apart.
type flowParts struct {
	table                                 Table
	priority                              uint16
	match, cookie, timeouts, instructions string
}

func splitFlow(entry Entry) flowParts {
	key := entry.Key()
	head, body := cursor{data: string(key[1:])}, cursor{data: entry.wire[len(key):]}
	return flowParts{Table(head.u8()), head.u16(), head.rest(), body.take(8), body.take(4), body.rest()}
}

func decodeFlow(entry Entry) (Flow, error) {
	parts := splitFlow(entry)
	match, cookie, instructions := cursor{data: parts.match}, cursor{data: parts.cookie}, cursor{data: parts.instructions}
	f := Flow{parts.table, parts.priority, cookie.u64(), decodeMatch(&match), decodeInstructions(&instructions)}
	return f, instructions.err
}

func encodeFlowMod(e *encoder, xid uint32, change Change) {
	parts, command := splitFlow(change.Entry), uint8(flowAdd)
	if change.Remove {
		command, parts.instructions = flowDeleteStrict, ""
	}
	start := e.beginMessage(typeFlowMod, xid)
	e.raw(parts.cookie)
	e.u64(0) // cookie mask
	e.u8(uint8(parts.table))
	e.u8(command)
	e.raw(parts.timeouts)
	e.u16(parts.priority)
	e.u32(wildcard) // buffer
	e.u32(wildcard) // output port
	e.u32(wildcard) // output group
	e.zeros(4)      // flags, importance
	e.raw(parts.match)
	e.raw(parts.instructions)
	e.endMessage(start)
}

func encodeInstructions(e *encoder, as Actions) {
	applied := len(as)
	for applied > 0 && isInstruction(as[applied-1]) {
		applied--
	}
	if applied > 0 {
		start := e.begin(instructionApplyActions)
		e.zeros(4)
		as[:applied].encode(e)
		e.endPadded(start)
	}
	for i := applied; i < len(as); i++ {
		if table, ok := as[i].(GotoTable); ok && i == len(as)-1 {
			start := e.begin(instructionGotoTable)
			e.u8(uint8(table))
			e.endPadded(start)
		} else {
			as[i].encode(e)
		}
	}
}

func isInstruction(a Action) bool {
	switch a.(type) {
	case GotoTable, unknownInstruction:
		return true
	}
	return false
}

func decodeInstructions(c *cursor) Actions {
	var as Actions
	for c.more() {
		start := *c
		switch kind, value := c.tlv(); kind {
		case instructionApplyActions:
			value.take(4)
			as = append(as, decodeActions(&value)...)
			c.fail(value.err)
		case instructionGotoTable:
			as = append(as, GotoTable(value.u8()))
		default:
			as = append(as, unknownInstruction(c.since(start)))
		}
	}
	return as
}

// An unknownInstruction is one that another program wrote.
type unknownInstruction string

func (u unknownInstruction) String() string    { return fmt.Sprintf("unknown_instruction(%x)", string(u)) }
func (u unknownInstruction) encode(e *encoder) { e.raw(string(u)) }

// FlowStats is a flow in the switch, with its counters.
type FlowStats struct {
	Flow
	Packets, Bytes uint64
	Duration       time.Duration
}

// A FlowFilter selects flows. The zero filter selects all.
type FlowFilter struct {
	// Table, if not nil, is the only table to read.
	Table *Table
	// A flow's cookie must equal Cookie in the bits of CookieMask.
	Cookie, CookieMask uint64
}

// Flows returns the flows that a filter selects, with canonical matches.
func (c *Conn) Flows(ctx context.Context, filter FlowFilter) ([]FlowStats, error) {
	flows, err := dump(ctx, c, multipartFlowDesc, filter.encode, decodeFlowStats)
	return flows, wrap(err, "read flows")
}

func (f FlowFilter) encode(e *encoder) {
	if f.Table != nil {
		e.u8(uint8(*f.Table))
	} else {
		e.u8(allTables)
	}
	e.zeros(3)
	e.u32(wildcard) // output port
	e.u32(wildcard) // output group
	e.zeros(4)
	e.u64(f.Cookie)
	e.u64(f.CookieMask)
	Match{}.encode(e)
}

// decodeFlowDesc reads one flow of a dump, and leaves its counters encoded.
func decodeFlowDesc(c *cursor) (entry Entry, counters cursor) {
	desc := cursor{data: c.record(0)}
	e := borrowEncoder()
	defer e.release()

	desc.take(4)
	e.u8(uint8(FlowKind))
	e.u8(desc.u8())
	desc.take(1)
	e.u16(desc.u16()) // priority
	timeouts := desc.take(4)
	desc.take(4) // flags, importance
	cookie := desc.u64()
	canonicalizeMatch(&desc, e)
	_, counters = desc.tlv()
	e.u64(cookie)
	e.raw(timeouts)
	e.raw(desc.rest())
	c.fail(desc.err)
	return Entry{string(e.buf)}, counters
}

func decodeFlowEntry(c *cursor) Entry {
	entry, _ := decodeFlowDesc(c)
	return entry
}

func decodeFlowStats(c *cursor) FlowStats {
	const duration, packets, bytes = 0x80020008, 0x80020808, 0x80020a08 // OXS headers

	entry, counters := decodeFlowDesc(c)
	if c.err != nil {
		return FlowStats{}
	}
	flow, err := decodeFlow(entry)
	stats := FlowStats{Flow: flow}
	for counters.more() {
		switch header := counters.u32(); header {
		case duration:
			stats.Duration = time.Duration(counters.u32())*time.Second + time.Duration(counters.u32())
		case packets:
			stats.Packets = counters.u64()
		case bytes:
			stats.Bytes = counters.u64()
		default:
			counters.take(int(header & 0xff))
		}
	}
	c.fail(err)
	c.fail(counters.err)
	return stats
}
