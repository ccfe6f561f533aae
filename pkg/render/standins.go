package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Stand-ins take their addresses from ranges that are kept for benchmarks, which no manifest should name.
var (
	podRanges  = []netip.Prefix{netip.MustParsePrefix("198.18.0.0/16"), netip.MustParsePrefix("2001:2::/64")}
	nodeRanges = []netip.Prefix{netip.MustParsePrefix("198.19.128.0/17"), netip.MustParsePrefix("2001:2:0:1::/64")}
)

// dispenser hands out addresses, one of each of its ranges at a time.
type dispenser struct {
	last  []netip.Addr
	taken map[netip.Addr]bool
}

// inUse leaves out the IPv6 range unless a pool or a node has IPv6.
func (c *cluster) inUse(ranges []netip.Prefix) []netip.Prefix {
	pools := slices.ContainsFunc(c.Gateways, func(g v1beta1.EgressGateway) bool {
		return len(g.Spec.IPPools.IPv6) > 0 || slices.ContainsFunc(g.Spec.AdditionalPools, func(p v1beta1.AdditionalPool) bool { return len(p.IPv6) > 0 })
	})
	if pools || slices.ContainsFunc(c.Nodes, func(n corev1.Node) bool { return slices.ContainsFunc(decide.NewNode(&n).Addresses, netip.Addr.Is6) }) {
		return ranges
	}
	return ranges[:1]
}

func (c *cluster) dispenser(ranges []netip.Prefix) *dispenser {
	d := &dispenser{taken: map[netip.Addr]bool{}}
	for _, prefix := range c.inUse(ranges) {
		d.last = append(d.last, prefix.Addr())
	}
	for _, pod := range c.Pods {
		for _, addr := range addrsOf(&pod) {
			d.taken[addr] = true
		}
	}
	return d
}

func addrsOf(pod *corev1.Pod) []netip.Addr { return plan.ObjectOf(pod).(*plan.PodObject).Addrs }

func (d *dispenser) next() (texts []string) {
	for i := range d.last {
		for d.last[i] = d.last[i].Next(); d.taken[d.last[i]]; {
			d.last[i] = d.last[i].Next()
		}
		texts = append(texts, d.last[i].String())
	}
	return texts
}

// satisfying returns labels that a selector selects. Variant picks among the values that it allows.
func satisfying(selector *metav1.LabelSelector, variant int) labels.Set {
	set := labels.Set{}
	if selector == nil {
		return set
	}
	for _, requirement := range selector.MatchExpressions {
		if requirement.Operator == metav1.LabelSelectorOpIn {
			set[requirement.Key] = requirement.Values[variant%len(requirement.Values)]
		} else if requirement.Operator == metav1.LabelSelectorOpExists && !set.Has(requirement.Key) {
			set[requirement.Key] = "stand-in"
		}
	}
	return labels.Merge(set, selector.MatchLabels)
}

func variants(selectors ...*metav1.LabelSelector) int {
	n := 1
	for _, selector := range selectors {
		for _, requirement := range cmp.Or(selector, &metav1.LabelSelector{}).MatchExpressions {
			n = max(n, len(requirement.Values))
		}
	}
	return n
}

// standInNodes makes nodes if the manifests have none, and gives an address to any that lacks one.
func (c *cluster) standInNodes() error {
	if len(c.Nodes) == 0 {
		nodes := c.impliedNodes()
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			c.Nodes = append(c.Nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: nodes[name]}})
		}
		c.note("the manifests have no Nodes, so these stand in: %s", few(c.nodeNames()))
	}
	if !slices.Contains(c.nodeNames(), c.Node) {
		return fmt.Errorf("the manifests have no Node %q, only %s", c.Node, few(c.nodeNames()))
	}
	known := map[string][]string{}
	for _, t := range c.Tunnels {
		known[t.Name] = slices.DeleteFunc([]string{t.Spec.Endpoint, t.Spec.NodeIP.IPv4, t.Spec.NodeIP.IPv6}, func(text string) bool { return text == "" })
	}
	addresses := c.dispenser(nodeRanges)
	for i, node := range c.Nodes {
		if len(node.Status.Addresses) > 0 {
			continue
		}
		if len(known[node.Name]) == 0 {
			known[node.Name] = addresses.next()
		}
		for _, text := range known[node.Name] {
			c.Nodes[i].Status.Addresses = append(c.Nodes[i].Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: text})
		}
	}
	return nil
}

// impliedNodes returns the labels of the nodes that the manifests name. A gateway gets those of its
// status, or else two of its own for each pool that chooses its nodes.
func (c *cluster) impliedNodes() map[string]labels.Set {
	nodes := map[string]labels.Set{c.Node: nil}
	for _, tunnel := range c.Tunnels {
		nodes[tunnel.Name] = nil
	}
	for _, pod := range c.Pods {
		nodes[cmp.Or(pod.Spec.NodeName, c.Node)] = nil
	}
	for _, g := range c.Gateways {
		if g.Spec.NextHops != nil {
			continue
		}
		var pools []*metav1.LabelSelector
		for _, pool := range g.Spec.AdditionalPools {
			if pool.NodeSelector != nil {
				pools = append(pools, pool.NodeSelector)
			}
		}
		if len(pools) == 0 {
			pools = append(pools, nil)
		}
		var names []string
		for _, node := range g.Status.NodeList {
			names = append(names, node.Name)
		}
		for i := 0; len(g.Status.NodeList) == 0 && i < 2*len(pools); i++ {
			names = append(names, fmt.Sprintf("%s-%d", g.Name, i+1))
		}
		for i, name := range names {
			nodes[name] = labels.Merge(labels.Merge(nodes[name], satisfying(g.Spec.NodeSelector.Selector, i)), satisfying(pools[i%len(pools)], i))
		}
	}
	return nodes
}

func (c *cluster) nodeNames() (names []string) {
	for _, node := range c.Nodes {
		names = append(names, node.Name)
	}
	return names
}

func few(names []string) string {
	if len(names) > 8 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:6], ", "), len(names)-6)
	}
	return strings.Join(names, ", ")
}

// sample is a pod that was made to be selected by a policy, in a namespace that may have been too.
type sample struct {
	policy    plan.Name
	pod       corev1.Pod
	namespace *corev1.Namespace
}

// standInPods puts the pods that have no node on the rendered one. Unless the manifests are of a
// running cluster, it adds one for each workload, gateway of pods and policy that has none. It
// returns samples of every policy.
func (c *cluster) standInPods() []sample {
	running := slices.ContainsFunc(c.Pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && len(addrsOf(&pod)) > 0 })
	if !running {
		c.Pods = slices.Concat(c.Pods, c.workloads)
		c.standInHops()
	}
	addresses := c.dispenser(podRanges)
	var placed []string
	for i := range c.Pods {
		if pod := &c.Pods[i]; c.place(pod, addresses) {
			placed = append(placed, pod.Namespace+"/"+pod.Name)
		}
	}
	if len(placed) > 0 {
		c.note("pods with no address get one of %s, and with no node are put on %s: %s", podRanges[0], c.Node, few(placed))
	}
	c.Namespaces = c.WithImpliedNamespaces()
	samples := c.samples(addresses)
	if !running {
		c.adopt(samples)
	}
	return samples
}

// place reports whether the pod lacked an address.
func (c *cluster) place(pod *corev1.Pod, addresses *dispenser) bool {
	pod.Spec.NodeName, pod.UID = cmp.Or(pod.Spec.NodeName, c.Node), cmp.Or(pod.UID, types.UID(pod.Namespace+"/"+pod.Name))
	if len(pod.Status.PodIPs) == 0 && pod.Status.PodIP != "" {
		pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
	}
	if len(pod.Status.PodIPs) > 0 || pod.Spec.HostNetwork {
		return false
	}
	for _, text := range addresses.next() {
		pod.Status.PodIPs = append(pod.Status.PodIPs, corev1.PodIP{IP: text})
	}
	return true
}

func (c *cluster) standInHops() {
	for _, g := range c.Gateways {
		if g.Spec.NextHops == nil || g.Spec.NextHops.Pods == nil {
			continue
		}
		hops := g.Spec.NextHops.Pods
		selector, err := metav1.LabelSelectorAsSelector(&hops.Selector)
		if err == nil && !slices.ContainsFunc(c.Pods, func(pod corev1.Pod) bool {
			return pod.Namespace == hops.Namespace && selector.Matches(labels.Set(pod.Labels))
		}) {
			c.Pods = append(c.Pods, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: hops.Namespace, Name: "gateway-" + g.Name, Labels: satisfying(&hops.Selector, 0)}})
		}
	}
}

func (c *cluster) samples(addresses *dispenser) (samples []sample) {
	for _, p := range c.policies() {
		for variant := range variants(p.PodSelector, p.NamespaceSelector) {
			name := "for-" + p.Name.Name
			if variant > 0 {
				name += fmt.Sprintf(".%d", variant+1)
			}
			s := sample{policy: p.Name, pod: corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name, Labels: satisfying(p.PodSelector, variant)}}}
			if p.Namespace == "" {
				set := labels.Merge(labels.Set{corev1.LabelMetadataName: name}, satisfying(p.NamespaceSelector, variant))
				s.pod.Namespace, s.pod.Name = set[corev1.LabelMetadataName], "for-cluster-"+strings.TrimPrefix(name, "for-")
				s.namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.pod.Namespace, Labels: set}}
			}
			if addr := addresses.within(p.PodSubnet); addr.IsValid() {
				s.pod.Status.PodIP = addr.String()
			}
			c.place(&s.pod, addresses)
			samples = append(samples, s)
		}
	}
	return samples
}

// within returns the highest free address of some subnets, if there is one.
func (d *dispenser) within(subnets []string) netip.Addr {
	set, err := ipset.ParsePrefixes(subnets)
	if err != nil {
		return netip.Addr{}
	}
	for _, r := range set.Ranges() {
		for addr := r.To(); r.Contains(addr); addr = addr.Prev() {
			if !d.taken[addr] && addr.IsGlobalUnicast() {
				d.taken[addr] = true
				return addr
			} else if !d.taken[addr] {
				break
			}
		}
	}
	return netip.Addr{}
}

// adopt adds a sample of each policy that selects none of the pods.
func (c *cluster) adopt(samples []sample) {
	selecting := map[plan.Name]bool{}
	for policy := range plan.All[*plan.Policy](c.planner(c.Namespaces, c.Pods)) {
		selecting[policy.Name] = true
	}
	var names []string
	for _, s := range samples {
		if !selecting[s.policy] {
			selecting[s.policy], names = true, append(names, s.policy.String())
			c.Pods, c.Namespaces = append(c.Pods, s.pod), withNamespace(c.Namespaces, s.namespace)
		}
	}
	if len(names) > 0 {
		c.note("these policies select no pod of the manifests, so each gets one on %s that it selects: %s", c.Node, few(names))
	}
}

func withNamespace(all []corev1.Namespace, one *corev1.Namespace) []corev1.Namespace {
	if one == nil || slices.ContainsFunc(all, func(n corev1.Namespace) bool { return n.Name == one.Name }) {
		return all
	}
	return append(all, *one)
}

// standInRanges takes over the ranges of an EgressClusterInfo's status, and widens the pod network
// until it has every pod.
func (c *cluster) standInRanges() {
	c.Controller.PodCIDRs = slices.Concat(c.Controller.PodCIDRs, decide.ParsePrefixes(c.Info.Status.PodCIDR))
	c.Controller.ServiceCIDRs = slices.Concat(c.Controller.ServiceCIDRs, decide.ParsePrefixes(c.Info.Status.ClusterIP))
	known := slices.Concat(c.Controller.PodCIDRs, decide.ParsePrefixes(c.Info.Spec.ExtraCIDR))
	for _, node := range c.Nodes {
		for _, r := range decide.NewNode(&node).Ranges {
			known = append(known, r.Prefixes...)
		}
	}
	var added []netip.Prefix
	if len(known) == 0 && len(c.Pods) == 0 {
		added = c.inUse(podRanges)
	}
	network := plan.SetOf(known...)
	for _, pod := range c.Pods {
		for _, addr := range addrsOf(&pod) {
			if !network.Contains(addr) && !slices.ContainsFunc(added, func(p netip.Prefix) bool { return p.Contains(addr) }) {
				added = append(added, netip.PrefixFrom(addr, map[bool]int{true: 16, false: 64}[addr.Is4()]).Masked())
			}
		}
	}
	if len(added) > 0 {
		c.Controller.PodCIDRs = append(c.Controller.PodCIDRs, added...)
		c.note("taken to be of the pod network, which --pod-cidr can state: %s", strings.Trim(fmt.Sprint(plan.SetOf(added...).Prefixes()), "[]"))
	}
}
