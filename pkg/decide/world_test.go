package decide

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line has another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// world feeds decisions back as the controller and healthy agents would. It starts with nodes
// node1 to node3, of which the last two have the label egress=true.
type world struct {
	t  rapid.TB
	in *Cluster
	// spoil, if set, makes agents less than healthy.
	spoil    func()
	decision *Decision
	statuses map[string]v1beta1.GatewayStatus
}

const onEgressNodes = `nodeSelector: {selector: {matchLabels: {egress: "true"}}}, `

func newWorld(t rapid.TB) *world {
	w := &world{t: t, in: (&Objects{}).cluster(Settings{}), statuses: map[string]v1beta1.GatewayStatus{}}
	w.in.Gone = map[v1beta1.Owner]bool{}
	w.node(1, "")
	w.node(2, "egress=true")
	w.node(3, "egress=true")
	return w
}

func (w *world) decode(fields string, into any) {
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), into); err != nil {
		w.t.Fatalf("%s: %v", fields, err)
	}
}

// meta makes each object younger than the last.
func (w *world) meta(key v1beta1.Owner) metav1.ObjectMeta {
	w.in.Now = w.in.Now.Add(time.Second)
	return metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Generation: 1, ResourceVersion: "1", CreationTimestamp: metav1.NewTime(w.in.Now),
	}
}

func keyOf(name string) v1beta1.Owner {
	if namespace, name, found := strings.Cut(name, "/"); found {
		return v1beta1.Owner{Namespace: namespace, Name: name}
	}
	return v1beta1.Owner{Name: name}
}

func (w *world) labels(text string) labels.Set {
	set, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		w.t.Fatal(err)
	}
	return set
}

// node adds or replaces a node.
func (w *world) node(number int, labels string) *Node {
	n := NewNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node", number), Labels: w.labels(labels)},
		Spec:       corev1.NodeSpec{PodCIDR: fmt.Sprintf("198.18.%d.0/24", number)},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", number)}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
	w.in.Nodes = append(slices.DeleteFunc(w.in.Nodes, func(old *Node) bool { return old.Name == n.Name }), n)
	return n
}

// gateway adds or edits a gateway.
func (w *world) gateway(name, spec string) {
	object := &v1beta1.EgressGateway{ObjectMeta: w.meta(keyOf(name))}
	w.decode(spec, &object.Spec)
	g := NewGateway(object)
	if old := find(w.in.Gateways, func(old *Gateway) bool { return old.Name == name }); old != nil {
		g.created = old.created
		*old = *g
		return
	}
	w.in.Gateways = append(w.in.Gateways, g)
}

// policy adds a policy, and its namespace.
func (w *world) policy(name, gateway, egressIP string) *Policy {
	meta, spec := w.meta(keyOf(name)), v1beta1.PolicySpec{EgressGatewayName: gateway}
	w.decode(egressIP, &spec.EgressIP)
	p := NewPolicy(&meta, &spec, v1beta1.PolicyStatus{})
	w.in.Policies[p.Key] = p
	if _, known := w.in.Namespaces[meta.Namespace]; !known && meta.Namespace != "" {
		w.in.Namespaces[meta.Namespace] = nil
	}
	return p
}

func (w *world) delete(name string) {
	delete(w.in.Policies, keyOf(name))
	w.in.Gone[keyOf(name)] = true
}

func (w *world) report(node string, change func(*Agent)) {
	agent := w.in.Agents[node]
	change(&agent)
	w.in.Agents[node] = agent
}

// step makes one decision, and reports whether it changed a record.
func (w *world) step() (changed bool) {
	in := w.in
	if assumeHealthy(in); w.spoil != nil {
		w.spoil()
	}
	in.Seed++
	d := Decide(in)
	records := d.Records()
	changed = len(records) != len(in.Records) || slices.ContainsFunc(records, func(r *Record) bool { return r.Version == 0 })
	for outcome := range d.Policies {
		p := outcome.Policy
		p.Status, p.Notes, p.Gateway = outcome.Status, outcome.Notes, outcome.Status.Gateway
	}
	for g, status := range d.Gateways {
		w.statuses[g.Name] = status
	}
	for _, r := range records {
		r.Version = 1
	}
	w.decision, in.Records, in.Tunnels, in.Released = d, records, d.Tunnels(), d.Released()
	in.Info.Status, in.InfoVersion = d.Info(), 1
	clear(in.Gone)
	return changed
}

func (w *world) settle() {
	w.t.Helper()
	for range 10 {
		if !w.step() {
			w.step() // Statuses follow one decision behind.
			return
		}
	}
	w.t.Fatalf("the decisions do not settle")
}

// outcome is a policy's status in a line: its addresses, node, and conditions with their reasons.
func (w *world) outcome(name string) string {
	status := w.in.Policies[keyOf(name)].Status
	return strings.Join(strings.Fields(strings.Join([]string{status.EIP.IPv4, status.EIP.IPv6, status.Node, brief(status.Conditions)}, " ")), " ")
}

// brief leaves out that there is no second node, which many tests do not care about.
func brief(conditions []metav1.Condition) string {
	words := []string{conditions[0].Reason}
	for _, warning := range conditions[1:] {
		if warning.Reason != v1beta1.ReasonNoReadyNode {
			words = append(words, "+"+warning.Type)
		}
	}
	return strings.Join(words, " ")
}

// expect settles, and checks a policy's outcome and the parts of its Ready message.
func (w *world) expect(name, want string, parts ...string) {
	w.t.Helper()
	w.settle()
	message := meta.FindStatusCondition(w.in.Policies[keyOf(name)].Status.Conditions, v1beta1.ConditionReady).Message
	if got := w.outcome(name); got != want || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message, part) }) {
		w.t.Errorf("%s: got %s (%s), want %s %q", name, got, message, want, parts)
	}
}

func (w *world) expectGateway(name, want string, parts ...string) {
	w.t.Helper()
	w.settle()
	conditions := w.statuses[name].Conditions
	if got, all := brief(conditions), fmt.Sprint(conditions); got != want ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(all, part) }) {
		w.t.Errorf("gateway %s: got %s, want %s %q: %s", name, got, want, parts, all)
	}
}

// allocations has the addresses of each owner.
func (w *world) allocations() map[v1beta1.Owner]v1beta1.AddressPair {
	all := map[v1beta1.Owner]v1beta1.AddressPair{}
	for _, r := range w.in.Records {
		for _, owner := range r.Spec.Owners {
			all[owner] = r.Spec.AddressPair
		}
	}
	return all
}

func (w *world) expectAllocations(want map[v1beta1.Owner]v1beta1.AddressPair) {
	w.t.Helper()
	if w.settle(); !maps.Equal(w.allocations(), want) {
		w.t.Fatalf("got allocations %v, want %v", w.allocations(), want)
	}
}
