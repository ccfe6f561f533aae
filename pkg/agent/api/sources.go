package api

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
)

// source is one watch.
type source struct {
	scope    Scope
	client   *rest.RESTClient
	resource string
	example  runtime.Object
	fields   fields.Selector
	labels   string
}

// sources lists the watches that every agent has. None grows with the cluster's pods.
func (c *Client) sources() []source {
	all := func(kind plan.ObjectKind, client *rest.RESTClient, resource string, example runtime.Object) source {
		return source{scope: Scope{Kind: kind}, client: client, resource: resource, example: example, fields: fields.Everything()}
	}
	pods := all(plan.PodObjects, c.core, "pods", &corev1.Pod{})
	pods.fields = fields.OneTermEqualSelector("spec.nodeName", c.node)
	own := all(plan.TunnelObjects, c.outflow, "egresstunnels", &v1beta1.EgressTunnel{})
	own.scope.Only, own.fields = c.node, fields.OneTermEqualSelector("metadata.name", c.node)
	return []source{
		pods, own,
		all(plan.NamespaceObjects, c.core, "namespaces", &corev1.Namespace{}),
		all(plan.PolicyObjects, c.outflow, "egresspolicies", &v1beta1.EgressPolicy{}),
		all(plan.ClusterPolicyObjects, c.outflow, "egressclusterpolicies", &v1beta1.EgressClusterPolicy{}),
		all(plan.AddressObjects, c.outflow, "egressaddresses", &v1beta1.EgressAddress{}),
		all(plan.ClusterInfoObjects, c.outflow, "egressclusterinfos", &v1beta1.EgressClusterInfo{}),
	}
}

// peers is the watch of other nodes' tunnels. Only a gateway needs them all, so the API server's
// work grows with gateways times nodes, not with the square of the nodes.
func (c *Client) peers(gateway bool) source {
	peers := source{
		scope: Scope{Kind: plan.TunnelObjects, Except: c.node}, client: c.outflow, resource: "egresstunnels",
		example: &v1beta1.EgressTunnel{}, fields: fields.OneTermNotEqualSelector("metadata.name", c.node),
	}
	if !gateway {
		peers.labels = v1beta1.GatewayLabel + "=true"
	}
	return peers
}

// watchPeers starts that watch once the node's role is known: a gateway that took the shorter
// list for the whole would drop its sources.
func (c *Client) watchPeers(ctx context.Context, fail func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if gateway, err := c.role(ctx); err == nil {
			c.peers(gateway).run(ctx, c.inbox, fail)
		} else if ctx.Err() == nil {
			fail(err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *Client) role(ctx context.Context) (gateway bool, err error) {
	var tunnel v1beta1.EgressTunnel
	err = c.outflow.Get().Resource("egresstunnels").Name(c.node).Timeout(requestTimeout).Do(ctx).Into(&tunnel)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read EgressTunnel %s: %w", c.node, err)
	}
	return tunnel.Labels[v1beta1.GatewayLabel] == "true", nil
}

func (s source) run(ctx context.Context, in *inbox, fail func(error)) {
	plain := cache.NewFilteredListWatchFromClient(s.client, s.resource, metav1.NamespaceAll, func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = s.fields.String(), s.labels
	})
	check := func(err error, mendable bool) error {
		if err != nil && !mendable && ctx.Err() == nil {
			fail(fmt.Errorf("watch %s: %w", s.resource, err))
		}
		return err
	}
	checked := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = "" // A lagging server's list would take the node back in time.
			}
			list, err := plain.ListWithContext(ctx, options)
			return list, check(err, apierrors.IsResourceExpired(err))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := plain.WatchWithContext(ctx, options)
			var refusal apierrors.APIStatus // After one, the reflector lists.
			return events, check(err, errors.As(err, &refusal))
		},
	}
	// What matters of the reflector's complaints is logged once, as the connection's fault.
	quiet := klog.NewContext(ctx, logr.Discard())
	cache.NewReflectorWithOptions(checked, s.example, store{in, s.scope}, cache.ReflectorOptions{Name: s.resource}).RunWithContext(quiet)
}
