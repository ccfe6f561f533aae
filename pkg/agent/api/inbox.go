package api

import (
	"fmt"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/nudge"
	"github.com/outflow-io/outflow/pkg/plan"
)

// News is what has come from the API server since it was last asked for.
type News struct {
	// Objects has the latest of each object that changed, or nil for one that is gone.
	Objects map[plan.Ref]plan.Object
	// Listed are the scopes that were read whole: what Objects lacks of them is gone.
	Listed []Scope
	// Versions are those up to which all news has been handed out.
	Versions v1beta1.Applied
	// Fresh is true if every kind has been listed, is being watched, and the lease is being renewed.
	Fresh bool
	// Fault is why the last connection ended or failed, until the next is Fresh.
	Fault error
	// TunnelUID tells the node's EgressTunnel from an earlier one, whose status is lost.
	TunnelUID types.UID
}

// Scope is the objects that one watch covers.
type Scope struct {
	Kind plan.ObjectKind
	// Only, or else Except, narrows the scope by an object's name.
	Only, Except string
}

// Has reports whether an object is in the scope.
func (s Scope) Has(ref plan.Ref) bool {
	return ref.Kind == s.Kind && (s.Only == "" || ref.Name.Name == s.Only) && ref.Name.Name != s.Except
}

// inbox collects news for the agent's loop. It keeps no objects: the planner has them.
type inbox struct {
	node string
	wake func()

	mu   sync.Mutex
	news News
	// unlisted are the scopes that the present connection has yet to list.
	unlisted map[Scope]bool
	gateway  bool
	// roleChanged receives a value when gateway changes.
	roleChanged nudge.Signal
}

func (in *inbox) take() News {
	in.mu.Lock()
	defer in.mu.Unlock()
	news := in.news
	in.news.Objects, in.news.Listed = nil, nil
	return news
}

func (in *inbox) change(do func()) {
	in.mu.Lock()
	do()
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) isGateway() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.gateway
}

// item is an object as soon as it has been decoded: reduced to what the plan needs, so that a list
// of pods is never held whole.
type item struct {
	metav1.ObjectMeta
	object plan.Object
}

func reduce(decoded any) (*item, error) {
	switch o := decoded.(type) {
	case *item:
		return o, nil
	case metav1.Object:
		meta := metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
		return &item{meta, plan.ObjectOf(o)}, nil
	default:
		return nil, fmt.Errorf("%T is no Kubernetes object", decoded)
	}
}

// put needs the lock.
func (in *inbox) put(scope Scope, it *item, gone bool) {
	in.advance(scope.Kind, it.ResourceVersion)
	if it.object == nil {
		return
	}
	if in.news.Objects == nil {
		in.news.Objects = map[plan.Ref]plan.Object{}
	}
	if in.news.Objects[it.object.Ref()] = it.object; gone {
		in.news.Objects[it.object.Ref()] = nil
	}
	if tunnel, ok := it.object.(*plan.TunnelObject); ok && tunnel.Name == in.node && !gone {
		in.news.TunnelUID = it.UID
		if in.gateway != tunnel.Gateway {
			in.gateway = tunnel.Gateway
			in.roleChanged.Raise()
		}
	}
}

func (in *inbox) advance(kind plan.ObjectKind, resourceVersion string) {
	versions := &in.news.Versions
	mark := map[plan.ObjectKind]*uint64{
		plan.PolicyObjects: &versions.Policies, plan.ClusterPolicyObjects: &versions.ClusterPolicies,
		plan.AddressObjects: &versions.Addresses, plan.ClusterInfoObjects: &versions.ClusterInfo,
	}[kind]
	if version, err := strconv.ParseUint(resourceVersion, 10, 64); mark != nil && err == nil {
		*mark = version
	}
}

// store feeds one reflector's events to the inbox. Its methods are cache.ReflectorStore's.
type store struct {
	*inbox
	scope Scope
}

func (s store) event(decoded any, gone bool) error {
	it, err := reduce(decoded)
	if err == nil {
		s.change(func() { s.put(s.scope, it, gone) })
	}
	return err
}

func (s store) Add(decoded any) error    { return s.event(decoded, false) }
func (s store) Update(decoded any) error { return s.event(decoded, false) }
func (s store) Delete(decoded any) error { return s.event(decoded, true) }
func (s store) Resync() error            { return nil }

func (s store) Transformer() cache.TransformFunc {
	return func(decoded any) (any, error) { return reduce(decoded) }
}

func (s store) Replace(list []any, resourceVersion string) error {
	items := make([]*item, len(list))
	for i, decoded := range list {
		var err error
		if items[i], err = reduce(decoded); err != nil {
			return err
		}
	}
	s.change(func() {
		for ref := range s.news.Objects {
			if s.scope.Has(ref) {
				delete(s.news.Objects, ref)
			}
		}
		for _, it := range items {
			s.put(s.scope, it, false)
		}
		s.advance(s.scope.Kind, resourceVersion)
		s.news.Listed = append(s.news.Listed, s.scope)
		if delete(s.unlisted, s.scope); len(s.unlisted) == 0 {
			s.news.Fresh, s.news.Fault = true, nil
		}
	})
	return nil
}
