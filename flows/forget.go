package flows

import (
	"encoding/binary"
	"net/netip"
	"slices"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// forgetHeader is an Ethernet header with the type that IEEE 802 keeps for local experiments.
// After it come a tunnel id and an address in 16 bytes.
var forgetHeader = slices.Concat(settings.HostMAC[:], settings.BridgeMAC[:], []byte{0x88, 0xb5})

// Forget returns the packet that tells a node to flush a pod's connections from the zone of a
// tunnel id. A gateway knows no pods, so it cannot tell when one has gone.
func Forget(node plan.NodeID, id plan.TunnelID, source netip.Addr) of.PacketOut {
	addr := source.As16()
	return of.PacketOut{
		Actions: of.Actions{of.TunID.Set(keyForget), RegPeer.Set(uint32(node)), of.Resubmit(Send)},
		Frame:   slices.Concat(forgetHeader, binary.BigEndian.AppendUint32(nil, uint32(id)), addr[:]),
	}
}

// ParseForget reads the frame of a Forget packet.
func ParseForget(frame []byte) (id plan.TunnelID, source netip.Addr, ok bool) {
	n := len(forgetHeader)
	if len(frame) < n+4+16 || !slices.Equal(frame[:n], forgetHeader) {
		return 0, source, false
	}
	return plan.TunnelID(binary.BigEndian.Uint32(frame[n:])), netip.AddrFrom16([16]byte(frame[n+4:])).Unmap(), true
}
