package openflow

import (
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
)

// A fieldID indexes the table of fields. A match is encoded in this order, in
// which every field comes after those that it requires.
type fieldID uint8

const (
	noField fieldID = iota
	ctState
	ctZone
	ctMark
	ethType
	ipProto
	ctProto
	ctDstPort
	inPort
	tunID
	tunSrc4
	tunSrc6
	tunDst4
	tunDst6
	pktMark
	ethSrc
	ethDst
	ipSrc4
	ipSrc6
	ipDst4
	ipDst6
	ipFrag
	tcpDst
	udpDst
	sctpDst
	inPort16 // the form of in_port that set_field writes
	reg0

	registerCount = 16
	fieldCount    = reg0 + registerCount
)

// OXM classes, placed as in a field's header.
const (
	classNXM0     = 0x0000 << 16
	classNXM1     = 0x0001 << 16
	classBasic    = 0x8000 << 16
	classRegister = 0x8001 << 16 // 64-bit registers, each a pair of ours

	headerHasMask = 1 << 8
)

type fieldInfo struct {
	name     string
	class    uint32
	number   uint32
	size     int // in bytes
	notation notation
	implies  prerequisite
}

// A prerequisite is the value that another field must have.
type prerequisite struct {
	field fieldID
	value uint64
}

var fields = func() [fieldCount]fieldInfo {
	var none prerequisite
	ipv4, ipv6 := prerequisite{ethType, ethTypeIPv4}, prerequisite{ethType, ethTypeIPv6}
	table := [fieldCount]fieldInfo{
		ctState:   {"ct_state", classNXM1, 105, 4, asCTState, none},
		ctZone:    {"ct_zone", classNXM1, 106, 2, asDecimal, none},
		ctMark:    {"ct_mark", classNXM1, 107, 4, asHex, none},
		ethType:   {"dl_type", classBasic, 5, 2, asHex, none},
		ipProto:   {"nw_proto", classBasic, 10, 1, asDecimal, none},
		ctProto:   {"ct_nw_proto", classNXM1, 119, 1, asDecimal, none},
		ctDstPort: {"ct_tp_dst", classNXM1, 125, 2, asDecimal, none},
		inPort:    {"in_port", classBasic, 0, 4, asPort, none},
		tunID:     {"tun_id", classBasic, 38, 8, asHex, none},
		tunSrc4:   {"tun_src", classNXM1, 31, 4, asIP, none},
		tunSrc6:   {"tun_ipv6_src", classNXM1, 109, 16, asIP, none},
		tunDst4:   {"tun_dst", classNXM1, 32, 4, asIP, none},
		tunDst6:   {"tun_ipv6_dst", classNXM1, 110, 16, asIP, none},
		pktMark:   {"pkt_mark", classNXM1, 33, 4, asHex, none},
		ethSrc:    {"eth_src", classBasic, 4, 6, asMAC, none},
		ethDst:    {"eth_dst", classBasic, 3, 6, asMAC, none},
		ipSrc4:    {"nw_src", classBasic, 11, 4, asIP, ipv4},
		ipSrc6:    {"ipv6_src", classBasic, 26, 16, asIP, ipv6},
		ipDst4:    {"nw_dst", classBasic, 12, 4, asIP, ipv4},
		ipDst6:    {"ipv6_dst", classBasic, 27, 16, asIP, ipv6},
		ipFrag:    {"nw_frag", classNXM1, 26, 1, asFragment, none},
		tcpDst:    {"tp_dst", classBasic, 14, 2, asDecimal, prerequisite{ipProto, uint64(TCP)}},
		udpDst:    {"tp_dst", classBasic, 16, 2, asDecimal, prerequisite{ipProto, uint64(UDP)}},
		sctpDst:   {"tp_dst", classBasic, 18, 2, asDecimal, prerequisite{ipProto, uint64(SCTP)}},
		inPort16:  {"in_port", classNXM0, 0, 2, asDecimal, none},
	}
	for n := range registerCount {
		table[reg0+fieldID(n)] = fieldInfo{"reg" + strconv.Itoa(n), classNXM1, uint32(n), 4, asHex, none}
	}
	return table
}()

// fieldByHeader finds a field by the class and number in an OXM header.
var fieldByHeader = func() map[uint32]fieldID {
	ids := map[uint32]fieldID{}
	for id := noField + 1; id < fieldCount; id++ {
		ids[id.header()>>9] = id
	}
	return ids
}()

// header returns the field's OXM header, without a mask.
func (id fieldID) header() uint32 {
	f := &fields[id]
	return f.class | f.number<<9 | uint32(f.size)
}

// A Field is a numeric field of a packet, or of its metadata, that holds a T.
type Field[T ~uint8 | ~uint16 | ~uint32 | ~uint64] fieldID

// The numeric fields. CTProto and CTDstPort belong to a connection's original
// direction. They need a family and a valid ct_state, such as +trk-inv.
const (
	InPort    = Field[Port](inPort)
	EthType   = Field[uint16](ethType)
	IPProto   = Field[Protocol](ipProto)
	TunID     = Field[uint64](tunID)
	PktMark   = Field[uint32](pktMark)
	CTZone    = Field[uint16](ctZone)
	CTMark    = Field[uint32](ctMark)
	CTProto   = Field[Protocol](ctProto)
	CTDstPort = Field[uint16](ctDstPort)
)

// Reg returns register n. It panics unless n is between 0 and 15.
func Reg(n int) Field[uint32] {
	if n < 0 || n >= registerCount {
		panic(fmt.Sprintf("openflow: there is no register %d", n))
	}
	return Field[uint32](reg0 + fieldID(n))
}

// Is matches packets in which the field has a value.
func (f Field[T]) Is(value T) Term { return exact(fieldID(f), word{low: uint64(value)}) }

// Masked matches packets in which the bits of mask are as in value.
func (f Field[T]) Masked(value, mask T) Term {
	return masked(fieldID(f), uint64(value), uint64(mask))
}

// Set writes the field. InPort.Set(0) lets a packet leave by the port it came in on.
func (f Field[T]) Set(value T) Action {
	if fieldID(f) == inPort {
		return setField(exact(inPort16, word{low: uint64(uint16(value))}))
	}
	return setField(f.Is(value))
}

// SetMasked writes the bits of mask and leaves the others.
func (f Field[T]) SetMasked(value, mask T) Action { return setField(f.Masked(value, mask)) }

func (f Field[T]) String() string { return fields[f].name }

// A MACField is an Ethernet address of a packet.
type MACField fieldID

// The Ethernet addresses.
const (
	EthSrc = MACField(ethSrc)
	EthDst = MACField(ethDst)
)

// Is matches packets in which the field has an address.
func (f MACField) Is(mac net.HardwareAddr) Term {
	if len(mac) != fields[f].size {
		return Term{}
	}
	return exact(fieldID(f), wordOf(mac))
}

// Set writes the field.
func (f MACField) Set(mac net.HardwareAddr) Action { return setField(f.Is(mac)) }

// A word is a field's value or mask, of up to 128 bits.
type word struct{ high, low uint64 }

func wordOf[T ~string | ~[]byte](bigEndian T) word {
	var b [16]byte
	copy(b[16-len(bigEndian):], bigEndian)
	return word{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

// ones returns a word with its n lowest bits set.
func ones(n int) word { return word{1<<max(n-64, 0) - 1, 1<<n - 1} }

func (w word) and(v word) word    { return word{w.high & v.high, w.low & v.low} }
func (w word) andNot(v word) word { return word{w.high &^ v.high, w.low &^ v.low} }
func (w word) or(v word) word     { return word{w.high | v.high, w.low | v.low} }

// appendTo appends the word's lowest size bytes.
func (w word) appendTo(buf []byte, size int) []byte {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:8], w.high)
	binary.BigEndian.PutUint64(b[8:], w.low)
	return append(buf, b[16-size:]...)
}
