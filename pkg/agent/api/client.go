// Package api is the agent's link to the API server: its watches, its lease and its status.
//
// They share one fate. When the lease cannot be renewed, or a watch cannot connect, all
// connections are closed and everything is listed anew. So the agent knows whether its lists are
// fresh, and after an outage never waits on a dead connection or on a long back-off.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/nudge"
)

const (
	// requestTimeout lets a gateway know that it has lost the API before its lease has run out.
	requestTimeout = 5 * time.Second
	retryPause     = 500 * time.Millisecond
)

// Client follows the API server for one node.
type Client struct {
	node, namespace       string
	gatewayLease          time.Duration
	core, leases, outflow *rest.RESTClient
	dialer                *connrotation.Dialer
	inbox                 *inbox
}

// New returns a Client that calls wake when there is News. It connects in Run.
func New(config *rest.Config, node, namespace string, gatewayLease time.Duration, wake func()) (*Client, error) {
	c := &Client{
		node: node, namespace: namespace, gatewayLease: gatewayLease,
		inbox: &inbox{node: node, wake: wake, roleChanged: nudge.New()},
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.Pod{}, &corev1.PodList{}, &corev1.Namespace{}, &corev1.NamespaceList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	if err := errors.Join(coordinationv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return nil, err
	}

	config = rest.CopyConfig(config)
	c.dialer = connrotation.NewDialer((&net.Dialer{Timeout: requestTimeout}).DialContext)
	config.Dial, config.QPS = c.dialer.DialContext, -1
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	http, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client := func(path string, version schema.GroupVersion, contentType string) *rest.RESTClient {
		own := *config
		own.APIPath, own.GroupVersion, own.ContentType = path, &version, contentType
		client, failure := rest.RESTClientForConfigAndClient(&own, http)
		err = errors.Join(err, failure)
		return client
	}
	c.core = client("/api", corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf)
	c.leases = client("/apis", coordinationv1.SchemeGroupVersion, runtime.ContentTypeProtobuf)
	c.outflow = client("/apis", v1beta1.GroupVersion, runtime.ContentTypeJSON)
	return c, err
}

// Outflow returns the client of our API group. Its connections share the fate of the watches.
func (c *Client) Outflow() rest.Interface { return c.outflow }

// News returns what has happened since the last call.
func (c *Client) News() News { return c.inbox.take() }

// Run connects, and connects again, until the context ends.
func (c *Client) Run(ctx context.Context) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		fault := c.follow(ctx)
		c.dialer.CloseAll()
		c.inbox.change(func() { c.inbox.news.Fresh, c.inbox.news.Fault = false, fault })
	}, retryPause, 1, true)
}

// follow runs the watches for as long as the lease can be renewed.
func (c *Client) follow(ctx context.Context) error {
	period, err := c.renew(ctx)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer fail(nil)

	sources := c.sources()
	c.inbox.change(func() {
		c.inbox.unlisted = map[Scope]bool{c.peers(false).scope: true}
		for _, source := range sources {
			c.inbox.unlisted[source.scope] = true
		}
	})
	for _, source := range sources {
		watches.Go(func() { source.run(ctx, c.inbox, fail) })
	}
	stopPeers := c.watchPeers(ctx, fail)
	defer func() { stopPeers() }()
	for err == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.inbox.roleChanged:
			stopPeers()
			stopPeers = c.watchPeers(ctx, fail)
		case <-time.After(period):
		}
		period, err = c.renew(ctx)
	}
	return err
}

// renew writes the lease and says when to do so again. A gateway's is short, because its
// addresses must move before routers forget them.
func (c *Client) renew(ctx context.Context) (time.Duration, error) {
	period, seconds := 20*time.Second, int32(60)
	if c.inbox.isGateway() {
		period, seconds = 2*time.Second, int32(c.gatewayLease.Seconds())
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: v1beta1.AgentLeasePrefix + c.node},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &c.node, LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro())},
	}
	err := replace(ctx, c.leases.Patch(types.JSONPatchType).Namespace(c.namespace).Resource("leases").Name(lease.Name), "/spec", lease.Spec)
	if apierrors.IsNotFound(err) {
		err = c.leases.Post().Namespace(c.namespace).Resource("leases").Body(lease).Do(ctx).Error()
	}
	if err != nil {
		return 0, fmt.Errorf("renew lease %s/%s: %w", c.namespace, lease.Name, err)
	}
	return period, nil
}

// NodeAnnotations reads those of the node's Node, from the API server's cache.
func (c *Client) NodeAnnotations(ctx context.Context) (map[string]string, error) {
	var node corev1.Node
	if err := c.core.Get().Resource("nodes").Name(c.node).Param("resourceVersion", "0").Do(ctx).Into(&node); err != nil {
		return nil, fmt.Errorf("read Node %s: %w", c.node, err)
	}
	return node.Annotations, nil
}

// Report replaces the status of the node's EgressTunnel.
func (c *Client) Report(ctx context.Context, status v1beta1.TunnelStatus) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := c.outflow.Patch(types.JSONPatchType).Resource("egresstunnels").Name(c.node).SubResource("status")
	if err := replace(ctx, request, "/status", status); err != nil {
		return fmt.Errorf("write the status of EgressTunnel %s: %w", c.node, err)
	}
	return nil
}

func replace[T coordinationv1.LeaseSpec | v1beta1.TunnelStatus](ctx context.Context, request *rest.Request, path string, value T) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value T      `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"add", path, value}})
	if err != nil {
		return err
	}
	return request.Body(patch).Do(ctx).Error()
}
