package host

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/bridge"
	"github.com/outflow-io/outflow/pkg/host/podlink"
	"github.com/outflow-io/outflow/pkg/host/routing"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// idleInterval is the pace of a BFD session that no address depends on.
const idleInterval = time.Second

// crowdedInterval is the quickest pace that a gateway offers its sources. It keeps a gateway of
// many nodes to about 5,000 packets a second each way: one that falls behind is taken for dead.
// It moves in steps, so that a node that joins seldom changes the others' sessions.
func crowdedInterval(peers int) time.Duration {
	const step, peersPerStep = 100 * time.Millisecond, 500
	if peers <= peersPerStep {
		return 0
	}
	return min(time.Duration(1+(peers-1)/peersPerStep)*step, idleInterval)
}

// TunnelMTU returns the largest packet that fits a Geneve tunnel over the uplink.
func TunnelMTU(uplinkMTU int, endpoint netip.Addr) int {
	const udpGeneveEthernet = 8 + 8 + 14
	if endpoint.Is4() {
		return uplinkMTU - 20 - udpGeneveEthernet
	}
	return uplinkMTU - 40 - udpGeneveEthernet
}

// Switch is what the bridge depends on besides the plan.
type Switch struct {
	Datapath string
	MTU      int
	// Hidden makes a gateway's peers treat it as dead.
	Hidden bool
}

// SessionName is the name of the port that runs BFD with a peer.
func SessionName(peer *plan.Peer) string { return "bfd-" + peer.Name }

// ExitPort is the name of an exit's port.
func ExitPort(s settings.Settings, exit *plan.Exit) string {
	if exit.Hop {
		return s.HopPort(uint32(exit.ID))
	}
	return s.ExitPort(uint32(exit.ID))
}

// LinkName is the name of the host's end of a link to a gateway pod.
func LinkName(link *plan.Link) string { return fmt.Sprintf("gwpod-%x", uint32(link.ID)) }

// Bridge returns the bridge with its tables and ports.
func Bridge(s settings.Settings, p *plan.Planner, sw Switch) bridge.Bridge {
	b := bridge.Bridge{Datapath: sw.Datapath}
	for _, id := range slices.Sorted(maps.Keys(flows.TableNames)) {
		table := bridge.Table{ID: uint8(id), Name: flows.TableNames[id]}
		// Without a trie, one host route in a table makes a datapath flow for each destination.
		if id == flows.FromHost || id == flows.Destination {
			table.Prefixes = []string{"nw_dst", "ipv6_dst"}
		}
		b.Tables = append(b.Tables, table)
	}
	add := func(name string, number of.Port, kind bridge.Kind) {
		b.Ports = append(b.Ports, bridge.Port{Name: name, Number: uint16(number), Kind: kind})
	}
	internal := bridge.Internal{MAC: settings.HostMAC[:], MTU: sw.MTU}
	add(s.HostPort(), flows.HostPort, internal)
	add(s.PortPrefix+"-geneve", flows.TunnelPort, bridge.Geneve{LocalIP: p.Node().Endpoint, UDPPort: s.TunnelPort})
	for exit := range plan.All[*plan.Exit](p) {
		add(ExitPort(s, exit), flows.ExitPort(exit.ID), internal)
	}
	for link := range plan.All[*plan.Link](p) {
		add(LinkName(link), flows.LinkPort(link), bridge.System{})
	}
	peers := slices.Collect(plan.All[*plan.Peer](p))
	for _, peer := range peers {
		bfd := bridge.BFD{Interval: idleInterval, PathDown: sw.Hidden && p.Node().Gateway}
		if peer.Needed {
			bfd.Interval = s.BFDInterval
		}
		if !peer.Gateway {
			bfd.Interval = max(bfd.Interval, crowdedInterval(len(peers)))
		}
		session, wire := SessionName(peer), "wire-"+peer.Name
		add(session, flows.SessionPort(peer.ID), bridge.Patch{Peer: wire, BFD: bfd})
		add(wire, flows.WirePort(peer.ID), bridge.Patch{Peer: session})
	}
	slices.SortFunc(b.Ports, func(a, b bridge.Port) int { return cmp.Compare(a.Number, b.Number) })
	return b
}

// BaseRouting returns the routing of a node with no plan, which names all that Outflow may own.
func BaseRouting(s settings.Settings) routing.Config {
	return routing.Config{
		Port: s.HostPort(), Mark: s.PacketMark, Priority: s.FirstRule, Table: s.FirstTable,
		Transit4: s.Transit4, Transit6: s.Transit6,
	}
}

// Routing returns the host's rules and routes. Routers for which dead is true are left out while
// their route has others.
func Routing(s settings.Settings, p *plan.Planner, dead func(*plan.Exit, netip.Addr) bool) routing.Config {
	node, c := p.Node(), BaseRouting(s)
	c.Endpoint = node.Endpoint
	c.IPv4, c.IPv6 = slices.Contains(node.Families, plan.IPv4), slices.Contains(node.Families, plan.IPv6)
	for exit := range plan.All[*plan.Exit](p) {
		via, _ := Routers(exit, dead)
		c.Exits = append(c.Exits, routing.Exit{
			Number: int(exit.ID), Port: ExitPort(s, exit), Interface: exit.Interface, VLAN: exit.VLAN, Via: via,
		})
	}
	slices.SortFunc(c.Exits, func(a, b routing.Exit) int { return cmp.Compare(a.Number, b.Number) })
	for i, exit := range c.Exits {
		for address := range plan.All[*plan.Address](p) {
			if int(address.Exit) == exit.Number && address.Transit == 0 {
				c.Exits[i].Addresses = append(c.Exits[i].Addresses, address.Addrs...)
			}
		}
		slices.SortFunc(c.Exits[i].Addresses, netip.Addr.Compare)
	}
	return c
}

// Routers returns the routers of an exit that are to be used. Lost are those of a family in which
// all are dead; they stay in use, as without any the family would be sent on the link.
func Routers(exit *plan.Exit, dead func(*plan.Exit, netip.Addr) bool) (use, lost []netip.Addr) {
	for _, family := range plan.Families {
		all := slices.DeleteFunc(slices.Clone(exit.Via), func(via netip.Addr) bool { return plan.FamilyOf(via) != family })
		alive := slices.DeleteFunc(slices.Clone(all), func(via netip.Addr) bool { return dead(exit, via) })
		if len(alive) == 0 {
			alive, lost = all, append(lost, all...)
		}
		use = append(use, alive...)
	}
	return use, lost
}

// BaseLinks returns the links of a node with no plan.
func BaseLinks(s settings.Settings) podlink.Config {
	return podlink.Config{MAC: settings.HostMAC[:], Priority: s.FirstRule, Table: s.FirstTable}
}

// Links returns the links to the node's gateway pods.
func Links(s settings.Settings, p *plan.Planner, sw Switch) podlink.Config {
	c := BaseLinks(s)
	c.MTU, c.Userspace, c.PodNetworks = sw.MTU, sw.Datapath == "netdev", p.Node().Pods.Prefixes()
	for _, transit := range s.Transits() {
		if slices.Contains(p.Node().Families, plan.FamilyOf(transit.Addr())) {
			c.Addresses = append(c.Addresses, transit.Addr().Next())
		}
	}
	for link := range plan.All[*plan.Link](p) {
		c.Links = append(c.Links, podlink.Link{Name: LinkName(link), Netns: link.Netns})
	}
	slices.SortFunc(c.Links, func(a, b podlink.Link) int { return cmp.Compare(a.Name, b.Name) })
	return c
}
