package openflow

import (
	"cmp"
	"context"
)

const (
	// wholePacket, as a length, asks the switch not to cut or buffer a packet.
	wholePacket = 0xffff

	packetInBacklog = 256
)

// A PacketIn is a packet that a flow sent to the controller.
type PacketIn struct {
	Table  Table
	Cookie uint64
	InPort Port
	// Metadata has the packet's tunnel fields, registers and so on, where not zero.
	Metadata Match
	Frame    []byte
}

// PacketIns delivers the packets that flows send to the controller. While 256
// are waiting, further ones are dropped. The channel is never closed.
func (c *Conn) PacketIns() <-chan PacketIn { return c.packetIns }

func (c *Conn) handlePacketIn(body *cursor) {
	body.take(7) // buffer, length, reason
	packet := PacketIn{Table: Table(body.u8()), Cookie: body.u64(), Metadata: decodeMatch(body)}
	packet.InPort = Port(packet.Metadata.term(inPort).value.low)
	body.take(2)
	packet.Frame = []byte(body.rest())
	if body.err != nil {
		return
	}
	select {
	case c.packetIns <- packet:
	default:
	}
}

// A PacketOut is an Ethernet frame for the switch to run actions on.
type PacketOut struct {
	// InPort is where the frame seems to come from. Zero means Controller.
	InPort  Port
	Actions Actions
	Frame   []byte
}

// SendPacket returns once the switch has run the packet's actions.
func (c *Conn) SendPacket(ctx context.Context, packet PacketOut) error {
	_, err := c.request(ctx, typePacketOut, func(e *encoder) {
		e.u32(wildcard) // buffer
		lengthOffset := len(e.buf)
		e.zeros(4)
		Match{InPort.Is(cmp.Or(packet.InPort, Controller))}.encode(e)
		start := len(e.buf)
		packet.Actions.encode(e)
		e.setLength(lengthOffset, start)
		e.buf = append(e.buf, packet.Frame...)
	})
	return wrap(err, "send packet to %v", packet.Actions)
}
