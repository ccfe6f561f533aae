package nft

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Expr is a match or a statement: its text as nft would read it, and its code for the kernel.
type Expr struct {
	text string
	code []expr.Any
	// family is set if the expression is about one family's packets only.
	family Family
}

// Rule is a sequence of matches and statements.
type Rule []Expr

func (r Rule) String() string {
	words := make([]string, len(r))
	for i, e := range r {
		words[i] = e.text
	}
	return strings.Join(words, " ")
}

func (r Rule) code() (code []expr.Any) {
	tested := false
	for _, e := range r {
		if e.family != 0 && !tested {
			code, tested = append(code, meta(expr.MetaKeyNFPROTO), equal(byte(e.family))), true
		}
		code = append(code, e.code...)
	}
	return code
}

// Family is IPv4 or IPv6.
type Family uint8

// The families.
const (
	IP  Family = unix.NFPROTO_IPV4
	IP6 Family = unix.NFPROTO_IPV6
)

// FamilyOf returns the family of an address.
func FamilyOf(addr netip.Addr) Family { return pick(addr.Is4(), IP, IP6) }

func (f Family) String() string { return pick(f == IP, "ip", "ip6") }

// Name returns the name of the family's own set or map.
func (f Family) Name(base string) string { return base + pick(f == IP, "4", "6") }

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// Field is something of a packet that has an address.
type Field Expr

func (f Family) header(name string, offset4, offset6 uint32) Field {
	load := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset4, Len: 4}
	if f == IP6 {
		load.Offset, load.Len = offset6, 16
	}
	return Field{f.String() + " " + name, []expr.Any{load}, f}
}

// Saddr is the packet's source.
func (f Family) Saddr() Field { return f.header("saddr", 12, 8) }

// Daddr is the packet's destination.
func (f Family) Daddr() Field { return f.header("daddr", 16, 24) }

// Passage is the interface that the packet came in by, and the router that it goes to.
func (f Family) Passage() Field {
	nexthop := &expr.Rt{Register: 2, Key: pick(f == IP, expr.RtNexthop4, expr.RtNexthop6)}
	return Field{f.Only().text + " iifname . rt " + f.String() + " nexthop", []expr.Any{meta(expr.MetaKeyIIFNAME), nexthop}, f}
}

func (f Field) then(text string, code ...expr.Any) Expr {
	return Expr{f.text + " " + text, slices.Concat(f.code, code), f.family}
}

// Is matches one address.
func (f Field) Is(addr netip.Addr) Expr { return f.then(addr.String(), equal(addr.AsSlice()...)) }

// Between matches a range of addresses.
func (f Field) Between(first, last netip.Addr) Expr {
	if first == last {
		return f.Is(first)
	}
	return f.then(first.String()+"-"+last.String(), between(first.AsSlice(), last.AsSlice()))
}

// In matches the members of the family's set of that name.
func (f Field) In(set string) Expr {
	set = f.family.Name(set)
	return f.then("@"+set, &expr.Lookup{SourceRegister: 1, SetName: set})
}

// NotIn matches what In does not, within the family.
func (f Field) NotIn(set string) Expr {
	set = f.family.Name(set)
	return f.then("!= @"+set, &expr.Lookup{SourceRegister: 1, SetName: set, Invert: true})
}

// Dispatch takes the verdict that the family's map of that name has for the field, if any.
func (f Field) Dispatch(set string) Expr {
	set = f.family.Name(set)
	return f.then("vmap @"+set, &expr.Lookup{SourceRegister: 1, SetName: set, IsDestRegSet: true})
}

// Only matches the family's packets.
func (f Family) Only() Expr {
	return Expr{text: "meta nfproto " + pick(f == IP, "ipv4", "ipv6"), family: f}
}

// AsRecipient matches the host's own ICMP, and gives an error the address that the packet it
// quotes was sent to, as its source.
func (f Family) AsRecipient() Expr {
	const icmpHeader = 8
	source, quoted := *f.Saddr().code[0].(*expr.Payload), *f.Daddr().code[0].(*expr.Payload)
	source.OperationType, source.SourceRegister = expr.PayloadWrite, 1
	// The library asks for ICMPv6's checksum to be mended only along with one in the header, and
	// IPv6 has none. Its flow label, which means nothing on an error, stands in.
	source.CsumType, source.CsumFlags = expr.CsumTypeInet, unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR
	source.CsumOffset = pick[uint32](f == IP, 10, 2)
	protocol := pick[byte](f == IP, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6)
	offset := icmpHeader + quoted.Offset
	return Expr{
		fmt.Sprintf("meta l4proto %d %s saddr set @th,%d,%d", protocol, f, 8*offset, 8*quoted.Len),
		[]expr.Any{meta(expr.MetaKeyL4PROTO), equal(protocol), transport(offset, quoted.Len), &source}, f,
	}
}

// KeepSource binds a connection to the source that it has, which keeps later NAT chains off it.
func (f Family) KeepSource() Expr { return f.snat("", f.Saddr().code...) }

// SNATBy translates the source by the family's map of that name.
func (f Family) SNATBy(set string) Expr {
	set = f.Name(set)
	return f.snat(" map @"+set, f.Saddr().code[0], &expr.Lookup{SourceRegister: 1, DestRegister: 1, IsDestRegSet: true, SetName: set})
}

func (f Family) snat(text string, load ...expr.Any) Expr {
	nat := &expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(f), RegAddrMin: 1}
	return Expr{fmt.Sprintf("snat %s to %s saddr%s", f, f, text), append(load, nat), f}
}

// InFrom matches packets that came in by an interface whose name starts with the prefix.
func InFrom(prefix string) Expr { return ifname("iifname", expr.MetaKeyIIFNAME, prefix) }

// OutTo matches packets that leave by an interface whose name starts with the prefix.
func OutTo(prefix string) Expr { return ifname("oifname", expr.MetaKeyOIFNAME, prefix) }

func ifname(text string, key expr.MetaKey, prefix string) Expr {
	return plain(fmt.Sprintf("%s %q", text, prefix+"*"), meta(key), equal([]byte(prefix)...))
}

var protocolNames = map[uint8]string{unix.IPPROTO_TCP: "tcp", unix.IPPROTO_UDP: "udp", unix.IPPROTO_SCTP: "sctp"}

// Protocol matches TCP, UDP or SCTP.
func Protocol(protocol uint8) Expr {
	return plain("meta l4proto "+protocolNames[protocol], meta(expr.MetaKeyL4PROTO), equal(protocol))
}

// Dport matches a range of destination ports.
func Dport(protocol uint8, first, last uint16) Expr {
	from, to := binary.BigEndian.AppendUint16(nil, first), binary.BigEndian.AppendUint16(nil, last)
	port := Field(plain(protocolNames[protocol]+" dport", append(Protocol(protocol).code, transport(2, 2))...))
	if first == last {
		return port.then(fmt.Sprint(first), equal(from...))
	}
	return port.then(fmt.Sprintf("%d-%d", first, last), between(from, to))
}

// Marked matches packets with a bit of the packet mark set.
func Marked(bit uint32) Expr {
	return anyOf(fmt.Sprintf("meta mark & %#08x != 0", bit), meta(expr.MetaKeyMARK), bit)
}

// Mark sets a bit of the packet mark.
func Mark(bit uint32) Expr {
	return plain(fmt.Sprintf("meta mark set meta mark | %#08x", bit),
		meta(expr.MetaKeyMARK), bitwise(^bit, bit), &expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: 1})
}

// Unmark clears a bit of the packet mark.
func Unmark(bit uint32) Expr {
	return plain(fmt.Sprintf("meta mark set meta mark & %#08x", ^bit),
		meta(expr.MetaKeyMARK), bitwise(^bit, 0), &expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: 1})
}

// CtMarked matches connections with a bit of the conntrack mark set.
func CtMarked(bit uint32) Expr {
	return anyOf(fmt.Sprintf("ct mark & %#08x != 0", bit), ct(expr.CtKeyMARK), bit)
}

// CtMark sets a bit of the conntrack mark.
func CtMark(bit uint32) Expr {
	return plain(fmt.Sprintf("ct mark set ct mark | %#08x", bit),
		ct(expr.CtKeyMARK), bitwise(^bit, bit), &expr.Ct{Key: expr.CtKeyMARK, SourceRegister: true, Register: 1})
}

// Bits of ct status, from the kernel's nf_conntrack_common.h.
const (
	statusConfirmed = 1 << 3
	statusSNAT      = 1 << 4
	statusDNAT      = 1 << 5
)

// Matches on the state of a connection. Those on its direction and status fail for a packet that has none.
var (
	Original  = plain("ct direction original", ct(expr.CtKeyDIRECTION), equal(0))
	Reply     = plain("ct direction reply", ct(expr.CtKeyDIRECTION), equal(1))
	New       = anyOf("ct state new", ct(expr.CtKeySTATE), expr.CtStateBitNEW)
	Invalid   = anyOf("ct state invalid", ct(expr.CtKeySTATE), expr.CtStateBitINVALID)
	Untracked = anyOf("ct state untracked", ct(expr.CtKeySTATE), expr.CtStateBitUNTRACKED)
	Stateless = anyOf("ct state invalid,untracked", ct(expr.CtKeySTATE), expr.CtStateBitINVALID|expr.CtStateBitUNTRACKED)
	// FirstPacket is narrower than New, which holds until a reply is seen. Only a first packet can be bound to a NAT.
	FirstPacket = noneOf("ct status & confirmed == 0", ct(expr.CtKeySTATUS), statusConfirmed)
	SNATed      = anyOf("ct status snat", ct(expr.CtKeySTATUS), statusSNAT)
	NotDNATed   = noneOf("ct status & dnat == 0", ct(expr.CtKeySTATUS), statusDNAT)
)

// Matches on what the routing tables say.
var (
	ToLocal     = addressType("local", unix.RTN_LOCAL)
	ToBroadcast = addressType("broadcast", unix.RTN_BROADCAST)
	// Spoofed matches packets that did not come in by the way that leads to their source.
	Spoofed = plain("fib saddr . iif oif missing",
		&expr.Fib{Register: 1, FlagSADDR: true, FlagIIF: true, ResultOIF: true, FlagPRESENT: true}, equal(native(0)...))
)

// Matches on TCP's SYN flag.
var (
	SYN    = tcpSYN("tcp flags syn", expr.CmpOpNeq)
	NotSYN = tcpSYN("tcp flags & syn == 0", expr.CmpOpEq)
)

// NeighborSolicitation matches IPv6's ARP request.
var NeighborSolicitation = Expr{"icmpv6 type nd-neighbor-solicit",
	[]expr.Any{meta(expr.MetaKeyL4PROTO), equal(unix.IPPROTO_ICMPV6), transport(0, 1), equal(135)}, IP6}

// Statements.
var (
	Notrack    = plain("notrack", &expr.Notrack{})
	Masquerade = plain("masquerade", &expr.Masq{})
	ClampMSS   = plain("tcp option maxseg size set rt mtu",
		&expr.Rt{Register: 1, Key: expr.RtTCPMSS},
		&expr.Byteorder{SourceRegister: 1, DestRegister: 1, Op: expr.ByteorderHton, Len: 2, Size: 2},
		&expr.Exthdr{SourceRegister: 1, Op: expr.ExthdrOpTcpopt, Type: 2, Offset: 2, Len: 2})
	Accept = plain("accept", &expr.Verdict{Kind: expr.VerdictAccept})
	Drop   = plain("drop", &expr.Verdict{Kind: expr.VerdictDrop})
)

// Jump runs a chain and comes back.
func Jump(chain string) Expr {
	return plain("jump "+chain, &expr.Verdict{Kind: expr.VerdictJump, Chain: chain})
}

// Goto runs a chain in place of the rest of this one.
func Goto(chain string) Expr {
	return plain("goto "+chain, &expr.Verdict{Kind: expr.VerdictGoto, Chain: chain})
}

// Count adds the packet to a named counter.
func Count(counter string) Expr {
	return plain(fmt.Sprintf("counter name %q", counter), &expr.Objref{Type: unix.NFT_OBJECT_COUNTER, Name: counter})
}

func plain(text string, code ...expr.Any) Expr { return Expr{text: text, code: code} }

func meta(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: 1} }

func ct(key expr.CtKey) expr.Any { return &expr.Ct{Key: key, Register: 1} }

func transport(offset, length uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: length}
}

func equal(data ...byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data} }

func between(from, to []byte) expr.Any {
	return &expr.Range{Op: expr.CmpOpEq, Register: 1, FromData: from, ToData: to}
}

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func bitwise(and, xor uint32) expr.Any {
	return &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: native(and), Xor: native(xor)}
}

func anyOf(text string, load expr.Any, bits uint32) Expr {
	return plain(text, load, bitwise(bits, 0), &expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: native(0)})
}

func noneOf(text string, load expr.Any, bits uint32) Expr {
	return plain(text, load, bitwise(bits, 0), equal(native(0)...))
}

func addressType(name string, value uint32) Expr {
	return plain("fib daddr type "+name, &expr.Fib{Register: 1, FlagDADDR: true, ResultADDRTYPE: true}, equal(native(value)...))
}

func tcpSYN(text string, op expr.CmpOp) Expr {
	return plain(text, append(Protocol(unix.IPPROTO_TCP).code, transport(13, 1),
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{0x02}, Xor: []byte{0}},
		&expr.Cmp{Op: op, Register: 1, Data: []byte{0}})...)
}
