package decide

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

var (
	anyName     = rapid.SampledFrom([]string{"a/1", "a/2", "a/3", "b/1", "b/2", "c/1", "x", "y"})
	anyGateway  = rapid.SampledFrom([]string{"main", "main", "other", ""})
	anyEgressIP = rapid.SampledFrom([]string{
		"", own, shared, "useNodeIP: true", "allocatorPolicy: perNamespace",
		"ipv4: 10.0.0.1", "ipv4: 10.0.0.2", `ipv6: "fd00::2"`, `ipv4: 10.0.0.2, ipv6: "fd00::3"`, "ipv4: 192.0.2.2",
	})
	anyPools = rapid.SampledFrom([]string{
		onEgressNodes + `clusterDefault: true, ippools: {ipv4: [10.0.0.1-10.0.0.9], ipv6: ["fd00::/64"]}`,
		onEgressNodes + `addressSharing: Cluster, ippools: {ipv4: [10.0.0.2-10.0.0.4], ipv4DefaultEIP: 10.0.0.2}`,
		onEgressNodes + `ippools: {ipv6: ["fd00::1-fd00::3"]}, additionalPools: [{name: a, ipv4: [10.0.0.0/28], route: {vlan: 2}}]`,
		onePool + `allowedNamespaces: {matchLabels: {trusted: "true"}}`,
		`nextHops: {static: [{ip: 10.0.0.3}]}`,
	})
)

func (w *world) anyPolicy(t *rapid.T) *Policy {
	return w.policy(anyName.Draw(t, "policy"), anyGateway.Draw(t, "gateway"), anyEgressIP.Draw(t, "egressIP"))
}

func (w *world) disturb(t *rapid.T) {
	switch rapid.IntRange(0, 7).Draw(t, "change") {
	case 0:
		w.delete(anyName.Draw(t, "policy"))
	case 1:
		w.gateway(rapid.SampledFrom([]string{"main", "other"}).Draw(t, "gateway"), anyPools.Draw(t, "spec"))
	case 2:
		w.in.Namespaces["b"] = w.labels(rapid.SampledFrom([]string{"", "trusted=true"}).Draw(t, "labels"))
	case 3:
		w.anyPolicy(t).Notes.Addresses = rapid.SampledFrom([]string{"10.0.0.1,fd00::", "10.0.0.2", "a=10.0.0.3 b=10.0.0.3"}).Draw(t, "hint")
	case 4:
		w.step()
		w.decision.Admit(w.anyPolicy(t), w.in.Now)
		w.in.Records = w.decision.Records()
		w.checkUnique()
	default:
		w.anyPolicy(t)
	}
}

// checkUnique checks that no address, owner, name or tunnel id is in two records, and that only
// those who may share a record do.
func (w *world) checkUnique() {
	seen := map[string]string{}
	for _, r := range w.in.Records {
		keys := []string{r.Name, r.Spec.IPv4, r.Spec.IPv6, fmt.Sprint(r.Spec.TunnelID % v1beta1.TunnelIDSlots)}
		for _, owner := range r.Spec.Owners {
			keys = append(keys, describe(owner))
		}
		for _, key := range keys {
			if key != "" && seen[key] != "" {
				w.t.Fatalf("%s is in %s and in %s", key, seen[key], r.Name)
			}
			seen[key] = r.Name
		}
		if r.Spec.Claim == v1beta1.ClaimOwn && len(r.Spec.Owners) != 1 {
			w.t.Fatalf("%s has the owners %v", r.Name, r.Spec.Owners)
		}
	}
}

func TestNoAddressIsGivenTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.gateway("main", anyPools.Draw(t, "spec"))
		var backup []*Record
		for i := range 30 {
			if w.disturb(t); i == 10 {
				backup = slices.Clone(w.in.Records)
			}
			w.step()
			w.checkUnique()
		}
		// An old backup's records come back on top of the present ones.
		for _, r := range backup {
			if find(w.in.Records, func(present *Record) bool { return present.Name == r.Name }) == nil {
				w.in.Records = append(w.in.Records, r)
			}
		}
		w.step()
		w.checkUnique()
		w.settle()
	})
}

// restorable builds a cluster with a history, so that its addresses are not in order.
func restorable(t *rapid.T) *world {
	w := newWorld(t)
	w.gateway("main", onEgressNodes+`clusterDefault: true, ippools: {ipv4: [10.0.0.0/24], ipv6: ["fd00::/64"]}`)
	w.gateway("other", onePool)
	for range 12 {
		w.anyPolicy(t)
		w.settle()
	}
	return w
}

// restore brings a cluster's objects into an empty one, one at a time in any order, with no status.
func restore(t *rapid.T, old *world) *world {
	w := newWorld(t)
	w.in.Now = old.in.Now
	var steps []func()
	for _, g := range old.in.Gateways {
		steps = append(steps, func() { w.in.Gateways = append(w.in.Gateways, g) })
	}
	for _, name := range slices.Sorted(maps.Keys(old.in.Namespaces)) {
		steps = append(steps, func() { w.in.Namespaces[name] = nil })
	}
	for _, p := range slices.SortedFunc(maps.Values(old.in.Policies), olderPolicy) {
		steps = append(steps, func() {
			p.Status, p.created = v1beta1.PolicyStatus{}, w.meta(p.Key).CreationTimestamp.Time
			w.in.Policies[p.Key] = p
		})
	}
	for _, r := range old.in.Records {
		steps = append(steps, func() {
			if find(w.in.Records, func(present *Record) bool { return present.Name == r.Name }) == nil {
				w.in.Records = append(w.in.Records, r)
			}
		})
	}
	for _, step := range rapid.Permutation(steps).Draw(t, "order") {
		step()
		w.settle()
		w.checkUnique()
	}
	return w
}

func TestRestoreInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old := restorable(t)
		want := old.allocations()
		got := restore(t, old).allocations()
		for owner, addresses := range want {
			if got[owner] != addresses {
				t.Fatalf("%s had %v and has %v", describe(owner), addresses, got[owner])
			}
		}
	})
}

func TestHintsAloneRestoreAddresses(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", dualPools)
	w.policy("a/gone", "main", "")
	w.policy("b/half", "main", "ipv4: 192.0.2.134")
	w.settle()
	w.delete("a/gone")
	w.policy("a/own", "main", own)
	w.policy("b/default", "main", shared)
	w.policy("each", "main", "allocatorPolicy: perNamespace")
	w.settle()
	want := w.allocations()
	w.in.Records, w.in.Released = nil, nil
	w.expectAllocations(want)
}

func TestOrphansWaitWithoutNodes(t *testing.T) {
	w := newWorld(t)
	w.gateway("main", onePool)
	w.policy("a/p", "main", "")
	w.settle()
	delete(w.in.Policies, keyOf("a/p"))
	w.policy("b/p", "main", "ipv4: 192.0.2.129")
	w.expect("b/p", "AddressConflict", "may be restored")
	if nodes := w.in.Records[0].Spec.Nodes; len(nodes) > 0 || !w.decision.Orphans()[keyOf("a/p")] {
		t.Errorf("the orphans are %v, on %v", w.decision.Orphans(), nodes)
	}
	w.in.Gone[keyOf("a/p")] = true
	w.expect("b/p", "192.0.2.129 node2 Ready")
}

func crowded(b *testing.B, policies int) *world {
	w := newWorld(b)
	w.node(4, "egress=true")
	w.gateway("main", onEgressNodes+`ippools: {ipv4: [10.0.0.0/8], ipv6: ["fd00::/64"]}`)
	for i := range policies {
		w.policy(fmt.Sprintf("tenant%d/policy%d", i%100, i), "main", "")
	}
	w.settle()
	return w
}

func bySize(b *testing.B, run func(*testing.B, *world)) {
	for _, policies := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint(policies), func(b *testing.B) {
			b.ReportAllocs()
			run(b, crowded(b, policies))
		})
	}
}

func BenchmarkDecide(b *testing.B) {
	bySize(b, func(b *testing.B, w *world) {
		for b.Loop() {
			Decide(w.in).Records()
		}
	})
}

func BenchmarkStatuses(b *testing.B) {
	bySize(b, func(b *testing.B, w *world) {
		for b.Loop() {
			for range w.decision.Policies {
			}
			for range w.decision.Gateways {
			}
		}
	})
}

// BenchmarkAdmit times the first policy after a decision, which is the dearest.
func BenchmarkAdmit(b *testing.B) {
	bySize(b, func(b *testing.B, w *world) {
		p := w.policy("tenant0/new", "main", "")
		delete(w.in.Policies, p.Key)
		var spent time.Duration
		for b.Loop() {
			d := Decide(w.in)
			start := time.Now()
			if len(d.Admit(p, start)) != 1 {
				b.Fatal("no record")
			}
			spent += time.Since(start)
		}
		b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/op")
	})
}
