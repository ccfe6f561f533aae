package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// target is what a write changes. A target has at most one write under way.
type target struct {
	what string
	types.NamespacedName
}

// write is one request to the API server.
type write struct {
	target
	send request
	// feed, if set, takes the answer.
	feed *feed
	// done, if set, runs in the loop after a success.
	done func()
	// delay holds the write back until its target has needed one for so long.
	delay time.Duration

	wanted   time.Time
	retry    time.Time
	failures int
}

func (w *write) due() time.Time {
	if due := w.wanted.Add(w.delay); due.After(w.retry) {
		return due
	}
	return w.retry
}

// lane is a queue of writes of one rank. Each decision refills it, so nothing in it is older
// than the last decision.
type lane struct {
	// width is how many writes may be under way.
	width int
	busy  map[target]bool
	// latest has the write that counts for each target, and queue has those to send, in order.
	latest map[target]*write
	queue  []*write
	// held are the writes that are not due, and the first is due at release.
	held    []*write
	release time.Time
}

func newLane(width int) *lane {
	return &lane{width: width, busy: map[target]bool{}, latest: map[target]*write{}}
}

// refill replaces the waiting writes.
func (q *lane) refill(writes []*write, now time.Time) {
	previous := q.latest
	q.latest, q.queue, q.held, q.release = make(map[target]*write, len(writes)), nil, nil, time.Time{}
	for _, w := range writes {
		q.add(w, now)
		if old := previous[w.target]; old != nil {
			w.wanted, w.retry, w.failures = old.wanted, old.retry, old.failures
		}
	}
}

// add queues a write. One whose target is busy is dropped: the answer will cause a new decision.
func (q *lane) add(w *write, now time.Time) {
	if !q.busy[w.target] {
		w.wanted, q.latest[w.target], q.queue = now, w, append(q.queue, w)
	}
}

// next takes the first write that is due, if the lane has room for it.
func (q *lane) next(now time.Time) *write {
	if len(q.held) > 0 && !q.release.After(now) {
		q.queue, q.held, q.release = append(q.queue, q.held...), nil, time.Time{}
	}
	for len(q.queue) > 0 && len(q.busy) < q.width {
		w := q.queue[0]
		q.queue[0], q.queue = nil, q.queue[1:]
		switch due := w.due(); {
		case q.latest[w.target] != w:
		case due.After(now):
			q.held, q.release = append(q.held, w), earlier(q.release, due)
		default:
			delete(q.latest, w.target)
			q.busy[w.target] = true
			return w
		}
	}
	return nil
}

// outbox ranks the writes. Traffic waits for allocations, people wait for statuses, and nobody
// waits for annotations and events.
type outbox struct {
	allocations, statuses, notes, events *lane
	// yield is until when annotations and events stay out of the way, and spell is when the
	// writes that they yield to began.
	yield, spell time.Time
	// logged is when a failure was last logged.
	logged time.Time
}

func newOutbox() outbox {
	return outbox{allocations: newLane(16), statuses: newLane(16), notes: newLane(2), events: newLane(2)}
}

const (
	// Annotations and events wait for a quiet moment, but not for longer than maxYield.
	quiet        = 100 * time.Millisecond
	maxYield     = 20 * time.Second
	writeTimeout = 10 * time.Second
)

// dispatch starts the writes that can go now, and returns when to call it again, if ever.
func (l *loop) dispatch() (again time.Time) {
	out, now := &l.outbox, time.Now()
	for _, q := range []*lane{out.allocations, out.statuses} {
		if l.drain(q, now) {
			if now.After(out.yield) {
				out.spell = now
			}
			out.yield = now.Add(quiet)
		}
		again = earlier(again, q.release)
		if len(q.queue) > 0 {
			return time.Time{} // The lane is full, so an answer will wake the loop.
		}
	}
	if now.Before(out.yield) && now.Sub(out.spell) < maxYield {
		return earlier(again, out.yield)
	}
	l.drain(out.notes, now)
	l.drain(out.events, now)
	return earlier(again, out.notes.release)
}

// drain starts a lane's writes until it is full, and reports whether it started any.
func (l *loop) drain(q *lane, now time.Time) (started bool) {
	for w := q.next(now); w != nil; w = q.next(now) {
		started = true
		l.workers.Go(func() {
			ctx, cancel := context.WithTimeout(l.term, writeTimeout)
			defer cancel()
			object, err := w.send(ctx)
			l.inbox.post(func() { l.finish(q, w, object, err) })
		})
	}
	return started
}

// finish takes the answer to a write. A failed one is not sent again as it is: the next decision
// makes a fresh one, which inherits its backoff. An event has one try.
func (l *loop) finish(q *lane, w *write, object client.Object, err error) {
	delete(q.busy, w.target)
	if err == nil {
		if w.feed != nil && object != nil {
			w.feed.wrote(object)
		}
		if w.done != nil {
			w.done()
		}
	} else {
		l.logFailure(w, err)
	}
	if q == l.outbox.events {
		return
	}
	if err != nil {
		w.retry = time.Now().Add(20 * time.Millisecond << min(w.failures, 8))
		w.failures++
		q.latest[w.target] = w
	}
	l.pace.soon()
}

// logFailure leaves out the races that a watch soon settles. An outage fails every write alike,
// so it logs at most one failure a second.
func (l *loop) logFailure(w *write, err error) {
	raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if raced && w.failures < 4 || l.term.Err() != nil || time.Since(l.outbox.logged) < time.Second {
		return
	}
	l.outbox.logged = time.Now()
	l.Log.Warn("cannot write "+w.what, "namespace", w.Namespace, "name", w.Name, "error", err)
}
