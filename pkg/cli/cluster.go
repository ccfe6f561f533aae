// Package cli has the logic of the operator's commands. They use nothing but the API server, with
// the user's own rights, and do what they can with those.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/query"
)

// ErrUnwell says that a command has its answer, and has printed it, and that the answer is bad.
var ErrUnwell = errors.New("something is wrong")

// Cluster is the API server, as one user sees it.
type Cluster struct {
	// Namespace is the user's, and Narrowed is true if they named it on the command line.
	Namespace string
	Narrowed  bool

	core, leases, outflow *rest.RESTClient
	agents                query.Asker
}

// Connect makes no request yet. An agent may be silent for as long as patience.
func Connect(config *rest.Config, patience time.Duration) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.NegotiatedSerializer = -1, serializer.NewCodecFactory(scheme).WithoutConversion()
	http, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client := func(path string, version schema.GroupVersion) *rest.RESTClient {
		own := *config
		own.APIPath, own.GroupVersion = path, &version
		client, failure := rest.RESTClientForConfigAndClient(&own, http)
		err = errors.Join(err, failure)
		return client
	}
	c := &Cluster{
		Namespace: metav1.NamespaceDefault, core: client("/api", corev1.SchemeGroupVersion),
		leases: client("/apis", coordinationv1.SchemeGroupVersion), outflow: client("/apis", v1beta1.GroupVersion),
	}
	c.agents = query.Asker{Client: c.outflow, Patience: patience}
	return c, err
}

// kind is a list that a command reads.
type kind struct {
	resource string
	// namespace and name narrow the list.
	namespace, name string
}

var (
	gateways        = kind{resource: "egressgateways"}
	policies        = kind{resource: "egresspolicies"}
	clusterPolicies = kind{resource: "egressclusterpolicies"}
	addresses       = kind{resource: "egressaddresses"}
	tunnels         = kind{resource: "egresstunnels"}
	clusterInfo     = kind{resource: "egressclusterinfos"}
	// The controller's lease is found by its name, so that nobody has to say where Outflow is installed.
	controllerLease = kind{resource: "leases", name: "outflow-controller"}
)

func (k kind) in(namespace string) kind { return kind{k.resource, namespace, k.name} }

func (k kind) named(name string) kind { return kind{k.resource, k.namespace, name} }

func (c *Cluster) source(k kind) *cache.ListWatch {
	client, selector := c.outflow, fields.Everything()
	if k == controllerLease {
		client = c.leases
	}
	if k.name != "" {
		selector = fields.OneTermEqualSelector("metadata.name", k.name)
	}
	return cache.NewListWatchFromClient(client, k.resource, k.namespace, selector)
}

// objects is what a user can see of some kinds, each in order of namespace and name.
type objects struct {
	all []metav1.Object
	// hidden are the resources that the user may not list, and readable the lists that they may.
	hidden   []string
	readable []kind
}

func each[T metav1.Object](o objects) (found []T) {
	for _, object := range o.all {
		if object, ok := object.(T); ok {
			found = append(found, object)
		}
	}
	return found
}

func (o objects) hides(k kind) bool { return slices.Contains(o.hidden, k.resource) }

func (o *objects) sort() {
	slices.Sort(o.hidden)
	slices.SortFunc(o.all, func(a, b metav1.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// load lists kinds, all at once. For one who may not list every namespace's policies, it lists their own.
func (c *Cluster) load(ctx context.Context, kinds ...kind) (o objects, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, k := range kinds {
		group.Go(func() error {
			list, err := c.source(k).ListWithContext(ctx, metav1.ListOptions{})
			narrowed := apierrors.IsForbidden(err) && k == policies
			if narrowed {
				k = k.in(c.Namespace)
				list, err = c.source(k).ListWithContext(ctx, metav1.ListOptions{})
			}
			mu.Lock()
			defer mu.Unlock()
			return o.add(k, narrowed, list, err)
		})
	}
	err = group.Wait()
	o.sort()
	return o, err
}

func (o *objects) add(k kind, narrowed bool, list runtime.Object, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		o.hidden = append(o.hidden, k.resource)
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("this cluster has no %s: install Outflow, or choose another cluster with --context", k.resource)
	case err != nil:
		return fmt.Errorf("list %s: %w", k.resource, err)
	case narrowed:
		o.hidden = append(o.hidden, k.resource+" outside namespace "+k.namespace)
	}
	o.readable = append(o.readable, k)
	return meta.EachListItem(list, func(item runtime.Object) error {
		o.all = append(o.all, item.(metav1.Object))
		return nil
	})
}

// need is load for a command that cannot do without any of the kinds.
func (c *Cluster) need(ctx context.Context, kinds ...kind) (objects, error) {
	o, err := c.load(ctx, kinds...)
	if err == nil && len(o.hidden) > 0 {
		err = errors.New(mayNotList(o.hidden) + ", which this command needs; the ClusterRole outflow-operator has it all")
	}
	return o, err
}

// pace is how often a follower is shown the objects. Time changes what some of them mean.
const pace = 200 * time.Millisecond

// follow shows the readable kinds as they change, until show says that it is done.
func (c *Cluster) follow(ctx context.Context, first objects, show func(objects) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer cancel()
	var reflectors []*cache.Reflector
	var stores []cache.Store
	failed := make(chan error, 1)
	for _, k := range first.readable {
		store := cache.NewStore(cache.MetaNamespaceKeyFunc)
		reflector := cache.NewReflector(c.source(k), nil, store, 0)
		reflectors, stores = append(reflectors, reflector), append(stores, store)
		go func() {
			for ctx.Err() == nil {
				if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
					select {
					case failed <- fmt.Errorf("watch %s: %w", k.resource, err):
					default:
					}
					return
				}
			}
		}()
	}
	for now := first; ; {
		if done, err := show(now); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-failed:
			return err
		case <-time.After(pace):
		}
		if !slices.ContainsFunc(reflectors, func(r *cache.Reflector) bool { return r.LastSyncResourceVersion() == "" }) {
			now = objects{hidden: first.hidden}
			for _, store := range stores {
				for _, item := range store.List() {
					now.all = append(now.all, item.(metav1.Object))
				}
			}
			now.sort()
		}
	}
}

func (c *Cluster) pod(ctx context.Context, name plan.Name) (*corev1.Pod, error) {
	var pod corev1.Pod
	if err := c.core.Get().Namespace(name.Namespace).Resource("pods").Name(name.Name).Do(ctx).Into(&pod); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no pod %s", name)
	} else if err != nil {
		return nil, err
	}
	switch {
	case pod.Spec.NodeName == "":
		return nil, fmt.Errorf("pod %s has no node yet", name)
	case pod.Spec.HostNetwork:
		return nil, fmt.Errorf("pod %s uses the host's network, which no policy covers", name)
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return nil, fmt.Errorf("pod %s has finished", name)
	}
	return &pod, nil
}

// atOnce is how many agents a command asks at a time.
const atOnce = 16

// onEach does something for each node, a few at a time, and returns what failed.
func onEach(nodes []string, do func(node string) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	errs := make([]error, len(nodes))
	for i, node := range nodes {
		group.Go(func() error {
			if errs[i] = do(node); apierrors.IsForbidden(errs[i]) {
				return errs[i]
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return explainRefusal(err)
	}
	return errors.Join(errs...)
}

// errMayNotAsk is the refusal of an EgressQuery.
var errMayNotAsk = errors.New("you may not ask the agents: that takes create, watch and delete on egressqueries, as in the ClusterRole outflow-operator")

func explainRefusal(err error) error {
	if apierrors.IsForbidden(err) {
		return errMayNotAsk
	}
	return err
}

// Names lists the names of nodes, namespaces, pods or policies, for shell completion.
func (c *Cluster) Names(ctx context.Context, resource, namespace string) (names []plan.Name) {
	client := c.outflow
	if resource == "pods" || resource == "namespaces" {
		client = c.core
	}
	body, _ := client.Get().Resource(resource).NamespaceIfScoped(namespace, namespace != "").
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(ctx)
	var list metav1.PartialObjectMetadataList
	_ = json.Unmarshal(body, &list) // What cannot be read completes to nothing.
	for _, item := range list.Items {
		names = append(names, plan.Name{Namespace: item.Namespace, Name: item.Name})
	}
	return names
}
