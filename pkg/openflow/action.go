package openflow

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// An Action is something that a flow or a bucket does to a packet.
//
// Each is encoded exactly as Open vSwitch reports it in OpenFlow 1.5, whichever
// form installed it (load or set_field, say), so equal actions have equal bytes.
type Action interface {
	fmt.Stringer
	encode(*encoder)
}

// Actions run in order. With none, the packet is dropped.
type Actions []Action

const (
	actionOutput       = 0
	actionGroup        = 22
	actionSetField     = 25
	actionCopyField    = 28
	actionMeter        = 29
	actionExperimenter = 0xffff

	niciraResubmit = 14
	niciraCT       = 35
	niciraNAT      = 36
	niciraCTClear  = 43
)

var (
	errNilAction      = errors.New("nil action")
	errEmptyMask      = errors.New("set_field with an empty mask")
	errMisplacedGoto  = errors.New("goto_table can only be the last action of a flow")
	errMisplacedMeter = errors.New("meter can only be the first action")
)

func (as Actions) String() string {
	if len(as) == 0 {
		return "drop"
	}
	words := make([]string, len(as))
	for i, a := range as {
		words[i] = fmt.Sprint(a)
	}
	return strings.Join(words, ",")
}

func (as Actions) encode(e *encoder) {
	for i, a := range as {
		if a == nil {
			e.fail(errNilAction)
			return
		}
		if _, metered := a.(ToMeter); metered && i > 0 {
			e.fail(errMisplacedMeter)
		}
		a.encode(e)
	}
}

// decodeActions reads all that is left. An action that would not encode to the
// same bytes again says more than our types can, and is kept as it came.
func decodeActions(c *cursor) Actions {
	var as Actions
	var again encoder
	for c.more() {
		start := *c
		a := decodeAction(c.tlv())
		again = encoder{buf: again.buf[:0]}
		Actions{a}.encode(&again)
		if wire := c.since(start); again.err != nil || string(again.buf) != wire {
			a = unknownAction(wire)
		}
		as = append(as, a)
	}
	return as
}

func decodeAction(kind uint16, c cursor) Action {
	switch kind {
	case actionOutput:
		return Output(c.u32())
	case actionGroup:
		return ToGroup(c.u32())
	case actionMeter:
		return ToMeter(c.u32())
	case actionSetField:
		return decodeSetField(c)
	case actionCopyField:
		return decodeMove(c)
	case actionExperimenter:
		c.u32() // vendor
		switch c.u16() {
		case niciraResubmit:
			c.u16() // in_port
			return Resubmit(c.u8())
		case niciraCT:
			return decodeCT(c)
		case niciraCTClear:
			return CTClear{}
		}
	}
	return nil
}

func (e *encoder) beginNiciraAction(subtype uint16) int {
	start := e.begin(actionExperimenter)
	e.u32(niciraVendor)
	e.u16(subtype)
	return start
}

// Output sends the packet out of a port.
type Output Port

// ToController sends the whole packet to every connection's [Conn.PacketIns].
const ToController = Output(Controller)

func (o Output) String() string {
	if o == ToController {
		return "CONTROLLER:65535"
	}
	return "output:" + Port(o).String()
}

func (o Output) encode(e *encoder) {
	start := e.begin(actionOutput)
	e.u32(uint32(o))
	if o == ToController {
		e.u16(wholePacket)
	}
	e.zeros(start + 16 - len(e.buf))
	e.endPadded(start)
}

// ToGroup hands the packet to a group.
type ToGroup GroupID

func (g ToGroup) String() string { return fmt.Sprintf("group:%d", g) }

func (g ToGroup) encode(e *encoder) {
	start := e.begin(actionGroup)
	e.u32(uint32(g))
	e.endPadded(start)
}

// ToMeter passes the packet through a meter, which may drop it. It can only be
// the first action.
type ToMeter MeterID

func (m ToMeter) String() string { return fmt.Sprintf("meter:%d", m) }

func (m ToMeter) encode(e *encoder) {
	start := e.begin(actionMeter)
	e.u32(uint32(m))
	e.endPadded(start)
}

// Resubmit runs the packet through a table and then goes on.
type Resubmit Table

func (r Resubmit) String() string { return fmt.Sprintf("resubmit(,%d)", r) }

func (r Resubmit) encode(e *encoder) {
	const sameInPort = 0xfff8
	start := e.beginNiciraAction(niciraResubmit)
	e.u16(sameInPort)
	e.u8(uint8(r))
	e.endPadded(start)
}

// GotoTable continues in a later table. It can only be a flow's last action;
// a bucket uses [Resubmit].
type GotoTable Table

func (g GotoTable) String() string { return fmt.Sprintf("goto_table:%d", g) }

// On the wire goto_table is an instruction, which encodeInstructions writes.
func (GotoTable) encode(e *encoder) { e.fail(errMisplacedGoto) }

type setField Term

// SetTunnelDestination chooses the endpoint to which a flow-based tunnel port sends.
func SetTunnelDestination(addr netip.Addr) Action {
	return setField(addrTerm(tunDst4, tunDst6, addr))
}

func (s setField) String() string {
	if s.field == noField {
		return "set_field:invalid"
	}
	return "set_field:" + Term(s).formatValue() + "->" + fields[s.field].name
}

func (s setField) encode(e *encoder) {
	switch {
	case s.field == noField:
		e.fail(errInvalidTerm)
	case s.mask == word{}:
		e.fail(errEmptyMask)
	}
	start := e.begin(actionSetField)
	Term(s).encode(e)
	e.endPadded(start)
}

func decodeSetField(c cursor) Action {
	if terms := decodeTerm(&c, nil); len(terms) == 1 {
		return setField(terms[0])
	}
	return nil
}

type move struct{ from, to fieldID }

// Move copies the whole of one field into another.
func Move[T uint32 | uint64](from, to Field[T]) Action { return move{fieldID(from), fieldID(to)} }

func (m move) String() string {
	return "move:" + fields[m.from].name + "[]->" + fields[m.to].name + "[]"
}

func (m move) encode(e *encoder) {
	start := e.begin(actionCopyField)
	e.u16(uint16(8 * fields[m.from].size))
	e.zeros(6) // both offsets, padding
	e.u32(m.from.header())
	e.u32(m.to.header())
	e.endPadded(start)
}

func decodeMove(c cursor) Action {
	c.take(8)
	m := move{from: fieldByHeader[c.u32()>>9], to: fieldByHeader[c.u32()>>9]}
	if m.from == noField || fields[m.from].size != fields[m.to].size {
		return nil
	}
	return m
}

// An unknownAction is one that another program wrote.
type unknownAction string

func (u unknownAction) String() string    { return fmt.Sprintf("unknown_action(%x)", string(u)) }
func (u unknownAction) encode(e *encoder) { e.raw(string(u)) }
