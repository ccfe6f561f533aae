// Package flows is Outflow's OpenFlow pipeline: a pure function from the parts of a plan to flows,
// groups and meters. This file declares every number once; docs/pipeline.md follows a packet.
package flows

import (
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Tables, in the order in which a packet meets them. One that matches nothing in a table is dropped,
// unless the table was only consulted (resubmit), or has a flow that says otherwise.
const (
	Ingress  of.Table = 0 // Which port did it come by?
	FromHost of.Table = 5 // Is it a reply, or a pod's packet?

	// On the pod's node.
	Source      of.Table = 10 // Pod address to class.
	Class       of.Table = 11 // Tries each policy of the class.
	Destination of.Table = 12 // Does the policy cover this address?
	Port        of.Table = 13 // And this port?
	Policy      of.Table = 20 // Winning policy to address.
	Pinned      of.Table = 21 // Does the connection have a gateway pod already?
	Choose      of.Table = 22 // Picks one.
	Pin         of.Table = 23 // Remembers it.
	Hand        of.Table = 24 // Out to an external next hop.
	Failure     of.Table = 25 // No gateway is live.

	// Between nodes. A packet for this very node takes the same way.
	Return  of.Table = 30 // A reply, translated back: whose was the connection?
	Send    of.Table = 40 // Into the tunnel.
	Receive of.Table = 50 // Out of it: what does the key ask for?

	// Where traffic leaves.
	Limit of.Table = 55 // The policy's bandwidth.
	Check of.Table = 60 // Was it really translated?
)

// TableNames are what ovs-ofctl --names shows.
var TableNames = map[of.Table]string{
	Ingress: "Ingress", FromHost: "FromHost",
	Source: "Source", Class: "Class", Destination: "Destination", Port: "Port", Policy: "Policy",
	Pinned: "Pinned", Choose: "Choose", Pin: "Pin", Hand: "Hand", Failure: "Failure",
	Return: "Return", Send: "Send", Receive: "Receive", Limit: "Limit", Check: "Check",
}

// Registers.
var (
	// RegClass is the pod's class.
	RegClass = of.Reg(0)
	// RegTrying is the policy whose destinations are being tried.
	RegTrying = of.Reg(1)
	// RegWinner is the best policy that covers the packet.
	RegWinner = of.Reg(2)
	// RegBackstop is the best cluster policy with Drop that does.
	RegBackstop = of.Reg(3)
	// RegPeer is the node at the other end of the tunnel, or zero for this one. A gateway keeps it
	// in ct_mark, and so finds the way back without knowing any pod.
	RegPeer = of.Reg(4)
	// RegHops is the gateway whose pods are to be chosen from, and then the chosen pod or exit.
	RegHops = of.Reg(5)
)

// Tunnel keys. Those from 1 to 0x7fffff are the ids of addresses and gateway pods.
const (
	keyBFD         = 0
	keyReply       = 0x800001
	keyPinnedReply = 0x800002 // From a gateway pod.
	keyForget      = 0x800003 // A message to the agent: see Forget.
	keyUnclaimed   = 0x800004 // Came for an address, and its holder knows no such connection.
)

// Priorities.
const (
	otherwise uint16 = 0
	general   uint16 = 50
	narrow    uint16 = 75
	normal    uint16 = 100
	special   uint16 = 200
)

// Port numbers.
const (
	HostPort   of.Port = 1
	TunnelPort of.Port = 2

	firstExitPort of.Port = 100
	firstLinkPort of.Port = 1000
	firstPeerPort of.Port = firstLinkPort + plan.MaxLinks
)

// ExitPort is the number of an exit's internal port.
func ExitPort(exit plan.ExitID) of.Port { return firstExitPort + of.Port(exit) }

// LinkPort is the number of the port that leads to a gateway pod.
func LinkPort(link *plan.Link) of.Port { return firstLinkPort + of.Port(link.Port) }

// SessionPort is the patch port that runs BFD with a peer, and that groups watch.
func SessionPort(peer plan.NodeID) of.Port { return firstPeerPort + 2*of.Port(peer) }

// PeerOf returns the peer whose SessionPort a port is.
func PeerOf(port of.Port) (plan.NodeID, bool) {
	peer := plan.NodeID((port - firstPeerPort) / 2)
	return peer, port > firstPeerPort && SessionPort(peer) == port
}

// WirePort is the other end of SessionPort. Flows join it to the tunnel, so a session is up only
// while both bridges have their flows: an empty bridge never draws traffic.
func WirePort(peer plan.NodeID) of.Port { return SessionPort(peer) + 1 }

// A group's id is its purpose in the top byte, and the id of an address, hop or exit below.
const (
	failoverGroup of.GroupID = iota << 24 // An address's nodes, then the failure policy.
	hops4Group                            // A gateway's spread group while that has a live hop, else the failure policy.
	hops6Group
	spread4Group // A gateway's hops.
	spread6Group
	pinnedGroup  // One gateway pod, or if its node is dead a new choice.
	aliveGroup   // Only watched: live while an external hop answers.
	servingGroup // Only watched: live while this node may hold addresses.
)

// Cookie returns the cookie of a part's flows: the kind of part in the upper half and its id in
// the lower. A pod's flows carry its class.
func Cookie(part plan.Part) uint64 {
	key := part.Key()
	if source, ok := part.(*plan.Source); ok {
		key.ID = uint32(source.Class)
	}
	return uint64(key.Kind)<<32 | uint64(key.ID)
}

// KeyOf returns the key of the part that a cookie stands for. For a pod's flows it has the class.
func KeyOf(cookie uint64) plan.Key {
	return plan.Key{Kind: plan.Kind(cookie >> 32), ID: uint32(cookie)}
}
