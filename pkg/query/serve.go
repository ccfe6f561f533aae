package query

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

const (
	// atOnce is how many queries a node works on. Others wait their turn.
	atOnce = 2
	// The pause between watches doubles up to maxPause while the API server refuses them.
	minPause, maxPause = 500 * time.Millisecond, 30 * time.Second
)

// An Answerer writes the values that answer a question.
type Answerer func(ctx context.Context, spec v1beta1.QuerySpec, out *json.Encoder) error

// Server answers the queries to one node.
type Server struct {
	// Client is for Outflow's API group.
	Client rest.Interface
	Node   string
	Answer Answerer
	// Lifetime takes the place of the default two minutes.
	Lifetime time.Duration

	turns chan struct{}
	// open maps a query's UID to the context.CancelFunc that ends the work on it.
	open    sync.Map
	workers sync.WaitGroup
}

// Run serves until the context ends.
func (s *Server) Run(ctx context.Context) {
	defer s.workers.Wait()
	s.turns = make(chan struct{}, atOnce)
	if s.Lifetime == 0 {
		s.Lifetime = lifetime
	}
	for pause := minPause; ; {
		err := s.watch(ctx)
		if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			pause = minPause // The agent's loop reports a lost API server.
		} else if pause < maxPause {
			if pause = min(2*pause, maxPause); pause == maxPause {
				slog.Warn("Cannot watch EgressQueries, so the operator's commands get no answer", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

func (s *Server) watch(ctx context.Context) error {
	// A watch from version 0 begins with the objects that exist.
	events, err := s.Client.Get().Resource(resource).VersionedParams(&metav1.ListOptions{
		Watch: true, ResourceVersion: "0", FieldSelector: fields.OneTermEqualSelector("spec.node", s.Node).String(),
	}, metav1.ParameterCodec).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		query, ok := event.Object.(*v1beta1.EgressQuery)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		if cancel, open := s.open.Load(query.UID); open && event.Type == watch.Deleted {
			cancel.(context.CancelFunc)()
		} else if !open && event.Type == watch.Added {
			s.begin(ctx, query)
		}
	}
	return nil
}

// begin answers a query, unless an earlier agent has begun to, and deletes it if its asker does not.
func (s *Server) begin(ctx context.Context, query *v1beta1.EgressQuery) {
	work, cancel := context.WithTimeout(ctx, s.Lifetime)
	s.open.Store(query.UID, cancel)
	s.workers.Go(func() {
		defer s.open.Delete(query.UID)
		defer cancel()
		if query.Status.Page == 0 {
			s.answer(work, query)
		}
		if <-work.Done(); errors.Is(work.Err(), context.DeadlineExceeded) {
			s.Client.Delete().Resource(resource).Name(query.Name).Do(ctx) // After a failure, the next watch brings it back.
		}
	})
}

func (s *Server) answer(ctx context.Context, query *v1beta1.EgressQuery) {
	out := &pager{send: func(status v1beta1.QueryStatus) error { return s.write(ctx, query.Name, status) }}
	done := make(chan error, 1)
	go func() { done <- s.work(ctx, query.Spec, out) }()
	for {
		select {
		case <-time.After(heartbeat):
			out.beat()
		case failure := <-done:
			if err := out.finish(failure); err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
				slog.Warn("Cannot answer a query", "query", query.Name, "error", err)
			}
			return
		}
	}
}

func (s *Server) work(ctx context.Context, spec v1beta1.QuerySpec, out *pager) (err error) {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Looking at a node must never cost it its agent.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it failed on this query, which is a bug: %v", cause)
		}
	}()
	compressor, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // The level is valid.
	if err := s.Answer(ctx, spec, json.NewEncoder(compressor)); err != nil {
		return err
	}
	return compressor.Close()
}

func (s *Server) write(ctx context.Context, name string, status v1beta1.QueryStatus) error {
	page, err := json.Marshal(status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, page)
	return s.Client.Patch(types.JSONPatchType).Resource(resource).Name(name).SubResource("status").Body(patch).Do(ctx).Error()
}

// pager cuts a stream into pages. After a page is lost it sends no more.
type pager struct {
	send func(v1beta1.QueryStatus) error

	mu     sync.Mutex
	buffer []byte
	page   int32
	err    error
}

func (p *pager) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.page >= maxPages-1 {
		return 0, errors.New("the answer is too long: narrow the question")
	}
	if p.buffer = append(p.buffer, data...); len(p.buffer) >= pageSize {
		p.flush(v1beta1.QueryStatus{})
	}
	return len(data), p.err
}

// beat shows the asker that the work goes on.
func (p *pager) beat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.page < maxPages-1 {
		p.flush(v1beta1.QueryStatus{})
	}
}

func (p *pager) finish(failure error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := v1beta1.QueryStatus{Done: true}
	if failure != nil {
		last.Error = failure.Error()
	}
	p.flush(last)
	return p.err
}

func (p *pager) flush(status v1beta1.QueryStatus) {
	p.page++
	if status.Page, status.Data = p.page, p.buffer; p.err == nil {
		p.err = p.send(status)
	}
	p.buffer = p.buffer[:0]
}
