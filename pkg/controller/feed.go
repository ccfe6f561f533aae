package controller

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/decide"
	"github.com/outflow-io/outflow/pkg/nudge"
)

// inbox carries news from other goroutines to the loop.
type inbox struct {
	mutex sync.Mutex
	news  []func()
	wake  nudge.Signal
}

// post has the loop call a function, in the order of posting. It never blocks.
func (b *inbox) post(news func()) {
	b.mutex.Lock()
	b.news = append(b.news, news)
	b.mutex.Unlock()
	b.wake.Raise()
}

func (b *inbox) deliver() {
	b.mutex.Lock()
	all := b.news
	b.news = nil
	b.mutex.Unlock()
	for _, news := range all {
		news()
	}
}

// feed tells the loop of one kind's objects, from a watch and from the answers to our own writes,
// and never of an older version after a newer. It keeps no objects: the loop keeps what it needs.
//
// The exported methods are the reflector's store. All else runs in the loop.
type feed struct {
	inbox  *inbox
	set    func(client.Object)
	remove func(types.NamespacedName)
	// listed, if set, is called after each complete list.
	listed func()
	// optional is true for a kind that the cluster may lack.
	optional bool

	known map[types.NamespacedName]sighting
	// watched is the newest version that the watch has brought.
	watched uint64
	synced  bool
}

func newFeed[T client.Object](set func(T), remove func(types.NamespacedName)) *feed {
	return &feed{set: func(object client.Object) { set(object.(T)) }, remove: remove}
}

type sighting struct {
	uid     types.UID
	version uint64
}

func (f *feed) Add(object any) error { return f.Update(object) }
func (f *feed) Resync() error        { return nil }

func (f *feed) Update(object any) error {
	f.inbox.post(func() {
		if object := object.(client.Object); f.advance(object) {
			f.take(object)
		}
	})
	return nil
}

func (f *feed) Delete(object any) error {
	f.inbox.post(func() {
		if object := object.(client.Object); f.advance(object) {
			f.drop(client.ObjectKeyFromObject(object))
		}
	})
	return nil
}

func (f *feed) Replace(objects []any, version string) error {
	f.inbox.post(func() {
		listed := make(map[types.NamespacedName]bool, len(objects))
		for _, object := range objects {
			object := object.(client.Object)
			listed[client.ObjectKeyFromObject(object)] = true
			f.take(object)
		}
		for key := range f.known {
			if !listed[key] {
				f.drop(key)
			}
		}
		f.watched, f.synced = decide.Version(&metav1.ObjectMeta{ResourceVersion: version}), true
		if f.listed != nil {
			f.listed()
		}
	})
	return nil
}

// advance notes a watch event, and reports whether it is news.
func (f *feed) advance(object client.Object) bool {
	f.watched = decide.Version(object)
	return f.watched > f.known[client.ObjectKeyFromObject(object)].version
}

// wrote takes the answer to a write, unless the watch has overtaken it.
func (f *feed) wrote(object client.Object) {
	if decide.Version(object) > max(f.watched, f.known[client.ObjectKeyFromObject(object)].version) {
		f.take(object)
	}
}

func (f *feed) take(object client.Object) {
	key, now := client.ObjectKeyFromObject(object), sighting{object.GetUID(), decide.Version(object)}
	before, known := f.known[key]
	if before == now {
		return
	}
	if known && before.uid != now.uid {
		f.drop(key)
	}
	f.known[key] = now
	object.SetManagedFields(nil)
	f.set(object)
}

func (f *feed) drop(key types.NamespacedName) {
	delete(f.known, key)
	f.remove(key)
}

// How long a feed waits after a failure, and after finding that its kind does not exist.
const (
	retryInterval  = 500 * time.Millisecond
	absentInterval = 5 * time.Second
)

// follow runs a feed until the context ends.
func (l *loop) follow(ctx context.Context, f *feed, source *source) {
	f.inbox, f.known = &l.inbox, map[types.NamespacedName]sighting{}
	reflector := cache.NewReflectorWithOptions(source, nil, f, cache.ReflectorOptions{
		TypeDescription: source.kind,
		Backoff:         &wait.Backoff{Duration: retryInterval, Factor: 1, Jitter: 1},
	})
	l.workers.Go(func() {
		for logged := ""; ctx.Err() == nil; {
			pause := retryInterval
			switch err := reflector.ListAndWatchWithContext(ctx); {
			case err == nil || ctx.Err() != nil:
				logged = ""
			case f.optional && apierrors.IsNotFound(err):
				_ = f.Replace(nil, "")
				pause = absentInterval
			case err.Error() != logged:
				logged = err.Error()
				l.Log.Warn("waiting for the API server", "error", err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	})
}

// source lists and watches one kind for a reflector.
type source struct {
	cache.ListWatch
	kind string
}

// IsWatchListSemanticsUnSupported has the reflector use plain lists, which every release serves.
func (*source) IsWatchListSemanticsUnSupported() bool { return true }

// source reads the objects of a list's kind, in one namespace or in all, that a selector matches.
func (l *loop) source(empty client.ObjectList, namespace, selector string) *source {
	scoped := func(raw metav1.ListOptions) (client.ObjectList, *client.ListOptions) {
		raw.LabelSelector = selector
		return empty.DeepCopyObject().(client.ObjectList),
			&client.ListOptions{Namespace: namespace, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
	}
	kind, _ := l.api.GroupVersionKindFor(empty) // Only for messages. A list of an unknown kind fails too.
	return &source{kind: kind.Kind, ListWatch: cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			// A new leader must see all that the last one wrote, so no list may come from a stale cache.
			raw.ResourceVersion = ""
			list, options := scoped(raw)
			return list, l.api.List(ctx, list, options)
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, options := scoped(raw)
			return l.api.Watch(ctx, list, options)
		},
	}}
}
