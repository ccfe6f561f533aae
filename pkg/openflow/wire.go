package openflow

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	version      = 6 // OpenFlow 1.5
	headerLength = 8
	niciraVendor = 0x2320

	// wildcard stands for no particular port, group, meter, bucket or buffer.
	wildcard = 0xffffffff
)

type messageType uint8

const (
	typeHello            messageType = 0
	typeError            messageType = 1
	typeEchoRequest      messageType = 2
	typeEchoReply        messageType = 3
	typeExperimenter     messageType = 4
	typeSetConfig        messageType = 9
	typePacketIn         messageType = 10
	typePortStatus       messageType = 12
	typePacketOut        messageType = 13
	typeFlowMod          messageType = 14
	typeGroupMod         messageType = 15
	typeMultipartRequest messageType = 18
	typeMultipartReply   messageType = 19
	typeBarrierRequest   messageType = 20
	typeBarrierReply     messageType = 21
	typeMeterMod         messageType = 29
	typeBundleControl    messageType = 33
	typeBundleAdd        messageType = 34
)

type multipartType uint16

const (
	multipartFlowDesc    multipartType = 1
	multipartGroupDesc   multipartType = 7
	multipartMeterStats  multipartType = 9
	multipartMeterConfig multipartType = 10
	multipartPortDesc    multipartType = 13
	multipartFlowMonitor multipartType = 16
)

var (
	errTooLong   = errors.New("too long for an OpenFlow message")
	errMalformed = errors.New("malformed OpenFlow message")
)

// An encoder appends big-endian values and remembers its first error.
type encoder struct {
	buf []byte
	err error
}

func (e *encoder) u8(v uint8)   { e.buf = append(e.buf, v) }
func (e *encoder) u16(v uint16) { e.buf = binary.BigEndian.AppendUint16(e.buf, v) }
func (e *encoder) u32(v uint32) { e.buf = binary.BigEndian.AppendUint32(e.buf, v) }
func (e *encoder) u64(v uint64) { e.buf = binary.BigEndian.AppendUint64(e.buf, v) }
func (e *encoder) raw(s string) { e.buf = append(e.buf, s...) }
func (e *encoder) zeros(n int)  { e.buf = append(e.buf, make([]byte, n)...) }

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// begin opens a structure that starts with a 16-bit type and a 16-bit length,
// as most do, and returns its offset for end or endPadded.
func (e *encoder) begin(kind uint16) int {
	e.u16(kind)
	e.u16(0)
	return len(e.buf) - 4
}

// end closes a structure whose length leaves out the padding after it.
func (e *encoder) end(start int) {
	e.setLength(start+2, start)
	e.zeros(padding(len(e.buf) - start))
}

// endPadded closes a structure whose length includes its padding.
func (e *encoder) endPadded(start int) {
	e.zeros(padding(len(e.buf) - start))
	e.setLength(start+2, start)
}

func (e *encoder) property16(kind, value uint16) {
	start := e.begin(kind)
	e.u16(value)
	e.endPadded(start)
}

func (e *encoder) property32(kind uint16, value uint32) {
	start := e.begin(kind)
	e.u32(value)
	e.end(start)
}

// beginMessage opens a message and returns its offset for endMessage.
func (e *encoder) beginMessage(kind messageType, xid uint32) int {
	start := e.begin(version<<8 | uint16(kind))
	e.u32(xid)
	return start
}

func (e *encoder) endMessage(start int) { e.setLength(start+2, start) }

// setLength stores, at an offset, the number of bytes appended since start.
func (e *encoder) setLength(offset, start int) {
	length := len(e.buf) - start
	if length > math.MaxUint16 {
		e.fail(errTooLong)
	}
	binary.BigEndian.PutUint16(e.buf[offset:], uint16(length))
}

// padding is the number of bytes from length to the next multiple of eight.
func padding(length int) int { return -length & 7 }

// A cursor reads big-endian values. Once it has run out of data it yields
// zeros and keeps an error, so callers check once, at the end.
type cursor struct {
	data string
	err  error
}

func (c *cursor) more() bool { return c.data != "" }

func (c *cursor) take(n int) string {
	if n < 0 || n > len(c.data) {
		c.fail(errMalformed)
		return ""
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) rest() string { return c.take(len(c.data)) }

func (c *cursor) fail(err error) {
	if err != nil && c.err == nil {
		c.data, c.err = "", err
	}
}

func (c *cursor) number(size int) (v uint64) {
	for _, b := range []byte(c.take(size)) {
		v = v<<8 | uint64(b)
	}
	return v
}

func (c *cursor) u8() uint8   { return uint8(c.number(1)) }
func (c *cursor) u16() uint16 { return uint16(c.number(2)) }
func (c *cursor) u32() uint32 { return uint32(c.number(4)) }
func (c *cursor) u64() uint64 { return c.number(8) }

// record takes a whole structure that states its own length at an offset.
func (c *cursor) record(lengthOffset int) string {
	ahead := *c
	ahead.take(lengthOffset)
	length := int(ahead.u16())
	if length < lengthOffset+2 {
		c.fail(errMalformed)
	}
	return c.take(length)
}

// tlv takes a type, a length, a value and the padding after it.
func (c *cursor) tlv() (kind uint16, value cursor) {
	value.data = c.record(2)
	c.take(padding(len(value.data)))
	kind = value.u16()
	value.u16()
	return kind, value
}

// since returns what has been read since the cursor was a copy of earlier.
func (c *cursor) since(earlier cursor) string {
	return earlier.data[:len(earlier.data)-len(c.data)]
}
