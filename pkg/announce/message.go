// Package announce speaks ARP and IPv6 neighbour discovery for addresses that the host does not own.
// A Responder draws their traffic to a link, and a Prober tells whether neighbours are alive.
package announce

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"golang.org/x/sys/unix"
)

type mac [6]byte

var (
	broadcast = mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	allNodes  = netip.IPv6LinkLocalAllNodes()
)

// message is an ARP or neighbour discovery packet, reduced to what the two have in common.
type message struct {
	question bool       // "who has subject?"; otherwise "subject is at sender"
	subject  netip.Addr // the address that it is about
	sender   mac
	// peer is the address of the one who asks, in a question and in the answer to it. It is
	// unspecified if the asker has none, and unset in an announcement.
	peer netip.Addr
}

// frame is a message on its way out.
type frame struct {
	message
	to mac // broadcast stands for IPv6's multicast groups too
}

func announcement(addr netip.Addr, self mac) frame {
	return frame{message{subject: addr, sender: self}, broadcast}
}

func (m message) answer(self mac) frame {
	if m.subject.Is6() && m.peer.IsUnspecified() { // duplicate address detection; RFC 4861, 7.2.4
		return announcement(m.subject, self)
	}
	return frame{message{subject: m.subject, sender: self, peer: m.peer}, m.sender}
}

// encode returns the frame's payload and its destination on the link.
func (f frame) encode() ([]byte, mac, error) {
	if f.subject.Is4() {
		payload, err := f.encodeARP()
		return payload, f.to, err
	}
	return f.encodeNDP()
}

func (f frame) encodeARP() ([]byte, error) {
	op, from, to, target := arp.OperationRequest, f.subject, f.subject, mac{} // gratuitous; RFC 5227, 2.3
	if f.question {
		from = f.peer
	} else if f.peer.IsValid() {
		op, to, target = arp.OperationReply, f.peer, f.to
	}
	packet, err := arp.NewPacket(op, f.sender[:], from, target[:], to)
	if err != nil {
		return nil, err
	}
	return packet.MarshalBinary()
}

const (
	ipv6HeaderLen = 40
	ndpHopLimit   = 255 // proves that no router has forwarded the packet
)

func (f frame) encodeNDP() ([]byte, mac, error) {
	var body ndp.Message
	var src, dst netip.Addr
	if f.question {
		src, dst = f.peer, f.subject
		if f.to == broadcast {
			dst = solicitedNode(f.subject)
		}
		body = &ndp.NeighborSolicitation{TargetAddress: f.subject, Options: f.sender.option(ndp.Source)}
	} else {
		src, dst = f.subject, cmp.Or(f.peer, allNodes)
		body = &ndp.NeighborAdvertisement{
			TargetAddress: f.subject, Solicited: f.peer.IsValid(), Override: true, Options: f.sender.option(ndp.Target),
		}
	}
	icmp, err := ndp.MarshalMessageChecksum(body, src, dst)
	if err != nil {
		return nil, mac{}, err
	}
	header := binary.BigEndian.AppendUint16([]byte{6 << 4, 0, 0, 0}, uint16(len(icmp)))
	packet := slices.Concat(header, []byte{unix.IPPROTO_ICMPV6, ndpHopLimit}, src.AsSlice(), dst.AsSlice(), icmp)
	if group := dst.As16(); dst.IsMulticast() {
		return packet, mac{0x33, 0x33, group[12], group[13], group[14], group[15]}, nil
	}
	return packet, f.to, nil
}

func (m mac) option(direction ndp.Direction) []ndp.Option {
	return []ndp.Option{&ndp.LinkLayerAddress{Direction: direction, Addr: m[:]}}
}

func (m mac) String() string { return net.HardwareAddr(m[:]).String() }

// solicitedNode returns the multicast group in which addr is asked for.
func solicitedNode(addr netip.Addr) netip.Addr {
	a := addr.As16()
	return netip.AddrFrom16([16]byte{0: 0xff, 1: 0x02, 11: 0x01, 12: 0xff, 13: a[13], 14: a[14], 15: a[15]})
}

func parseARP(payload []byte, _ mac) (message, bool) {
	var p arp.Packet
	// Only Ethernet with IPv4 has addresses of 6 and 4 bytes.
	if len(payload) < 6 || payload[4] != 6 || payload[5] != 4 || p.UnmarshalBinary(payload) != nil {
		return message{}, false
	}
	sender := mac(p.SenderHardwareAddr)
	if p.Operation == arp.OperationRequest && p.SenderIP != p.TargetIP {
		return message{question: true, subject: p.TargetIP, sender: sender, peer: p.SenderIP}, true
	}
	return message{subject: p.SenderIP, sender: sender}, p.Operation == arp.OperationRequest || p.Operation == arp.OperationReply
}

func parseNDP(packet []byte, from mac) (message, bool) {
	if len(packet) < ipv6HeaderLen || packet[6] != unix.IPPROTO_ICMPV6 || packet[7] != ndpHopLimit {
		return message{}, false
	}
	icmp, length := packet[ipv6HeaderLen:], int(binary.BigEndian.Uint16(packet[4:]))
	if length > len(icmp) {
		return message{}, false
	}
	body, err := ndp.ParseMessage(icmp[:length])
	if err != nil {
		return message{}, false
	}
	switch body := body.(type) {
	case *ndp.NeighborSolicitation:
		peer := netip.AddrFrom16([16]byte(packet[8:24]))
		return message{question: true, subject: body.TargetAddress, sender: senderIn(body.Options, from), peer: peer}, true
	case *ndp.NeighborAdvertisement:
		return message{subject: body.TargetAddress, sender: senderIn(body.Options, from)}, true
	}
	return message{}, false
}

func senderIn(options []ndp.Option, otherwise mac) mac {
	for _, option := range options {
		if lla, ok := option.(*ndp.LinkLayerAddress); ok && len(lla.Addr) == len(mac{}) {
			return mac(lla.Addr)
		}
	}
	return otherwise
}
