// Package query carries a command's question to a node's agent, and the answer back, through an
// EgressQuery. So a command needs nothing but a kubeconfig, no agent listens on the network, and
// RBAC decides who may look inside a node.
//
// An answer is a stream of JSON values of any length. It is compressed and cut into pages that fit
// an etcd object. The agent writes one page after another into the status, and a watch, which
// misses no version of an object, delivers them all.
package query

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

const (
	resource = "egressqueries"
	// pageSize leaves room for base64 within etcd's 1.5 MiB.
	pageSize = 512 << 10
	// maxPages bounds what one answer can put into etcd's history.
	maxPages = 256
	// heartbeat is the longest that a working agent stays silent.
	heartbeat = time.Second
	// lifetime is how long an agent works on a query, and when it deletes one that was left behind.
	lifetime = 2 * time.Minute
)

// AgentError says that the question reached the API server, and the agent did not or could not answer.
type AgentError struct{ Node, Why string }

func (e AgentError) Error() string { return "the agent of " + e.Node + " " + e.Why }

// Asker asks agents.
type Asker struct {
	// Client is for Outflow's API group.
	Client rest.Interface
	// Patience is how long an agent may be silent.
	Patience time.Duration
}

// Ask yields the values of an answer. An error is the last thing yielded. Breaking off stops the agent.
func Ask[T any](ctx context.Context, asker Asker, spec v1beta1.QuerySpec) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := asker.exchange(ctx, spec, func(answer *json.Decoder) error {
			for {
				var value T
				if err := answer.Decode(&value); err != nil || !yield(value, nil) {
					return err
				}
			}
		})
		if err != nil && !errors.Is(err, io.EOF) {
			yield(*new(T), err)
		}
	}
}

// All collects an answer.
func All[T any](ctx context.Context, asker Asker, spec v1beta1.QuerySpec) (values []T, err error) {
	for value, err := range Ask[T](ctx, asker, spec) {
		if err != nil {
			return values, err
		}
		values = append(values, value)
	}
	return values, nil
}

// One returns an answer that is a single value.
func One[T any](ctx context.Context, asker Asker, spec v1beta1.QuerySpec) (value T, err error) {
	for value, err = range Ask[T](ctx, asker, spec) {
		return value, err
	}
	return value, fmt.Errorf("the agent of %s gave an empty answer", spec.Node)
}

func (a Asker) exchange(ctx context.Context, spec v1beta1.QuerySpec, read func(*json.Decoder) error) error {
	query, err := a.create(ctx, spec)
	if err != nil {
		return err
	}
	defer a.delete(ctx, query.Name)

	events, err := a.Client.Get().Resource(resource).VersionedParams(&metav1.ListOptions{
		Watch: true, ResourceVersion: query.ResourceVersion,
		FieldSelector: fields.OneTermEqualSelector("metadata.name", query.Name).String(),
	}, metav1.ParameterCodec).Watch(ctx)
	if err != nil {
		return fmt.Errorf("wait for the agent of %s: %w", spec.Node, err)
	}
	defer events.Stop()

	// The watch is drained at its own pace, since the API server ends one that lags.
	answer := &pages{queue: make(chan []byte, maxPages)}
	go func() {
		defer close(answer.queue)
		answer.end = a.receive(ctx, spec.Node, events, answer.queue)
	}()
	plain, err := gzip.NewReader(answer)
	if err != nil {
		return err
	}
	return read(json.NewDecoder(plain))
}

// create makes the node's EgressTunnel the query's owner, so that Kubernetes collects a query whose
// node has gone.
func (a Asker) create(ctx context.Context, spec v1beta1.QuerySpec) (*v1beta1.EgressQuery, error) {
	query := &v1beta1.EgressQuery{ObjectMeta: metav1.ObjectMeta{GenerateName: "query-"}, Spec: spec}
	var tunnel v1beta1.EgressTunnel
	switch err := a.Client.Get().Resource("egresstunnels").Name(spec.Node).Do(ctx).Into(&tunnel); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("no EgressTunnel is named %q: there is no such node, or Outflow's controller has not seen it", spec.Node)
	case err == nil:
		query.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: v1beta1.GroupVersion.String(), Kind: "EgressTunnel", Name: tunnel.Name, UID: tunnel.UID,
		}}
	case !apierrors.IsForbidden(err):
		return nil, err
	}
	created := &v1beta1.EgressQuery{} // Other askers may share what the spec points to.
	if err := a.Client.Post().Resource(resource).Body(query).Do(ctx).Into(created); err != nil {
		return nil, fmt.Errorf("ask the agent of %s: %w", spec.Node, err)
	}
	return created, nil
}

// delete also runs after an interrupt. If it fails, the agent deletes the query later.
func (a Asker) delete(ctx context.Context, name string) {
	a.Client.Delete().Resource(resource).Name(name).Timeout(5 * time.Second).Do(context.WithoutCancel(ctx))
}

// receive queues the pages' data, and returns io.EOF after the last.
func (a Asker) receive(ctx context.Context, node string, events watch.Interface, queue chan<- []byte) error {
	for next := int32(1); ; {
		var event watch.Event
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(a.Patience):
			return AgentError{node, fmt.Sprintf("gave no answer within %s: it is down, or cut off from the API server", a.Patience)}
		case event = <-events.ResultChan():
		}
		query, ok := event.Object.(*v1beta1.EgressQuery)
		if ok && event.Type == watch.Modified && query.Status.Page < next {
			continue // Only the metadata has changed.
		}
		if !ok || event.Type != watch.Modified || query.Status.Page != next || next > maxPages {
			return fmt.Errorf("the answer of %s broke off at page %d: try again", node, next)
		}
		queue <- query.Status.Data
		switch next++; {
		case query.Status.Error != "":
			return AgentError{node, "cannot answer: " + query.Status.Error}
		case query.Status.Done:
			return io.EOF
		}
	}
}

// pages reads the queued pages as one stream.
type pages struct {
	queue chan []byte
	// end is set before the queue is closed.
	end  error
	page bytes.Reader
}

func (p *pages) Read(into []byte) (int, error) {
	for p.page.Len() == 0 {
		data, ok := <-p.queue
		if !ok {
			return 0, p.end
		}
		p.page.Reset(data)
	}
	return p.page.Read(into)
}
