package plan_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/test/plantest"
)

var (
	web     = plan.Name{Namespace: "shop", Name: "web"}
	webAddr = netip.MustParseAddr("198.18.1.10")
	https   = plan.Destination{Addr: netip.MustParseAddr("203.0.113.10"), Protocol: plan.TCP, Port: 443}
)

func webPod() *plan.PodObject {
	return &plan.PodObject{Name: web, UID: "web", Labels: map[string]string{"app": "web"}, Addrs: []netip.Addr{webAddr}}
}

func shop(more ...plan.Object) *plan.Planner {
	return plantest.Plan("node1", append([]plan.Object{
		&plan.ClusterInfoObject{Pods: []string{"198.18.0.0/16"}, Nodes: []string{"192.0.2.1", "192.0.2.2"}, Others: []string{"198.19.0.0/24"}},
		&plan.TunnelObject{Name: "node1", Gateway: true, Spec: v1beta1.TunnelSpec{ID: 1, Endpoint: "192.0.2.1"}},
		&plan.TunnelObject{Name: "node2", Gateway: true, Spec: v1beta1.TunnelSpec{ID: 2, Endpoint: "192.0.2.2"}},
		&plan.NamespaceObject{Name: "shop", Labels: map[string]string{"team": "sales"}}, &plan.NamespaceObject{Name: "blog"}, webPod(),
	}, more...)...)
}

func policy(namespace, name string, created int64, spec string) *plan.PolicyObject {
	p := &plan.PolicyObject{Name: plan.Name{Namespace: namespace, Name: name}, Created: created}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		panic(err)
	}
	return p
}

func address(name string, id uint32, allocated int64, ipv4 string, nodes ...string) *plan.AddressObject {
	return &plan.AddressObject{Name: name, Spec: v1beta1.AddressSpec{
		Gateway: "eg1", Type: v1beta1.PoolAddress, TunnelID: id, AddressPair: v1beta1.AddressPair{IPv4: ipv4}, Nodes: nodes,
		AllocatedAt: metav1.NewMicroTime(time.Unix(allocated, 0)), Owners: []v1beta1.Owner{{Namespace: "shop", Name: "a"}},
	}}
}

func nameOf(member *plan.Member) string {
	if member == nil {
		return ""
	}
	return member.Name.String()
}

func TestWhichPolicyWins(t *testing.T) {
	for name, test := range map[string]struct {
		policies         []plan.Object
		winner, backstop string
	}{
		"lowest number":              {[]plan.Object{policy("shop", "a", 0, "priority: 2"), policy("shop", "b", 1, "priority: 1")}, "shop/b", ""},
		"namespaced by default":      {[]plan.Object{policy("", "a", 0, ""), policy("shop", "b", 1, "")}, "shop/b", ""},
		"cluster on a tie":           {[]plan.Object{policy("shop", "a", 0, ""), policy("", "b", 1, "priority: 1000")}, "b", ""},
		"priority 0":                 {[]plan.Object{policy("shop", "a", 0, "priority: 1"), policy("", "b", 1, "priority: 0")}, "b", ""},
		"older on a tie":             {[]plan.Object{policy("shop", "a", 2, ""), policy("shop", "b", 1, "")}, "shop/b", ""},
		"by name at last":            {[]plan.Object{policy("shop", "b", 1, ""), policy("shop", "a", 1, "")}, "shop/a", ""},
		"other destination":          {[]plan.Object{policy("shop", "a", 0, "destSubnet: [203.0.113.11]"), policy("shop", "b", 1, "")}, "shop/b", ""},
		"host bits set":              {[]plan.Object{policy("shop", "a", 0, "destSubnet: [203.0.113.77/24]")}, "shop/a", ""},
		"excepted":                   {[]plan.Object{policy("shop", "a", 0, "exceptSubnet: [203.0.113.0/24]")}, "", ""},
		"other port":                 {[]plan.Object{policy("shop", "a", 0, "destPorts: [{port: 80}, {protocol: UDP, port: 443}]")}, "", ""},
		"port range":                 {[]plan.Object{policy("shop", "a", 0, "destPorts: [{port: 400, endPort: 443}]")}, "shop/a", ""},
		"other labels":               {[]plan.Object{policy("shop", "a", 0, "appliedTo: {podSelector: {matchLabels: {app: db}}}")}, "", ""},
		"pod subnet":                 {[]plan.Object{policy("shop", "a", 0, "appliedTo: {podSubnet: [198.18.1.8/30]}")}, "shop/a", ""},
		"another tenant's subnet":    {[]plan.Object{policy("blog", "a", 0, "appliedTo: {podSubnet: [198.18.0.0/16]}")}, "", ""},
		"namespace selector":         {[]plan.Object{policy("", "a", 0, "appliedTo: {namespaceSelector: {matchLabels: {team: sales}}}")}, "a", ""},
		"other namespace labels":     {[]plan.Object{policy("", "a", 0, "appliedTo: {namespaceSelector: {matchLabels: {team: news}}}")}, "", ""},
		"cluster Drop is a backstop": {[]plan.Object{policy("shop", "a", 0, "failurePolicy: NodeSNAT"), policy("", "b", 0, "")}, "shop/a", "b"},
		"only where it covers":       {[]plan.Object{policy("shop", "a", 0, "failurePolicy: NodeSNAT"), policy("", "b", 0, "destPorts: [{port: 80}]")}, "shop/a", ""},
		"a tenant's Drop is none":    {[]plan.Object{policy("shop", "a", 0, "failurePolicy: NodeSNAT"), policy("shop", "b", 1, "")}, "shop/a", ""},
	} {
		if got := shop(test.policies...).Decide(webAddr, https); nameOf(got.Winner) != test.winner || nameOf(got.Backstop) != test.backstop {
			t.Errorf("%s: winner %q, backstop %q; want %q, %q", name, nameOf(got.Winner), nameOf(got.Backstop), test.winner, test.backstop)
		}
	}
}

func TestTheClusterItselfIsNeverCovered(t *testing.T) {
	planner := shop(policy("shop", "a", 0, "destSubnet: [0.0.0.0/0]"))
	for _, to := range []string{"198.18.2.10", "198.19.0.1", "192.0.2.2", "169.254.20.10", "224.0.0.251", "255.255.255.255"} {
		if planner.Decide(webAddr, plan.Destination{Addr: netip.MustParseAddr(to)}).Winner != nil {
			t.Errorf("%s is covered", to)
		}
	}
}

func TestWhichPodsHaveAddresses(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		want   int
	}{
		"running":      {func(*corev1.Pod) {}, 1},
		"terminating":  {func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }, 1},
		"host network": {func(pod *corev1.Pod) { pod.Spec.HostNetwork = true }, 0},
		"succeeded":    {func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }, 0},
		"failed":       {func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, 0},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "198.18.1.10"}}}}
		test.change(pod)
		if got := len(plan.ObjectOf(pod).(*plan.PodObject).Addrs); got != test.want {
			t.Errorf("%s: %d addresses, want %d", name, got, test.want)
		}
	}
}

func TestASandboxCountsBeforeAStaleStatus(t *testing.T) {
	newcomer := plan.Name{Namespace: "blog", Name: "new"}
	sandbox := &plan.SandboxObject{ID: "1", Pod: newcomer, UID: "new", Addrs: []netip.Addr{webAddr}}
	planner := shop(policy("shop", "a", 0, ""), sandbox)
	if source := planner.Source(webAddr); source == nil || source.Pod != newcomer || source.Class != 0 || planner.Knows(webAddr) {
		t.Errorf("an unseen pod that no Drop policy can select is %+v, want a bystander", source)
	}
	planner.Set(policy("blog", "b", 0, ""))
	planner.Update(time.Time{})
	if source := planner.Source(webAddr); source != nil {
		t.Errorf("an unseen pod that a Drop policy can select is %+v, want it left to the gate", source)
	}
	planner.Set(&plan.PodObject{Name: newcomer, UID: "new"})
	planner.Update(time.Time{})
	if got := nameOf(planner.Decide(webAddr, https).Winner); got != "blog/b" {
		t.Errorf("once seen, it has policy %q", got)
	}
}

func TestAPodDeletedByForceIsCoveredUntilItStops(t *testing.T) {
	sandbox := &plan.SandboxObject{ID: "1", Pod: web, UID: "web", Addrs: []netip.Addr{webAddr}}
	planner := shop(policy("shop", "a", 0, ""), address("x", 7, 1, "192.0.2.130", "node2"), sandbox)
	planner.Delete(webPod().Ref())
	if planner.Update(time.Time{}); planner.Decide(webAddr, https).Winner == nil {
		t.Error("it lost its policy while it ran")
	}
	planner.Delete(sandbox.Ref())
	released := planner.Update(time.Time{}).Released
	if planner.Source(webAddr) != nil || fmt.Sprint(released) != "[{198.18.1.10 7 [2]}]" {
		t.Errorf("after it stopped: source %v, released %v", planner.Source(webAddr), released)
	}
}

func boundTo(planner *plan.Planner) (ids []plan.TunnelID) {
	for policy := range plan.All[*plan.Policy](planner) {
		for _, binding := range policy.Bindings {
			ids = append(ids, binding.Address)
		}
	}
	return ids
}

func TestWhichRecordBinds(t *testing.T) {
	rival := address("rival", 8, 1, "192.0.2.130")
	rival.Spec.Owners = nil
	for name, test := range map[string]struct {
		objects []plan.Object
		want    []plan.TunnelID
	}{
		"its own":                       {[]plan.Object{policy("shop", "a", 0, ""), address("x", 7, 2, "192.0.2.130")}, []plan.TunnelID{7}},
		"the earlier of two":            {[]plan.Object{policy("shop", "a", 0, ""), address("x", 7, 2, "192.0.2.130"), address("y", 8, 1, "192.0.2.131")}, []plan.TunnelID{8}},
		"not an address given earlier":  {[]plan.Object{policy("shop", "a", 0, ""), address("x", 7, 2, "192.0.2.130"), rival}, nil},
		"not a namesake's address":      {[]plan.Object{policy("shop", "a", 0, "egressIP: {ipv4: 192.0.2.131}"), address("x", 7, 2, "192.0.2.130")}, nil},
		"not a namesake's gateway":      {[]plan.Object{policy("shop", "a", 0, "egressGatewayName: eg2"), address("x", 7, 2, "192.0.2.130")}, nil},
		"not a pool's for a node's own": {[]plan.Object{policy("shop", "a", 0, "egressIP: {useNodeIP: true}"), address("x", 7, 2, "192.0.2.130")}, nil},
	} {
		if got := boundTo(shop(test.objects...)); !slices.Equal(got, test.want) {
			t.Errorf("%s: bound to %v, want %v", name, got, test.want)
		}
	}
}

func TestANodeThatLeavesAListTranslatesALittleLonger(t *testing.T) {
	planner, now := shop(address("x", 7, 1, "192.0.2.130", "node1", "node2")), time.Unix(100, 0)
	planner.Set(address("x", 7, 1, "192.0.2.130", "node2"))
	planner.Update(now)
	if got := planner.Address(7); got == nil || !got.Served || slices.Contains(got.Nodes, plan.Self) {
		t.Errorf("just after: %+v", got)
	}
	if planner.Update(now.Add(plan.Linger)); planner.Address(7) != nil {
		t.Errorf("later: %+v", planner.Address(7))
	}
}

func TestAnUnreadableEditLeavesThePolicyInForce(t *testing.T) {
	planner := shop(policy("shop", "a", 0, ""))
	planner.Set(policy("shop", "a", 0, "appliedTo: {podSelector: {matchLabels: {'no good': x}}}"))
	planner.Update(time.Time{})
	if problems := planner.Problems(); planner.Decide(webAddr, https).Winner == nil || len(problems) != 1 || problems[0].Reason != "InvalidSpec" {
		t.Errorf("verdict %+v, problems %v", planner.Decide(webAddr, https), problems)
	}
}

func TestATenantCannotCrowdOutAClusterPolicy(t *testing.T) {
	objects := []plan.Object{policy("", "admin", 0, "")}
	for i := range plan.MaxPoliciesPerPod {
		objects = append(objects, policy("shop", fmt.Sprint(i), int64(i), "failurePolicy: NodeSNAT"))
	}
	planner := shop(objects...)
	if got := nameOf(planner.Decide(webAddr, https).Backstop); got != "admin" {
		t.Errorf("backstop %q", got)
	}
	if problems := planner.Problems(); len(problems) != 1 || problems[0].Policy.Name != "999" || problems[0].Reason != "TooManyPolicies" {
		t.Errorf("problems %v", problems)
	}
}

func TestWhichNamespacesAreGuarded(t *testing.T) {
	for want, policy := range map[string]plan.Object{
		"[] false":     policy("shop", "a", 0, "failurePolicy: NodeSNAT"),
		"[shop] false": policy("shop", "a", 0, ""),
		"[blog] true":  policy("", "a", 0, "appliedTo: {namespaceSelector: {matchLabels: {team: sales}}}"),
		"[] true":      policy("", "a", 0, ""),
	} {
		planner := shop(policy)
		if got := fmt.Sprint(planner.Guarded()); got != want || planner.Node().Gate != (want != "[] false") {
			t.Errorf("Guarded = %s, want %s; gate %t", got, want, planner.Node().Gate)
		}
	}
}
