package openflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// CT sends the packet through the connection tracker. Its flow must match a family.
type CT struct {
	Commit bool
	Zone   uint16
	// Table is where a tracked copy of the packet continues. With zero, none does.
	Table Table
	// NAT applies the translation that the connection already has.
	NAT bool
	// SNAT, if valid, is the source address of a new connection. It implies NAT
	// and needs Commit.
	SNAT netip.Addr
	// Exec writes CTMark. It needs Commit.
	Exec Actions
}

const (
	ctFlagCommit = 1
	ctNoTable    = 0xff

	natFlagSource = 1
	natHasIPv4    = 1
	natHasIPv6    = 4
)

func (ct CT) String() string {
	var args []string
	if ct.Commit {
		args = append(args, "commit")
	}
	if ct.Table != 0 {
		args = append(args, fmt.Sprintf("table=%d", ct.Table))
	}
	if ct.Zone != 0 {
		args = append(args, fmt.Sprintf("zone=%d", ct.Zone))
	}
	if ct.SNAT.IsValid() {
		args = append(args, fmt.Sprintf("nat(src=%v)", ct.SNAT.Unmap().WithZone("")))
	} else if ct.NAT {
		args = append(args, "nat")
	}
	if len(ct.Exec) > 0 {
		args = append(args, fmt.Sprintf("exec(%v)", ct.Exec))
	}
	return "ct(" + strings.Join(args, ",") + ")"
}

func (ct CT) encode(e *encoder) {
	var flags uint16
	if ct.Commit {
		flags = ctFlagCommit
	}
	start := e.beginNiciraAction(niciraCT)
	e.u16(flags)
	e.u32(0) // the zone is a number, not a field
	e.u16(ct.Zone)
	e.u8(uint8(cmp.Or(ct.Table, ctNoTable)))
	e.zeros(5) // padding, helper
	if ct.NAT || ct.SNAT.IsValid() {
		encodeNAT(e, ct.SNAT.Unmap())
	}
	ct.Exec.encode(e)
	e.endPadded(start)
}

func encodeNAT(e *encoder, source netip.Addr) {
	start := e.beginNiciraAction(niciraNAT)
	e.zeros(2)
	switch {
	case source.Is4():
		e.u16(natFlagSource)
		e.u16(natHasIPv4)
	case source.Is6():
		e.u16(natFlagSource)
		e.u16(natHasIPv6)
	}
	e.buf = append(e.buf, source.AsSlice()...)
	e.endPadded(start)
}

func decodeCT(c cursor) Action {
	ct := CT{Commit: c.u16()&ctFlagCommit != 0}
	c.u32()
	ct.Zone = c.u16()
	if table := c.u8(); table != ctNoTable {
		ct.Table = Table(table)
	}
	c.take(5)

	ahead := c
	if kind, nat := ahead.tlv(); kind == actionExperimenter && nat.u32() == niciraVendor && nat.u16() == niciraNAT {
		c = ahead
		nat.take(4) // padding, flags
		switch nat.u16() {
		case natHasIPv4:
			ct.SNAT, _ = netip.AddrFromSlice([]byte(nat.take(4)))
		case natHasIPv6:
			ct.SNAT, _ = netip.AddrFromSlice([]byte(nat.take(16)))
		default:
			ct.NAT = true
		}
	}
	ct.Exec = decodeActions(&c)
	return ct
}

// CTClear makes the packet untracked again.
type CTClear struct{}

func (CTClear) String() string    { return "ct_clear" }
func (CTClear) encode(e *encoder) { e.endPadded(e.beginNiciraAction(niciraCTClear)) }

// A CTFilter selects tracked connections. Its zero parts select any.
type CTFilter struct {
	// Protocol is TCP, UDP or SCTP. Ports need one.
	Protocol        Protocol
	Original, Reply Tuple
}

// A Tuple is one direction of a connection.
type Tuple struct {
	Source, Destination         netip.Addr
	SourcePort, DestinationPort uint16
}

const (
	niciraFlushZone  = 29
	niciraFlushTuple = 32

	flushOriginal = 0
	flushReply    = 1
	flushZone     = 2

	tupleSource          = 0
	tupleDestination     = 1
	tupleSourcePort      = 2
	tupleDestinationPort = 3
)

var (
	errFilterProtocol = errors.New("a protocol must be TCP, UDP or SCTP, and ports need one")
	// The switch reads an address of zeros as "any", and would flush too much.
	errFilterAddress = errors.New("an address is unspecified")
)

// FlushZone forgets all connections in a conntrack zone.
func (c *Conn) FlushZone(ctx context.Context, zone uint16) error {
	_, err := c.request(ctx, typeExperimenter, func(e *encoder) {
		e.u32(niciraVendor)
		e.u32(niciraFlushZone)
		e.zeros(6)
		e.u16(zone)
	})
	return wrap(err, "flush conntrack zone %d", zone)
}

// FlushConnections forgets the connections in a zone that a filter selects. It
// needs Open vSwitch 3.1, which reads the whole zone for anything less than a
// complete original tuple.
func (c *Conn) FlushConnections(ctx context.Context, zone uint16, filter CTFilter) error {
	_, err := c.request(ctx, typeExperimenter, func(e *encoder) {
		e.u32(niciraVendor)
		e.u32(niciraFlushTuple)
		filter.encode(e)
		e.property16(flushZone, zone)
	})
	return wrap(err, "flush connections in conntrack zone %d", zone)
}

func (f CTFilter) encode(e *encoder) {
	ports := f.Original.SourcePort | f.Original.DestinationPort | f.Reply.SourcePort | f.Reply.DestinationPort
	if dstPortFields[f.Protocol] == noField && (f.Protocol != 0 || ports != 0) {
		e.fail(errFilterProtocol)
	}
	e.u8(uint8(f.Protocol))
	e.zeros(7)
	f.Original.encode(e, flushOriginal)
	f.Reply.encode(e, flushReply)
}

func (t Tuple) encode(e *encoder, direction uint16) {
	if t == (Tuple{}) {
		return
	}
	start := e.begin(direction)
	e.zeros(4)
	encodeTupleEnd(e, tupleSource, t.Source, tupleSourcePort, t.SourcePort)
	encodeTupleEnd(e, tupleDestination, t.Destination, tupleDestinationPort, t.DestinationPort)
	e.end(start)
}

func encodeTupleEnd(e *encoder, addrKind uint16, addr netip.Addr, portKind, port uint16) {
	if addr.Unmap().IsUnspecified() {
		e.fail(errFilterAddress)
	}
	if addr.IsValid() {
		start, mapped := e.begin(addrKind), addr.As16()
		e.buf = append(e.buf, mapped[:]...)
		e.end(start)
	}
	if port != 0 {
		e.property16(portKind, port)
	}
}
