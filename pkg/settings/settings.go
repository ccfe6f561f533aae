// Package settings declares the names and numbers that Outflow shares with its host, once.
package settings

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"regexp"
	"strconv"
	"time"
)

// Settings are a node's shared names and numbers. TunnelPort must be the same on all nodes.
type Settings struct {
	Bridge string `json:"bridge"`
	// PortPrefix starts the name of each of the bridge's ports on the host.
	PortPrefix string `json:"portPrefix"`
	// Table is our nftables table, of the inet family.
	Table string `json:"table"`

	PacketMark    uint32 `json:"packetMark"`
	ConntrackMark uint32 `json:"conntrackMark"`
	FirstZone     uint16 `json:"firstZone"`
	// FirstRule is the first of three ip rule priorities.
	FirstRule int `json:"firstRule"`
	// FirstTable routes into the bridge. Each exit has one of the next 200.
	FirstTable int    `json:"firstTable"`
	TunnelPort uint16 `json:"tunnelPort"`

	Transit4 netip.Prefix `json:"transit4"`
	Transit6 netip.Prefix `json:"transit6"`

	MarkPriority int32 `json:"markPriority"`
	SNATPriority int32 `json:"snatPriority"`

	// GateExempt are pod-network addresses that may send although no local pod owns them.
	GateExempt  []netip.Prefix `json:"gateExempt,omitempty"`
	BFDInterval time.Duration  `json:"bfdInterval"`
}

// Default returns the values that clash with the fewest neighbours.
func Default() Settings {
	return Settings{
		Bridge: "br-outflow", PortPrefix: "outflow", Table: "outflow",

		PacketMark:    0x1000,     // Bit 13 is portmap's, 14 kube-proxy's, 16 and up Calico's.
		ConntrackMark: 0x01000000, // Not the packet mark's bit: OVN-Kubernetes copies one to the other.
		FirstZone:     40000,      // OVN counts up from 1; OVN-Kubernetes and Antrea start at 64000.
		FirstRule:     104,        // Between Cilium's 100 and 109.
		FirstTable:    770,        // Above Calico's 250, below OVN-Kubernetes's 1000.
		TunnelPort:    6091,       // CNIs have Geneve's own 6081.

		Transit4: netip.MustParsePrefix("169.254.240.0/24"), // OVN-Kubernetes has 169.254.0.0/17.
		Transit6: netip.MustParsePrefix("fd6f:666c:6f77::/112"),

		MarkPriority: -90, // After Service DNAT at -100.
		SNATPriority: 80,  // Before kindnet's masquerade at 90.

		BFDInterval: 100 * time.Millisecond,
	}
}

// StrayMark is the bit of the conntrack mark, next above ConntrackMark, for connections of a Drop
// policy's pod that is in none of the cluster's known ranges.
func (s Settings) StrayMark() uint32 { return s.ConntrackMark << 1 }

// HostPort is the port between the host and the bridge.
func (s Settings) HostPort() string { return s.PortPrefix + "0" }

// ExitPort is the port of a pool's route.
func (s Settings) ExitPort(exit uint32) string { return s.PortPrefix + strconv.Itoa(int(exit)) }

// HopPorts starts the names of the ports that lead to external next hops.
func (s Settings) HopPorts() string { return s.PortPrefix + "-hop" }

// HopPort is the port of an external next hop.
func (s Settings) HopPort(exit uint32) string { return s.HopPorts() + strconv.Itoa(int(exit)) }

// Zones is how many conntrack zones Outflow takes, from FirstZone on.
const Zones = 20001

// SharedZone is the zone that reassembles fragments and pins connections to gateway pods.
func (s Settings) SharedZone() uint16 { return s.FirstZone }

// Zone is the zone of a tunnel id, or for zero NodeSNATZone. The controller gives out no two ids
// with the same one.
func (s Settings) Zone(tunnelID uint32) uint16 {
	if tunnelID == 0 {
		return s.NodeSNATZone()
	}
	return s.FirstZone + 1 + uint16(tunnelID%(Zones-2))
}

// NodeSNATZone is the zone of connections that have fallen back to NodeSNAT.
func (s Settings) NodeSNATZone() uint16 { return s.FirstZone + Zones - 1 }

// Transits returns the transit prefixes of both families.
func (s Settings) Transits() []netip.Prefix { return []netip.Prefix{s.Transit4, s.Transit6} }

// NodeSNATTransit is the number of the transit address that the host masquerades.
const NodeSNATTransit = 0

// Transit returns a numbered transit address in the family of like. The first two addresses of
// the prefix are the host's and the bridge's.
func (s Settings) Transit(number uint32, like netip.Addr) netip.Addr {
	prefix := s.Transit6
	if like.Is4() {
		prefix = s.Transit4
	}
	bytes := prefix.Addr().AsSlice()
	bytes[len(bytes)-1] = byte(3 + number)
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

// The two ends of every link between the bridge and a network stack.
var (
	HostMAC   = [6]byte{2, 0, 0, 0, 0, 1}
	BridgeMAC = [6]byte{2, 0, 0, 0, 0, 2}
)

var name = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// Validate says which values cannot work, by the names of their flags.
func (s Settings) Validate() error {
	var errs []error
	need := func(ok bool, flag, what string) {
		if !ok {
			errs = append(errs, fmt.Errorf("--%s must be %s", flag, what))
		}
	}
	need(name.MatchString(s.Bridge) && len(s.Bridge) <= 15, "bridge", "a lower-case name of at most 15 characters")
	need(name.MatchString(s.PortPrefix) && len(s.PortPrefix) <= 8, "port-prefix", "a lower-case name of at most 8 characters")
	need(name.MatchString(s.Table), "nftables-table", "a lower-case name")
	need(bits.OnesCount32(s.PacketMark) == 1, "packet-mark", "a single bit, such as 0x1000")
	need(bits.OnesCount32(s.ConntrackMark) == 1 && s.StrayMark() != 0, "conntrack-mark", "a single bit below the highest, such as 0x01000000")
	need(s.PacketMark&(s.ConntrackMark|s.StrayMark()) == 0, "conntrack-mark", "neither the bit of --packet-mark nor the one below it")
	need(s.FirstZone >= 1 && int(s.FirstZone)+Zones-1 <= math.MaxUint16, "first-zone", "from 1 to 45535, to leave room for 20,001 zones")
	need(s.FirstRule >= 1 && s.FirstRule+2 < 32766, "first-rule-priority", "from 1 to 32763, ahead of the main table's rule")
	need(s.FirstTable > 255 && s.FirstTable < math.MaxInt32-200, "first-routing-table", "above 255")
	need(s.TunnelPort != 0, "tunnel-port", "a UDP port")
	need(s.Transit4.Addr().Is4() && s.Transit4.Bits() == 24 && s.Transit4 == s.Transit4.Masked(), "transit-ipv4", "an IPv4 /24")
	need(s.Transit6.Addr().Is6() && s.Transit6.Bits() <= 120 && s.Transit6 == s.Transit6.Masked(), "transit-ipv6", "an IPv6 prefix of /120 or wider")
	need(s.MarkPriority > -100, "mark-priority", "above -100, where Services are resolved")
	need(s.SNATPriority > -200 && s.SNATPriority < 100, "snat-priority", "from -199 to 99, ahead of the CNI's masquerade")
	need(s.BFDInterval >= time.Millisecond && s.BFDInterval <= time.Second, "bfd-interval", "from 1ms to 1s")
	return errors.Join(errs...)
}
