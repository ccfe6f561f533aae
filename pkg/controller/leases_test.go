package controller

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

func TestLeasesAgeOnlyWhileTheWatchWorks(t *testing.T) {
	now := time.Unix(1e9, 0)
	s := leases{agents: map[string]*lease{}, ticked: now}
	tunnel := &v1beta1.EgressTunnel{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	// The agent's clock is a year behind.
	renew := func(name string) {
		s.observe(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: coordinationv1.LeaseSpec{
			RenewTime: new(metav1.NewMicroTime(now.AddDate(-1, 0, 0))), LeaseDurationSeconds: new(int32(10)),
		}}, now)
	}
	pass := func(steps int, each time.Duration, want bool) {
		t.Helper()
		for range steps {
			now = now.Add(each)
			renew(controllerName)
		}
		if live, _ := s.judge(tunnel); live != want {
			t.Fatalf("live is %t", live)
		}
	}
	pass(1, time.Second, false)
	renew(v1beta1.AgentLeasePrefix + "n")
	pass(1, time.Hour, true)
	pass(8, time.Second, true)
	pass(1, time.Second, false)

	renew(v1beta1.AgentLeasePrefix + "n")
	pass(1, time.Second, true)
	_, renewed := s.judge(tunnel)
	tunnel.Spec.AwaySince = new(metav1.NewMicroTime(renewed))
	pass(0, 0, false)
	renew(v1beta1.AgentLeasePrefix + "n")
	pass(0, 0, true)
}
