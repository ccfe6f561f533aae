package plan_test

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/test/plantest"
)

// The planner skips whatever a change cannot touch. Any skip too many shows here, as a difference
// from a planner that starts afresh.
func TestAnyHistoryGivesThePlanOfAFreshStart(t *testing.T) {
	for seed := range uint64(500) {
		r, now := plantest.NewRandom(seed), time.Unix(0, 0)
		planner, followed := plantest.Plan(plantest.Node, r.Cluster()...), map[plan.Key]plan.Part{}
		for _, part := range planner.Parts() {
			followed[part.Key()] = part
		}
		for step := range 60 {
			for range 1 + r.IntN(3) {
				// A pod that leaves before its sandbox is remembered on purpose.
				if object := r.Object(); r.IntN(4) > 0 || object.Ref().Kind == plan.PodObjects && hasSandbox(planner, object.Ref().Name) {
					planner.Set(object)
				} else {
					planner.Delete(object.Ref())
				}
			}
			for range 2 { // The second ends any lingering.
				now = now.Add(plan.Linger)
				changes := planner.Update(now)
				for _, part := range changes.Gone {
					delete(followed, part.Key())
				}
				for _, part := range changes.Set {
					followed[part.Key()] = part
				}
			}
			fresh := plan.New(plantest.Node)
			fresh.SetLocal(plan.Local{Serving: true})
			fresh.Restore(planner.Numbers())
			for object := range planner.Objects() {
				fresh.Set(object)
			}
			fresh.Update(now)

			got := slices.SortedFunc(maps.Values(followed), func(a, b plan.Part) int { return a.Key().Compare(b.Key()) })
			if want := fresh.Parts(); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d:\n got %s\nwant %s", seed, step, only(got, want), only(want, got))
			}
			if got, want := fmt.Sprint(planner.Problems(), fmt.Sprint(planner.Guarded())), fmt.Sprint(fresh.Problems(), fmt.Sprint(fresh.Guarded())); got != want {
				t.Fatalf("seed %d, step %d:\n got %s\nwant %s", seed, step, got, want)
			}
		}
	}
}

func hasSandbox(planner *plan.Planner, pod plan.Name) bool {
	for object := range planner.Objects() {
		if sandbox, ok := object.(*plan.SandboxObject); ok && sandbox.Pod == pod {
			return true
		}
	}
	return false
}

func only(these, others []plan.Part) (text string) {
	for _, part := range these {
		if !slices.ContainsFunc(others, func(other plan.Part) bool { return reflect.DeepEqual(part, other) }) {
			text += fmt.Sprintf("%T%+v ", part, part)
		}
	}
	return text
}

// crowd returns a node's objects when each of n namespaces has a policy, an address and ten pods.
func crowd(n int) []plan.Object {
	objects := []plan.Object{
		&plan.ClusterInfoObject{Pods: []string{"10.0.0.0/8"}},
		&plan.TunnelObject{Name: "node1", Spec: v1beta1.TunnelSpec{ID: 1, Endpoint: "192.0.2.1"}},
		&plan.TunnelObject{Name: "node2", Gateway: true, Spec: v1beta1.TunnelSpec{ID: 2, Endpoint: "192.0.2.2"}},
	}
	addr := netip.MustParseAddr("10.0.0.0")
	for i := range n {
		namespace := fmt.Sprint("team-", i)
		objects = append(objects, &plan.NamespaceObject{Name: namespace}, policyFor(namespace), &plan.AddressObject{Name: namespace, Spec: v1beta1.AddressSpec{
			Type: v1beta1.PoolAddress, TunnelID: uint32(i + 1), Nodes: []string{"node2"},
			AddressPair: v1beta1.AddressPair{IPv4: fmt.Sprintf("100.64.%d.%d", i/256, i%256)},
			Owners:      []v1beta1.Owner{{Namespace: namespace, Name: "web"}},
		}})
		for j := range 10 {
			addr = addr.Next()
			objects = append(objects, &plan.PodObject{Name: plan.Name{Namespace: namespace, Name: fmt.Sprint(j)}, Labels: map[string]string{"app": "web"}, Addrs: []netip.Addr{addr}})
		}
	}
	return objects
}

func policyFor(namespace string) *plan.PolicyObject {
	return &plan.PolicyObject{Name: plan.Name{Namespace: namespace, Name: "web"}, Spec: v1beta1.PolicySpec{
		AppliedTo: v1beta1.AppliedTo{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
	}}
}

func TestOnePolicyTouchesOnlyItsOwnParts(t *testing.T) {
	planner := plantest.Plan("node1", crowd(100)...)
	planner.Delete(policyFor("team-7").Ref())
	if changes := planner.Update(time.Time{}); len(changes.Set) != 10 || len(changes.Gone) != 3 {
		t.Errorf("deleting a policy set %d parts and removed %d; want its 10 pods, and its class, policy and address", len(changes.Set), len(changes.Gone))
	}
}

func BenchmarkWholePlan(b *testing.B) {
	for _, policies := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprintf("policies=%d/pods=%d", policies, 10*policies), func(b *testing.B) {
			objects := crowd(policies)
			for b.Loop() {
				plantest.Plan("node1", objects...)
			}
		})
	}
}

func BenchmarkOnePolicy(b *testing.B) {
	for _, policies := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprintf("policies=%d/pods=%d", policies, 10*policies), func(b *testing.B) {
			planner, policy := plantest.Plan("node1", crowd(policies)...), policyFor("team-7")
			for b.Loop() {
				if !planner.Delete(policy.Ref()) {
					planner.Set(policy)
				}
				planner.Update(time.Time{})
			}
		})
	}
}
