// Package firewall is Outflow's nftables table. It decides whether a packet enters the bridge,
// keeps the CNI's masquerade off those that do, and drops whatever would otherwise leak.
//
// Every packet that a pod sends is classified, not just a connection's first. So a policy holds
// from the moment that its rules are in, whatever the conntrack table has.
//
// The CNI plugin uses this package too, so it imports nothing of Kubernetes.
package firewall

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	. "github.com/outflow-io/outflow/pkg/host/nft" //nolint:staticcheck // So that rules read as they do in nft.
	"github.com/outflow-io/outflow/pkg/settings"
)

// Sets and maps. Each exists once for each family.
const (
	insideSet  = "inside"  // What no policy covers.
	podNetSet  = "podnet"  // The pod network.
	nodesSet   = "nodes"   // The nodes' addresses.
	gatedSet   = "gated"   // Sources that must be in podsMap to send.
	podsMap    = "pods"    // Local pod to its class's chain, or to accept for a bystander.
	poolSet    = "pool"    // Pool addresses that this node translates to.
	transitMap = "transit" // Transit address to the host-owned address that it stands for.
	hopsSet    = "hops"    // Exit port and the external next hop that it must lead to.
	handedSet  = "handed"  // Local pods whose traffic may go to an external next hop.
)

// Counters of dropped packets.
const (
	// GateDrops came from pods that are not known yet.
	GateDrops = "gate"
	// GuardDrops would have leaked, or were forged.
	GuardDrops = "guard"
)

// Where the chains of classes send what they cover.
const (
	strictChain  = "strict"
	lenientChain = "lenient"
)

// Priorities that need no tuning: before conntrack, before the CNI's filter and flow offload, and after all NAT.
const (
	rawPriority      = -300
	guardPriority    = -160
	afterNATPriority = 200
)

var families = []Family{IP, IP6}

// Node is what the fixed part of the table depends on. The agent saves it for the CNI plugin.
type Node struct {
	Inside []netipx.IPRange `json:"inside"`
	Pods   []netipx.IPRange `json:"pods"`
	Nodes  []netipx.IPRange `json:"nodes"`
	// Gated is empty while no Drop policy exists.
	Gated []netipx.IPRange `json:"gated"`
	// Bypass makes the host do NodeSNAT alone, because the bridge is away.
	Bypass bool `json:"-"`
}

// Base returns the fixed part of the table. Alone, it is the gate.
func Base(s settings.Settings, node Node) Ruleset {
	t := table{s, node.Bypass}
	base := Ruleset{
		Counters: []string{GateDrops, GuardDrops},
		Elements: slices.Concat(ranges(insideSet, node.Inside), ranges(podNetSet, node.Pods), ranges(nodesSet, node.Nodes), ranges(gatedSet, node.Gated)),
		Chains: []Chain{
			t.untrack(), t.tunnel(), t.untrackOurs(), t.steer(), t.untracked(), t.toPool(), t.gate(), t.inside(), t.strict(), t.lenient(), t.divert(),
			t.guard(), t.fromBridge(), t.toBridge(), t.toHanded(), t.keepSource(), t.leave(), t.undiverted(), t.output(), t.refuse(),
		},
	}
	for _, f := range families {
		for _, name := range []string{insideSet, podNetSet, nodesSet, gatedSet} {
			base.Sets = append(base.Sets, Set{Family: f, Name: name, Of: Ranges})
		}
		base.Sets = append(base.Sets, Pods(f),
			Set{Family: f, Name: poolSet, Of: Addresses}, Set{Family: f, Name: transitMap, Of: AddressToAddress},
			Set{Family: f, Name: hopsSet, Of: Passages}, Set{Family: f, Name: handedSet, Of: Addresses})
	}
	return base
}

func ranges(set string, list []netipx.IPRange) []Element {
	elements := make([]Element, len(list))
	for i, r := range list {
		elements[i] = Element{Set: set, Addr: r.From(), Other: r.To()}
	}
	return elements
}

type table struct {
	settings.Settings
	bypass bool
}

// chain makes a chain of lines, each of which is any number of rules.
func chain(name string, hook Hook, lines ...[]Rule) Chain {
	return Chain{Name: name, Hook: hook, Rules: slices.Concat(lines...)}
}

func rule(exprs ...Expr) []Rule { return []Rule{exprs} }

// both writes a rule once for the two families.
func both(write func(Family) Rule) []Rule { return []Rule{write(IP), write(IP6)} }

func when(condition bool, lines ...[]Rule) []Rule {
	if !condition {
		return nil
	}
	return slices.Concat(lines...)
}

var refuse = Goto("refuse")

func (t table) refuse() Chain { return chain("refuse", Hook{}, rule(Count(GuardDrops), Drop)) }

func (t table) toTunnelPort(f Family, then Expr) Rule {
	return Rule{Dport(unix.IPPROTO_UDP, t.TunnelPort, t.TunnelPort), f.Daddr().In(nodesSet), then}
}

func (t table) transit(f Family) netip.Prefix {
	if f == IP {
		return t.Transit4
	}
	return t.Transit6
}

// untrack keeps the host's conntrack off what the bridge tracks itself. An untracked packet meets
// no NAT, so no CNI masquerades a pool address, and a standby picks up any connection.
func (t table) untrack() Chain {
	return chain("untrack", Filter(Prerouting, rawPriority),
		both(func(f Family) Rule { return t.toTunnelPort(f, Goto("tunnel")) }),
		both(func(f Family) Rule { return Rule{f.Daddr().In(poolSet), Notrack, Accept} }),
		rule(InFrom(t.PortPrefix), Goto("untrack_ours")),
	)
}

// untrackOurs is that for what comes out of the bridge.
func (t table) untrackOurs() Chain {
	return chain("untrack_ours", Hook{},
		both(func(f Family) Rule { return Rule{f.Saddr().In(poolSet), Notrack, Accept} }),
		rule(InFrom(t.HopPorts()), Notrack),
	)
}

// tunnel refuses a pod that poses as another node, since a gateway trusts the tunnel's source.
func (t table) tunnel() Chain {
	return chain("tunnel", Hook{}, rule(Spoofed, refuse), rule(Notrack))
}

// output sends the host's own ICMP errors into the bridge: those for a pool address, and those about
// a reply to a covered pod, such as one too big for the pod's link. The latter go as the pod's own,
// so that they take its way and are translated. No other packet has a connection this early.
func (t table) output() Chain {
	return chain("output", Reroute(rawPriority),
		both(func(f Family) Rule { return append(t.toTunnelPort(f, Notrack), Accept) }),
		both(func(f Family) Rule { return Rule{f.Daddr().In(poolSet), Notrack, Mark(t.PacketMark)} }),
		when(!t.bypass, both(func(f Family) Rule {
			return Rule{f.Only(), CtMarked(t.ConntrackMark), Original, f.AsRecipient(), f.Saddr().In(insideSet), Mark(t.PacketMark)}
		})),
	)
}

// steer marks what is to be routed into the bridge. Replies to a pod's clients never are.
func (t table) steer() Chain {
	return chain("steer", Filter(Prerouting, t.MarkPriority),
		rule(Reply, Accept),
		rule(Untracked, Jump("untracked")),
		rule(InFrom(t.PortPrefix), Accept),
		both(func(f Family) Rule { return Rule{f.Saddr().Dispatch(podsMap)} }),
		both(func(f Family) Rule { return Rule{f.Saddr().In(gatedSet), Goto("gate")} }),
	)
}

// untracked returns with a packet that might be a pod's to the outside.
func (t table) untracked() Chain {
	return chain("untracked", Hook{},
		both(func(f Family) Rule { return t.toTunnelPort(f, Accept) }),
		both(func(f Family) Rule { return Rule{f.Daddr().In(poolSet), Goto("to_pool")} }),
	)
}

// toPool takes replies to a pool address. No pod has reason to send to one.
func (t table) toPool() Chain {
	return chain("to_pool", Hook{},
		both(func(f Family) Rule { return Rule{f.Saddr().In(podNetSet), refuse} }),
		rule(NeighborSolicitation, Drop), // The agent has answered it.
		rule(Mark(t.PacketMark)),
	)
}

// gate holds back a pod that no one has told us of yet.
func (t table) gate() Chain {
	return chain("gate", Hook{}, rule(Jump("inside")), rule(Count(GateDrops), Drop))
}

// inside accepts what no policy covers, and returns with the rest.
func (t table) inside() Chain {
	return chain("inside", Hook{},
		both(func(f Family) Rule { return Rule{f.Daddr().In(insideSet), Accept} }),
		rule(ToLocal, Accept),
		rule(ToBroadcast, Accept),
	)
}

// strict is for packets that must not leave with the node's address. What cannot be diverted is
// invalid, untracked or older than the policy, and is dropped.
//
// If the pod itself is not inside, the pod network is unknown and any destination might be a pod.
// No new connection is diverted then, and leave drops those that the CNI masquerades.
func (t table) strict() Chain {
	return chain(strictChain, Hook{},
		t.keepDiverted(),
		rule(Jump("inside")),
		rule(Jump("divert")),
		both(func(f Family) Rule { return Rule{f.Saddr().NotIn(insideSet), CtMark(t.StrayMark()), Accept} }),
		rule(refuse),
	)
}

// lenient is for packets that may leave with the node's address. A connection that is older than
// the policy keeps its way.
func (t table) lenient() Chain {
	return chain(lenientChain, Hook{},
		when(!t.bypass, t.keepDiverted()),
		rule(Jump("inside")),
		when(t.bypass, t.cover()),
		when(!t.bypass, rule(Jump("divert"))),
		rule(Stateless, refuse),
	)
}

// cover marks a connection at its first packet. Any later, it may be bound to the CNI's masquerade.
func (t table) cover() []Rule {
	return both(func(f Family) Rule { return Rule{FirstPacket, f.Saddr().In(insideSet), CtMark(t.ConntrackMark)} })
}

// divert sends a connection into the bridge if it was covered from its first packet on. While the
// switch is away it takes no new one: the kernel's cached flows may be those of an address's former pod.
func (t table) divert() Chain {
	return chain("divert", Hook{}, when(!t.bypass, t.cover()), t.keepDiverted())
}

// keepDiverted is all that a connection's later packets need, so they meet it first.
func (t table) keepDiverted() []Rule {
	return rule(CtMarked(t.ConntrackMark), Mark(t.PacketMark), Accept)
}

// guard checks the way that routing chose.
func (t table) guard() Chain {
	return chain("guard", Filter(Forward, guardPriority),
		rule(OutTo(t.PortPrefix), Goto("to_bridge")),
		rule(Marked(t.PacketMark), refuse), // The ip rules are gone.
		rule(InFrom(t.PortPrefix), Goto("from_bridge")),
		// The CNI would masquerade a pod's packet to another node's tunnel port.
		both(func(f Family) Rule { return t.toTunnelPort(f, refuse) }),
		both(func(f Family) Rule {
			return Rule{New, f.Daddr().In(handedSet), f.Saddr().NotIn(insideSet), Goto("to_handed")}
		}),
	)
}

// toBridge admits what steer marked, and replies to transit addresses. The mark has done its work:
// a flowtable would look up the way back with it, and send IPv6 replies into the bridge again.
func (t table) toBridge() Chain {
	return chain("to_bridge", Hook{},
		rule(SYN, ClampMSS),
		rule(Marked(t.PacketMark), Unmark(t.PacketMark), Accept),
		rule(Reply, Accept),
		rule(refuse),
	)
}

// fromBridge admits replies to pods, translated packets, and a pod's packets to the very hop that
// they are meant for. Above all it refuses a new connection toward a pod: after a conntrack flush,
// that would turn the pod's own packets into replies, which nothing steers.
func (t table) fromBridge() Chain {
	return chain("from_bridge", Hook{},
		rule(Reply, Accept),
		both(func(f Family) Rule { return Rule{f.Saddr().In(poolSet), Accept} }),
		both(func(f Family) Rule {
			return Rule{Original, f.Saddr().Between(t.transit(f).Addr(), netipx.PrefixLastIP(t.transit(f))), Accept}
		}),
		both(func(f Family) Rule { return Rule{f.Passage().In(hopsSet), Accept} }),
		rule(refuse),
	)
}

// toHanded closes the same hole for replies from external next hops, which do not pass the bridge.
func (t table) toHanded() Chain {
	return chain("to_handed", Hook{},
		rule(NotDNATed, NotSYN, refuse),
		rule(NotDNATed, Protocol(unix.IPPROTO_UDP), refuse),
	)
}

// keepSource binds the source of connections into and out of the bridge, before the CNI can.
func (t table) keepSource() Chain {
	return chain("keep_source", NAT(Postrouting, t.SNATPriority),
		both(func(f Family) Rule { return Rule{OutTo(t.PortPrefix), f.KeepSource()} }),
		both(func(f Family) Rule {
			return Rule{InFrom(t.PortPrefix), f.Saddr().Is(t.Transit(settings.NodeSNATTransit, t.transit(f).Addr())), Masquerade}
		}),
		both(func(f Family) Rule { return Rule{InFrom(t.PortPrefix), f.SNATBy(transitMap)} }),
		// A transit address that is not in the map yet would get the CNI's masquerade.
		rule(InFrom(t.PortPrefix), refuse),
		when(t.bypass, rule(CtMarked(t.ConntrackMark), Masquerade)),
	)
}

// leave is the last look at a packet, after all NAT.
func (t table) leave() Chain {
	return chain("leave", Filter(Postrouting, afterNATPriority),
		rule(CtMarked(t.ConntrackMark), Original, Goto("undiverted")),
		rule(CtMarked(t.StrayMark()), Original, SNATed, refuse),
	)
}

// undiverted drops a covered connection that is about to leave by another way than the bridge.
func (t table) undiverted() Chain {
	return chain("undiverted", Hook{},
		rule(OutTo(t.PortPrefix), Accept),
		when(t.bypass, rule(SNATed, Accept)),
		rule(refuse),
	)
}
