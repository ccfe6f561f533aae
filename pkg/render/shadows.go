package render

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"github.com/outflow-io/outflow/pkg/plan"
)

// warnOfShadows finds the policies that win no connection of any pod, on whatever node. The samples
// have no labels but those that their policy asks for, so they stand for pods that may come.
func (c *cluster) warnOfShadows(samples []sample) {
	namespaces, pods := slices.Clone(c.Namespaces), slices.Clone(c.Pods)
	for _, s := range samples {
		namespaces, pods = withNamespace(namespaces, s.namespace), append(pods, s.pod)
	}
	planner := c.planner(namespaces, pods)
	effective, rivals := map[plan.Name]bool{}, map[plan.Name]map[string]bool{}
	for class := range plan.All[*plan.Class](planner) {
		for _, member := range class.Members {
			if effective[member.Name] {
				continue
			}
			if rivals[member.Name] == nil {
				rivals[member.Name] = map[string]bool{}
			}
			outside := plan.Without(member.Reach.To, member.Reach.Except, planner.Node().Inside)
			effective[member.Name] = search{class, member, rivals[member.Name]}.winsAny(outside)
		}
	}
	for _, policy := range c.policies() {
		switch by, selects := rivals[policy.Name]; {
		case effective[policy.Name] || !selects:
		case len(by) == 0:
			c.warn("policy %s covers nothing: its destinations are all excepted, or inside the cluster", policy.Name)
		default:
			c.warn("policy %s is shadowed: whatever it covers goes to %s", policy.Name, few(slices.Sorted(maps.Keys(by))))
		}
	}
}

// search looks for a destination for which a class's verdict has a member. Wherever a rival wins, it
// skips to the end of what that rival covers.
type search struct {
	class  *plan.Class
	member plan.Member
	rivals map[string]bool
}

// allPorts has every port, and one protocol that stands for those with none.
var allPorts = []plan.Ports{{}, {Protocol: plan.TCP, Last: math.MaxUint16}, {Protocol: plan.UDP, Last: math.MaxUint16}, {Protocol: plan.SCTP, Last: math.MaxUint16}}

func portsOf(reach *plan.Reach) []plan.Ports {
	if len(reach.Ports) == 0 {
		return allPorts
	}
	return reach.Ports
}

func (s search) winsAny(addresses *netipx.IPSet) bool {
	for _, r := range addresses.Ranges() {
		for addr := r.From(); r.Contains(addr); {
			wins, lostUntil := s.winsAt(addr, r.To())
			if wins {
				return true
			}
			addr = lostUntil.Next()
		}
	}
	return false
}

func (s search) winsAt(addr, until netip.Addr) (wins bool, lostUntil netip.Addr) {
	for _, ports := range portsOf(s.member.Reach) {
		for port := int(ports.First); port <= int(ports.Last); port++ {
			verdict := s.class.Decide(plan.Destination{Addr: addr, Protocol: ports.Protocol, Port: uint16(port)})
			if verdict.Winner.ID == s.member.ID || verdict.Backstop != nil && verdict.Backstop.ID == s.member.ID {
				return true, until
			}
			s.rivals[verdict.Winner.Name.String()] = true
			theirs := verdict.Winner.Reach
			if end := theirs.Ranges[sort.Search(len(theirs.Ranges), func(i int) bool { return !theirs.Ranges[i].To().Less(addr) })].To(); end.Less(until) {
				until = end
			}
			covering := portsOf(theirs)
			port = int(covering[slices.IndexFunc(covering, func(p plan.Ports) bool { return p.Protocol == ports.Protocol && int(p.Last) >= port })].Last)
		}
	}
	return false, until
}
