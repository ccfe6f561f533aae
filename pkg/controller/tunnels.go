package controller

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

const (
	// settleTime is how long a withdrawn accusation still counts against a node. It covers the
	// time in which all agents report the same repair.
	settleTime = 3 * time.Second
	// lingerTime is how long a node keeps its tunnels and routes after its last address has left,
	// for the traffic that was under way.
	lingerTime = 5 * time.Second
)

// tunnel is an EgressTunnel as the API server has it.
type tunnel struct {
	*v1beta1.EgressTunnel
	// recovered has the time at which each node left the agent's Down list.
	recovered map[string]time.Time
}

func (l *loop) setTunnel(object *v1beta1.EgressTunnel) {
	t := l.tunnels[object.Name]
	if t == nil {
		t = &tunnel{EgressTunnel: &v1beta1.EgressTunnel{}, recovered: map[string]time.Time{}}
		l.tunnels[object.Name] = t
	}
	if _, decided := l.cluster.Tunnels[object.Name]; !decided {
		l.cluster.Tunnels[object.Name] = decide.NewTunnel(object)
	}
	before, after := &t.Status, &object.Status
	for _, node := range before.Down {
		if !slices.Contains(after.Down, node) {
			t.recovered[node] = time.Now()
		}
	}
	l.note(before.Phase != after.Phase || !slices.Equal(before.Down, after.Down) || !slices.Equal(before.Routes, after.Routes) ||
		!slices.Equal(before.Addresses, after.Addresses) || !slices.Equal(before.Linked, after.Linked))
	t.EgressTunnel = object
}

func (l *loop) removeTunnel(key types.NamespacedName) {
	delete(l.tunnels, key.Name)
	if l.nodes[key.Name] == nil {
		delete(l.leases.agents, key.Name)
	}
	l.pace.hurry()
}

// agents joins the agents' reports with their leases.
func (l *loop) agents(now time.Time) map[string]decide.Agent {
	agents := make(map[string]decide.Agent, len(l.tunnels))
	for name, t := range l.tunnels {
		agent := decide.Agent{Report: t.Status}
		agent.Live, agent.Renewed = l.leases.judge(t.EgressTunnel)
		for node, since := range t.recovered {
			if settled := since.Add(settleTime); settled.After(now) {
				agent.Recovered = append(agent.Recovered, node)
				l.pace.by(settled)
			} else {
				delete(t.recovered, node)
			}
		}
		agents[name] = agent
	}
	return agents
}

func (l *loop) tunnelWrites() []*write {
	var writes []*write
	for name, wanted := range l.cluster.Tunnels {
		if w := l.tunnelWrite(name, wanted); w != nil {
			writes = append(writes, w)
		}
	}
	for name, t := range l.tunnels {
		if l.nodes[name] != nil {
			continue
		}
		lease := l.deleting(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: v1beta1.AgentLeasePrefix + name}})
		tunnel := l.deleting(t.DeepCopy())
		writes = append(writes, &write{target: tunnelTarget(name), send: func(ctx context.Context) (client.Object, error) {
			if _, err := lease(ctx); err != nil {
				return nil, err
			}
			return tunnel(ctx)
		}})
	}
	return writes
}

func tunnelTarget(name string) target {
	return target{"an EgressTunnel", types.NamespacedName{Name: name}}
}

func (l *loop) tunnelWrite(name string, wanted decide.Tunnel) *write {
	object := &v1beta1.EgressTunnel{ObjectMeta: metav1.ObjectMeta{Name: name}}
	w := &write{target: tunnelTarget(name), feed: l.feeds.tunnels}
	if t := l.tunnels[name]; t != nil {
		present := decide.NewTunnel(t.EgressTunnel)
		if present.Equal(wanted) {
			return nil
		}
		if present.Covers(wanted) {
			w.delay = lingerTime
		}
		object = t.DeepCopy()
	}
	wanted.CopyTo(object)
	w.send = func(ctx context.Context) (client.Object, error) { return l.save(ctx, object) }
	return w
}

func (l *loop) infoWrites() []*write {
	info := l.cluster.Info
	w := &write{target: target{"the EgressClusterInfo", types.NamespacedName{Name: v1beta1.ClusterInfoName}}, feed: l.feeds.info}
	object := &v1beta1.EgressClusterInfo{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.ClusterInfoName}}
	switch status := l.decision.Info(); {
	case info == nil:
		object.Spec.AutoDetect = v1beta1.AutoDetect{PodCIDRMode: new(v1beta1.DetectAll), ClusterIP: new(true), NodeIP: new(true)}
		w.send = func(ctx context.Context) (client.Object, error) { return l.save(ctx, object) }
	case !equality.Semantic.DeepEqual(status, info.Status):
		object.UID = info.UID
		w.send = l.settingStatus(object, status)
	default:
		return nil
	}
	return []*write{w}
}
