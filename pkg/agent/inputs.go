package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/agent/api"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/plan"
)

// ingest gives the planner what the CNI plugin and the API server have said, and reports whether
// that changed any object.
func (a *Agent) ingest() (changed bool) {
	for _, request := range a.plugins.take() {
		a.plugins.waiting = append(a.plugins.waiting, waiter{request, a.readSandbox(request.ID)})
	}
	news := a.api.News()
	a.logConnection(news)
	a.news = news
	if len(news.Listed) > 0 {
		for object := range a.planner.Objects() {
			ref := object.Ref()
			if _, listed := news.Objects[ref]; !listed && slices.ContainsFunc(news.Listed, func(s api.Scope) bool { return s.Has(ref) }) {
				changed = a.set(ref, nil) || changed
			}
		}
	}
	for ref, object := range news.Objects {
		changed = a.set(ref, object) || changed
	}
	a.news.Objects = nil
	// Saved objects are as new as the datapath, but perhaps not as new as the cluster. So they
	// are acted on only once the API server has failed to answer.
	a.informed = a.informed || news.Fresh || a.saved && news.Fault != nil
	return changed || len(news.Listed) > 0
}

func (a *Agent) set(ref plan.Ref, object plan.Object) bool {
	// The gate depends on the ranges, so they stay until the controller has found them again.
	if object == nil && ref.Kind == plan.ClusterInfoObjects {
		return false
	}
	changed := object == nil && a.planner.Delete(ref) || object != nil && a.planner.Set(object)
	if changed {
		a.journal.Note(ref, object)
	}
	return changed
}

func (a *Agent) logConnection(news api.News) {
	switch {
	case !a.informed:
	case news.Fault != nil && a.news.Fault == nil:
		slog.Warn("Lost the API server; going on with what is known", "error", news.Fault)
	case news.Fresh && !a.news.Fresh:
		slog.Info("Following the API server again")
	}
}

func (a *Agent) awaitedAPI() error {
	if a.news.Fault != nil {
		return fmt.Errorf("waiting for the API server: %w", a.news.Fault)
	}
	return errors.New("waiting for the API server's first lists")
}

// readSandbox brings the planner's knowledge of one sandbox up to date, and returns it or nil.
func (a *Agent) readSandbox(id string) *plan.SandboxObject {
	sandbox, err := a.Dirs.Sandbox(id)
	if err != nil {
		slog.Warn("Ignoring a sandbox that cannot be read", "error", err)
	}
	if sandbox == nil {
		a.planner.Delete((&plan.SandboxObject{ID: id}).Ref())
		return nil
	}
	object := &plan.SandboxObject{
		ID: id, Pod: plan.Name{Namespace: sandbox.Namespace, Name: sandbox.Pod}, UID: types.UID(sandbox.UID),
		Addrs: sandbox.Addrs, Netns: sandbox.Netns, Created: sandbox.Created,
	}
	a.planner.Set(object)
	return object
}

// podPatience is how long a CNI plugin is kept waiting for its pod to show in the watch. After
// that the pod starts, and the gate holds it until it does.
const podPatience = 2 * time.Second

// plugins are the runs of the CNI plugin that wait for the loop.
type plugins struct {
	mu      sync.Mutex
	arrived []cni.Request

	waiting []waiter
}

type waiter struct {
	cni.Request
	// sandbox is nil for a DEL.
	sandbox *plan.SandboxObject
}

func (p *plugins) receive(wake func()) func(cni.Request) {
	return func(request cni.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.arrived = append(p.arrived, request)
		wake()
	}
}

func (p *plugins) take() (arrived []cni.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	arrived, p.arrived = p.arrived, nil
	return arrived
}

// turnAway makes the plugins act alone.
func (p *plugins) turnAway() {
	for _, w := range p.waiting {
		w.Answer(false)
	}
	p.waiting = nil
}

// answer lets go of the plugins whose pods have their rules, or will not get them soon.
func (p *plugins) answer(planner *plan.Planner, applied, fresh bool) {
	if !applied {
		p.turnAway()
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(w waiter) bool {
		if w.sandbox != nil && fresh && time.Since(w.Arrived) < podPatience {
			for _, addr := range w.sandbox.Addrs {
				if !planner.Knows(addr) {
					return false
				}
			}
		}
		w.Answer(true)
		return true
	})
}
