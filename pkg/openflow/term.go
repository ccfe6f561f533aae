package openflow

import (
	"fmt"
	"math/bits"
	"net/netip"
)

// A Term is one condition of a [Match]. The zero Term, which constructors
// return for an invalid argument, cannot be encoded.
type Term struct {
	field       fieldID
	value, mask word
	unknown     string // the OXM of a field that this package does not know
}

func exact(id fieldID, value word) Term {
	return Term{field: id, value: value, mask: ones(8 * fields[id].size)}
}

func masked(id fieldID, value, mask uint64) Term {
	return Term{field: id, value: word{low: value & mask}, mask: word{low: mask}}
}

func (t Term) isExact() bool { return t.mask == ones(8*fields[t.field].size) }

func (t Term) String() string {
	switch {
	case t.unknown != "":
		return fmt.Sprintf("unknown_field(%x)", t.unknown)
	case t.field == noField:
		return "invalid"
	}
	return fields[t.field].name + "=" + t.formatValue()
}

func (t Term) encode(e *encoder) {
	size := fields[t.field].size
	if t.isExact() {
		e.u32(t.field.header())
		e.buf = t.value.appendTo(e.buf, size)
		return
	}
	e.u32(t.field.header() + headerHasMask + uint32(size))
	e.buf = t.mask.appendTo(t.value.appendTo(e.buf, size), size)
}

// decodeTerm reads one OXM and appends the terms that it stands for.
func decodeTerm(c *cursor, m Match) Match {
	start := *c
	header := c.u32()
	value, mask := c.take(int(header&0xff)), ""
	if header&headerHasMask != 0 {
		value, mask = value[:len(value)/2], value[len(value)/2:]
	}
	term := func(id fieldID, from, to int) Term {
		t := exact(id, wordOf(value[from:to]))
		if mask != "" {
			t.mask = wordOf(mask[from:to])
			t.value = t.value.and(t.mask)
		}
		return t
	}

	if id := fieldByHeader[header>>9]; id != noField && len(value) == fields[id].size {
		return append(m, term(id, 0, len(value)))
	}
	// In OpenFlow 1.5 the switch reports registers in pairs.
	if pair := header>>9 - classRegister>>9; pair < registerCount/2 && len(value) == 8 {
		for half := range 2 {
			if t := term(reg0+fieldID(2*int(pair)+half), 4*half, 4*half+4); t.mask != (word{}) {
				m = append(m, t)
			}
		}
		return m
	}
	return append(m, Term{unknown: c.since(start)})
}

const (
	ethTypeIPv4 = 0x0800
	ethTypeARP  = 0x0806
	ethTypeIPv6 = 0x86dd
)

// Terms for the network protocol.
var (
	IPv4 = masked(ethType, ethTypeIPv4, 0xffff)
	IPv6 = masked(ethType, ethTypeIPv6, 0xffff)
	ARP  = masked(ethType, ethTypeARP, 0xffff)
)

// Terms for IP fragments. They need a family.
var (
	NotFragment      = masked(ipFrag, 0, 0xff)
	AnyFragment      = masked(ipFrag, 1, 1)
	FirstFragment    = masked(ipFrag, 1, 0xff)
	LaterFragment    = masked(ipFrag, 3, 0xff)
	NotLaterFragment = masked(ipFrag, 0, 2)
)

// IPFamilyOf matches the packets of an address's family.
func IPFamilyOf(addr netip.Addr) Term {
	switch {
	case !addr.IsValid():
		return Term{}
	case addr.Unmap().Is4():
		return IPv4
	}
	return IPv6
}

// Source matches packets from a prefix. It implies the family.
func Source(prefix netip.Prefix) Term { return prefixTerm(ipSrc4, ipSrc6, prefix) }

// Destination matches packets to a prefix. It implies the family.
func Destination(prefix netip.Prefix) Term { return prefixTerm(ipDst4, ipDst6, prefix) }

// SourceAddr matches packets from one address. It implies the family.
func SourceAddr(addr netip.Addr) Term { return addrTerm(ipSrc4, ipSrc6, addr) }

// DestinationAddr matches packets to one address. It implies the family.
func DestinationAddr(addr netip.Addr) Term { return addrTerm(ipDst4, ipDst6, addr) }

// TunnelSource matches packets that came through a tunnel from an endpoint.
func TunnelSource(addr netip.Addr) Term { return addrTerm(tunSrc4, tunSrc6, addr) }

func addrTerm(v4, v6 fieldID, addr netip.Addr) Term {
	addr = addr.Unmap()
	return prefixTerm(v4, v6, netip.PrefixFrom(addr, addr.BitLen()))
}

func prefixTerm(v4, v6 fieldID, prefix netip.Prefix) Term {
	if !prefix.IsValid() {
		return Term{}
	}
	addr, id := prefix.Addr(), v6
	if addr.Is4() {
		id = v4
	}
	value := addr.As16()
	mask := ones(addr.BitLen()).andNot(ones(addr.BitLen() - prefix.Bits()))
	return Term{field: id, value: wordOf(value[:]).and(mask), mask: mask}
}

// A Protocol is an IP protocol number.
type Protocol uint8

// The protocols that ovs-ofctl has names for.
const (
	ICMP   Protocol = 1
	TCP    Protocol = 6
	UDP    Protocol = 17
	ICMPv6 Protocol = 58
	SCTP   Protocol = 132
)

var dstPortFields = map[Protocol]fieldID{TCP: tcpDst, UDP: udpDst, SCTP: sctpDst}

// A PortMask is the set of transport ports whose bits of Mask are as in Value.
type PortMask struct{ Value, Mask uint16 }

// PortMasks splits the ports from first to last into as few aligned blocks as possible.
func PortMasks(first, last uint16) []PortMask {
	var blocks []PortMask
	for port := uint(first); port <= uint(last); {
		aligned := bits.TrailingZeros16(uint16(port))
		fitting := bits.Len(uint(last)-port+1) - 1
		size := uint(1) << min(aligned, fitting)
		blocks = append(blocks, PortMask{uint16(port), ^uint16(size - 1)})
		port += size
	}
	return blocks
}

// DestinationPort matches TCP, UDP or SCTP packets to some ports. It implies
// the protocol and needs a family.
func DestinationPort(protocol Protocol, ports PortMask) Term {
	return masked(dstPortFields[protocol], uint64(ports.Value), uint64(ports.Mask))
}

// A CTState is a set of conntrack flags.
type CTState uint32

// The flags that a [CT] action leaves on a packet.
const (
	New CTState = 1 << iota
	Established
	Related
	Reply
	Invalid
	Tracked
	SourceNATed
	DestinationNATed
)

// CTStateHas matches packets with all of some flags: ct_state=+trk+rpl.
func CTStateHas(flags CTState) Term { return masked(ctState, uint64(flags), uint64(flags)) }

// CTStateLacks matches packets with none of some flags: ct_state=-inv.
func CTStateLacks(flags CTState) Term { return masked(ctState, 0, uint64(flags)) }
