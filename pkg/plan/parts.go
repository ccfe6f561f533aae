package plan

import (
	"cmp"
	"net/netip"

	"go4.org/netipx"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// A Part is one piece of a node's plan. It is a plain value that never changes, and it holds all
// that is needed to render it.
type Part interface{ Key() Key }

// Kind names a type of Part. Kinds are ordered so that a part refers only to earlier ones.
type Kind uint8

// The kinds of Part.
const (
	NodePart Kind = iota + 1
	PeerPart
	ExitPart
	LinkPart
	LimitPart
	AddressPart
	PolicyPart
	ClassPart
	SourcePart
)

// Key identifies a Part: a Source by its address, any other by its id.
type Key struct {
	Addr netip.Addr
	ID   uint32
	Kind Kind
}

// Compare orders keys by kind, then by id or address.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.ID, other.ID), k.Addr.Compare(other.Addr))
}

// Numbers that stand for things in the datapath. Zero stands for none.
type (
	// NodeID is the controller's number for a node.
	NodeID uint16
	// TunnelID is the controller's number for an address or a next hop.
	TunnelID uint32
	// PolicyID is derived from a policy's name.
	PolicyID uint32
	// ClassID is derived from a set of policies.
	ClassID uint32
	// ExitID numbers an exit, from 1 to MaxExits.
	ExitID uint32
)

// Node is the part that does not depend on any one policy or pod.
type Node struct {
	Name     string
	ID       NodeID
	Endpoint netip.Addr
	Gateway  bool
	// Inside is what no policy covers: pods, Services, nodes, link-local and multicast.
	Inside *netipx.IPSet
	// Pods and Nodes are the pod network and the nodes' addresses.
	Pods, Nodes *netipx.IPSet
	// Families are those that the cluster has ranges in.
	Families []Family
	// Gate is true while any Drop policy exists. Unknown pods may then not send to the outside.
	Gate bool
	// Serving is true while this node may hold addresses.
	Serving bool
	// SwitchDown is true while Open vSwitch is away, so that the host must do NodeSNAT alone.
	SwitchDown bool
}

// Peer is a node with which this one keeps a BFD session and exchanges tunnelled packets.
type Peer struct {
	Name     string
	ID       NodeID
	Endpoint netip.Addr
	Gateway  bool
	// Needed is true if an address may depend on the session, which must then be quick.
	Needed bool
}

// Exit is a way out of the node other than the host's routing: a pool's route, or one external
// next hop.
type Exit struct {
	ID ExitID
	// Name is the route as text, or the hop's address.
	Name      string
	Interface string
	VLAN      int
	Via       []netip.Addr
	// Hop is true for an external next hop, which gets packets with the pod's own source.
	Hop bool
	// Alive is true while that hop answers probes.
	Alive bool
}

// Link is the second link of a gateway pod on this node.
type Link struct {
	ID  TunnelID
	Pod Name
	// Port numbers the link among this node's, from 1 to MaxLinks.
	Port  uint32
	Netns string
}

// Limit is a policy's bandwidth. Every node has it, because it is enforced where traffic leaves.
type Limit struct {
	ID     PolicyID
	Policy Name
	// Tag marks the policy's packets on their way to the gateway. All nodes derive the same.
	Tag [6]byte
	// Rate is in bits per second and Burst in bits.
	Rate, Burst int64
}

// Address is an address that this node uses, serves, or both.
type Address struct {
	ID   TunnelID
	Name string
	Type v1beta1.AddressType
	// Addrs has at most one address of each family. For NodeIP they are this node's own.
	Addrs []netip.Addr

	// Used is true if a local pod's policy sends traffic to the address.
	Used bool
	// Nodes are its holder and standbys, in order.
	Nodes []NodeID
	// Hops take the place of Nodes in a NextHops address.
	Hops []Hop

	// Served is true if this node translates to the address: it is listed, or was a moment ago.
	Served bool
	// Transit numbers the transit address through which the bridge reaches a host-owned one.
	Transit uint32
	// Partner is the one of Addrs that the host does not own although it owns the other.
	Partner netip.Addr
	// Exit is the route that translated packets take.
	Exit ExitID
	// Absent are the gateways whose agents are away. Their switches go on translating to the
	// address as they were last told, and the replies come to its holder.
	Absent []NodeID
}

// Hop is a ready gateway pod on a node, or an external next hop behind an exit.
type Hop struct {
	ID     TunnelID
	Node   NodeID
	Exit   ExitID
	Family Family
}

// Policy is a policy that covers a local pod.
type Policy struct {
	ID PolicyID
	Rule
	// Tag is the Tag of the policy's Limit, if it has one.
	Tag *[6]byte
	// Bindings say where the policy's traffic goes. What none matches meets the failure policy.
	Bindings []Binding
}

// Binding ties a policy's traffic of one family to an address.
type Binding struct {
	// Class is set for a policy that has an address for each namespace.
	Class   ClassID
	Family  Family
	Address TunnelID
	// Via says how that address is reached.
	Via Way
}

// Way is how traffic reaches an address.
type Way uint8

// The ways to an address.
const (
	ViaNodes Way = iota
	ViaGatewayPods
	ViaExternalHops
)

// Class is a set of policies that select the same local pods.
type Class struct {
	ID ClassID
	// Members are in order of priority, the winner first.
	Members []Member
}

// Member is one policy of a class.
type Member struct {
	ID PolicyID
	Rule
}

// Source is an address of a local pod.
type Source struct {
	Addr netip.Addr
	Pod  Name
	// Class is zero for a bystander, which no policy selects.
	Class ClassID
	// Handed is true if some of its traffic may go to an external next hop.
	Handed bool
}

// Key implements Part.
func (*Node) Key() Key { return Key{Kind: NodePart} }

// Key implements Part.
func (p *Peer) Key() Key { return Key{Kind: PeerPart, ID: uint32(p.ID)} }

// Key implements Part.
func (e *Exit) Key() Key { return Key{Kind: ExitPart, ID: uint32(e.ID)} }

// Key implements Part.
func (l *Link) Key() Key { return Key{Kind: LinkPart, ID: uint32(l.ID)} }

// Key implements Part.
func (l *Limit) Key() Key { return Key{Kind: LimitPart, ID: uint32(l.ID)} }

// Key implements Part.
func (a *Address) Key() Key { return Key{Kind: AddressPart, ID: uint32(a.ID)} }

// Key implements Part.
func (p *Policy) Key() Key { return Key{Kind: PolicyPart, ID: uint32(p.ID)} }

// Key implements Part.
func (c *Class) Key() Key { return Key{Kind: ClassPart, ID: uint32(c.ID)} }

// Key implements Part.
func (s *Source) Key() Key { return Key{Kind: SourcePart, Addr: s.Addr} }

// Family is an IP version.
type Family uint8

// The families.
const (
	IPv4 Family = 4
	IPv6 Family = 6
)

// Families lists both, for rules that are written once.
var Families = [...]Family{IPv4, IPv6}

// FamilyOf returns the family of an address.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

// All returns the prefix that holds every address of the family.
func (f Family) All() netip.Prefix {
	if f == IPv4 {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}
