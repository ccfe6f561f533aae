package controller_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// fakeAgents write the reports and leases of all nodes. Left alone they are healthy, and
// acknowledge everything in advance.
type fakeAgents struct {
	api    client.Client
	mutex  sync.Mutex
	agents map[string]*fakeAgent
}

type fakeAgent struct {
	phase    v1beta1.TunnelPhase
	down     []string
	applied  uint64
	unlinked bool
	stopped  bool
	seconds  int32
	renewed  time.Time
}

const everything = 1 << 50

func newFakeAgents(t *testing.T, api client.Client) *fakeAgents {
	f := &fakeAgents{api: api, agents: map[string]*fakeAgent{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for poll := time.Tick(30 * time.Millisecond); t.Context().Err() == nil; <-poll {
			_ = f.report() // A round fails while the API server is cut off, and the next makes up for it.
		}
	})
	return f
}

func (f *fakeAgents) agent(node string) *fakeAgent {
	if f.agents[node] == nil {
		f.agents[node] = &fakeAgent{phase: v1beta1.TunnelReady, applied: everything, seconds: 10}
	}
	return f.agents[node]
}

// command changes an agent. Its words, after the node, are:
//
//	phase=P down=N,M     what to report
//	behind, current      whether it acknowledges anything
//	unlinked, linked     whether it links gateway pods
//	lease=SECONDS        the duration of its lease
//	stop, start          whether it writes at all
func (f *fakeAgents) command(args []string) error {
	for _, word := range args[1:] {
		if word == "stop" {
			// The last report has what the earlier words said.
			if err := eventually(f.report); err != nil {
				return err
			}
		}
		if err := f.change(args[0], word); err != nil {
			return err
		}
	}
	return nil
}

func (f *fakeAgents) change(node, word string) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	a := f.agent(node)
	switch key, value, _ := strings.Cut(word, "="); key {
	case "phase":
		a.phase = v1beta1.TunnelPhase(value)
	case "down":
		a.down = strings.Fields(strings.ReplaceAll(value, ",", " "))
	case "behind":
		a.applied = 1
	case "current":
		a.applied = everything
	case "unlinked", "linked":
		a.unlinked = key == "unlinked"
	case "stop", "start":
		a.stopped = key == "stop"
	case "lease":
		seconds, err := strconv.Atoi(value)
		a.seconds, a.renewed = int32(seconds), time.Time{}
		return err
	default:
		return fmt.Errorf("unknown word %q", word)
	}
	return nil
}

func (f *fakeAgents) report() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	ctx := context.Background()
	var tunnels v1beta1.EgressTunnelList
	var records v1beta1.EgressAddressList
	if err := errors.Join(f.api.List(ctx, &tunnels), f.api.List(ctx, &records)); err != nil {
		return err
	}
	var errs []error
	for _, tunnel := range tunnels.Items {
		a := f.agent(tunnel.Name)
		if a.stopped {
			continue
		}
		errs = append(errs, a.renew(ctx, f.api, tunnel.Name))
		if status := a.status(&tunnel, tunnels.Items, records.Items); !equality.Semantic.DeepEqual(status, tunnel.Status) {
			tunnel.Status = status
			errs = append(errs, f.api.Status().Update(ctx, &tunnel))
		}
	}
	return errors.Join(errs...)
}

func (a *fakeAgent) renew(ctx context.Context, api client.Client, node string) error {
	if time.Since(a.renewed) < 300*time.Millisecond {
		return nil
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1beta1.AgentLeasePrefix + node}}
	a.renewed = time.Now()
	_, err := controllerutil.CreateOrUpdate(ctx, api, lease, func() error {
		lease.Spec = coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: &a.seconds}
		return nil
	})
	return err
}

func (a *fakeAgent) status(own *v1beta1.EgressTunnel, tunnels []v1beta1.EgressTunnel, records []v1beta1.EgressAddress) v1beta1.TunnelStatus {
	status := v1beta1.TunnelStatus{
		Phase: a.phase, Down: a.down,
		Applied: v1beta1.Applied{Policies: a.applied, ClusterPolicies: a.applied, Addresses: a.applied, ClusterInfo: a.applied},
	}
	for _, peer := range tunnels {
		if peer.Name != own.Name && peer.Labels[v1beta1.GatewayLabel] == "true" && !slices.Contains(a.down, peer.Name) {
			status.Up = append(status.Up, peer.Name)
		}
	}
	for _, record := range records {
		for _, hop := range record.Spec.Hops {
			if hop.Pod != nil && hop.Pod.Node == own.Name && !a.unlinked {
				status.Linked = append(status.Linked, hop.TunnelID)
			}
		}
	}
	return status
}
