package plan

import (
	"maps"
	"net/netip"

	"go4.org/netipx"

	"github.com/outflow-io/outflow/pkg/ipset"
)

// neverCovered is inside every cluster.
var neverCovered = SetOf(
	netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10"),
	netip.MustParsePrefix("224.0.0.0/4"), netip.MustParsePrefix("ff00::/8"),
	netip.MustParsePrefix("255.255.255.255/32"),
)

func (p *Planner) replaceRanges(now *ClusterInfoObject) {
	p.ranges, p.dirty.node = now, true
	for name := range p.podsIn {
		p.touchNamespace(name)
	}
}

func (p *Planner) replaceTunnel(name string, now *TunnelObject) {
	old := p.tunnels[name]
	if delete(p.tunnels, name); now != nil {
		p.tunnels[name] = now
	}
	if delete(p.absent, name); now != nil && now.Gateway && now.Spec.AwaySince != nil && name != p.self {
		p.absent.add(name)
	}
	p.dirty.peers = true
	if name == p.self {
		p.dirty.node, p.dirty.exits = true, true
	}
	if name == p.self || old != nil && old.Gateway || now != nil && now.Gateway {
		for r := range maps.Values(p.records) {
			p.touchRecord(r)
		}
	}
}

func (p *Planner) node() *Node {
	n := &Node{Name: p.self, Gate: p.anyDrop(), Serving: p.local.Serving, SwitchDown: p.local.SwitchDown}
	if self := p.tunnels[p.self]; self != nil {
		n.ID, n.Endpoint, n.Gateway = NodeID(self.Spec.ID), endpointOf(self), self.Gateway
	}
	var ranges ClusterInfoObject
	if p.ranges != nil {
		ranges = *p.ranges
	}
	n.Pods, n.Nodes = parseRanges(ranges.Pods), parseRanges(ranges.Nodes)
	cluster := Union(n.Pods, n.Nodes, parseRanges(ranges.Others))
	n.Inside = Union(cluster, neverCovered)
	for _, family := range Families {
		if cluster.OverlapsPrefix(family.All()) || family.All().Contains(n.Endpoint) {
			n.Families = append(n.Families, family)
		}
	}
	return n
}

// Gated returns the addresses that may send only while a known pod owns them.
func (n *Node) Gated(exempt []netip.Prefix) *netipx.IPSet {
	if !n.Gate {
		return nowhere
	}
	return Without(n.Pods, n.Nodes, SetOf(exempt...))
}

// parseRanges reads CIDRs that the controller wrote. A list that it cannot read counts as unknown.
func parseRanges(list []string) *netipx.IPSet {
	if ranges, err := ipset.ParsePrefixes(list); err == nil {
		return ranges
	}
	return nowhere
}

func endpointOf(tunnel *TunnelObject) netip.Addr {
	addr, _ := netip.ParseAddr(tunnel.Spec.Endpoint) // A node with no address yet has no endpoint.
	return addr
}

// nodeIP returns the addresses of this node or a gateway. Not every node knows those of the others.
func (p *Planner) nodeIP(name string) []netip.Addr {
	tunnel := p.tunnels[name]
	if tunnel == nil || !tunnel.Gateway && name != p.self {
		return nil
	}
	return parseAddrs(tunnel.Spec.NodeIP.IPv4, tunnel.Spec.NodeIP.IPv6)
}

// canPeer reports whether a tunnel can run between this node and another.
func (p *Planner) canPeer(other *TunnelObject) bool {
	here, there := p.Node().Endpoint, endpointOf(other)
	return other.Name != p.self && other.Spec.ID != 0 && here.IsValid() && there.IsValid() && here.Is4() == there.Is4()
}

// nodeID returns the id of a gateway that this node can send to.
func (p *Planner) nodeID(name string) (NodeID, bool) {
	if name == p.self {
		return Self, true
	}
	if other := p.tunnels[name]; other != nil && other.Gateway && p.canPeer(other) {
		return NodeID(other.Spec.ID), true
	}
	return 0, false
}

// updatePeers pairs a gateway with every node, and any other node with every gateway. BFD runs at
// the pace of the slower end, so a gateway always offers the quick one and its peer decides.
func (p *Planner) updatePeers() {
	self := p.Node()
	var peers []Part
	ids, endpoints := set[NodeID]{}, set[netip.Addr]{self.Endpoint: {}}
	for _, name := range sorted(p.tunnels) {
		other := p.tunnels[name]
		id, endpoint := NodeID(other.Spec.ID), endpointOf(other)
		// A node that was replaced can stay in the API beside its successor, with the same address.
		if (self.Gateway || other.Gateway) && p.canPeer(other) && !ids.has(id) && !endpoints.has(endpoint) {
			ids.add(id)
			endpoints.add(endpoint)
			peers = append(peers, &Peer{name, id, endpoint, other.Gateway, self.Gateway || p.users.ofPeer[id] > 0})
		}
	}
	p.putAll(PeerPart, peers)
}
