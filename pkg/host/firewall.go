// Package host turns a plan into what the node needs around the flows: the nftables table, the
// bridge's ports, routes and links. These are pure functions; its subpackages have the effects.
package host

import (
	"github.com/outflow-io/outflow/pkg/host/firewall"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Firewall returns one part's share of the nftables table.
func Firewall(s settings.Settings, part plan.Part) (share nft.Ruleset) {
	switch part := part.(type) {
	case *plan.Node:
		return firewall.Base(s, FirewallNode(s, part))
	case *plan.Source:
		return firewall.Source(part.Addr, uint32(part.Class), part.Handed)
	case *plan.Class:
		policies := make([]firewall.Policy, len(part.Members))
		for i, member := range part.Members {
			policies[i] = firewallPolicy(member.ID, member.Rule)
		}
		return firewall.Class(uint32(part.ID), policies)
	case *plan.Policy:
		return firewall.Destinations(firewallPolicy(part.ID, part.Rule))
	case *plan.Address:
		for _, addr := range part.Addrs {
			if part.HostOwns(addr) {
				share.Add(firewall.HostAddress(s.Transit(part.Transit, addr), addr))
			} else if part.Served {
				share.Add(firewall.PoolAddress(addr))
			}
		}
	case *plan.Exit:
		if part.Hop {
			return firewall.Hop(ExitPort(s, part), part.Via[0])
		}
	}
	return share
}

// FirewallNode returns the ranges that the fixed part of the table is made from.
func FirewallNode(s settings.Settings, node *plan.Node) firewall.Node {
	inside := plan.Union(node.Inside, plan.SetOf(s.Transits()...))
	return firewall.Node{
		Inside: inside.Ranges(), Pods: node.Pods.Ranges(), Nodes: node.Nodes.Ranges(),
		Gated: node.Gated(s.GateExempt).Ranges(), Bypass: node.SwitchDown,
	}
}

func firewallPolicy(id plan.PolicyID, rule plan.Rule) firewall.Policy {
	policy := firewall.Policy{
		ID: uint32(id), To: rule.Reach.Ranges,
		Strict: rule.Failure.Drops(), Yields: rule.Failure == plan.TenantSNAT, Backstop: rule.Failure == plan.ClusterDrop,
	}
	for _, ports := range rule.Reach.Ports {
		policy.Ports = append(policy.Ports, firewall.Ports{Protocol: uint8(ports.Protocol), First: ports.First, Last: ports.Last})
	}
	return policy
}
