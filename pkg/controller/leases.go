package controller

import (
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// leases judges which agents are alive.
//
// It compares no clocks of different machines. Its time advances only when the watch brings a
// renewal of the controller's own lease, which proves that it would have brought the agents' too.
// So an outage of the API server, or of the watch, ages no lease.
type leases struct {
	agents map[string]*lease
	// clock is the time counted so far, and ticked is when it last advanced.
	clock  time.Duration
	ticked time.Time
}

type lease struct {
	// renewed is by the agent's clock, and expires by ours.
	renewed time.Time
	expires time.Duration
	lapsed  bool
}

// maxTick is the most that one renewal of our own lease counts for.
const maxTick = 2 * renewInterval

// observe takes a lease, and reports whether that changed which agents are alive.
func (s *leases) observe(object *coordinationv1.Lease, now time.Time) (changed bool) {
	counted := s.clock + min(now.Sub(s.ticked), maxTick)
	if object.Name == controllerName {
		s.clock, s.ticked = counted, now
		for _, l := range s.agents {
			if !l.lapsed && l.expires < s.clock {
				l.lapsed, changed = true, true
			}
		}
		return changed
	}
	node, isAgent := strings.CutPrefix(object.Name, v1beta1.AgentLeasePrefix)
	spec, previous := object.Spec, s.agents[node]
	if !isAgent || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil || previous != nil && previous.renewed.Equal(spec.RenewTime.Time) {
		return false
	}
	s.agents[node] = &lease{renewed: spec.RenewTime.Time, expires: counted + time.Duration(*spec.LeaseDurationSeconds)*time.Second}
	return previous == nil || previous.lapsed
}

// judge says whether a node's agent is alive, and when it last renewed. Every lease looks fresh to
// a new leader, so it goes by what the last one wrote on the tunnel.
func (s *leases) judge(tunnel *v1beta1.EgressTunnel) (live bool, renewed time.Time) {
	l := s.agents[tunnel.Name]
	if l == nil {
		return false, time.Time{}
	}
	if since := tunnel.Spec.AwaySince; since != nil && since.Time.Equal(l.renewed) {
		l.lapsed = true
	}
	return !l.lapsed, l.renewed
}
