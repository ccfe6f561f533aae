package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

// ledger is the leader's memory of the allocations. Decisions build on what was decided, never
// on what the watch has shown so far, so a slow write or watch cannot give an address twice. The
// API server's copy is brought into line with it, which also undoes edits by others.
type ledger struct {
	wanted map[string]*decide.Record
	// leaving were given up, and may still be on the API server or on their way there.
	leaving map[string]*decide.Record
	stored  map[string]*storedRecord
}

type storedRecord struct {
	*v1beta1.EgressAddress
	// version is the resource version at which this spec was first seen.
	version uint64
	// deleted is true once the API server has accepted its deletion.
	deleted bool
}

func newLedger() ledger {
	return ledger{wanted: map[string]*decide.Record{}, leaving: map[string]*decide.Record{}, stored: map[string]*storedRecord{}}
}

// observe takes a record from the API server, and reports whether it is new to the ledger, as
// one from an earlier leader or from a backup is.
func (g *ledger) observe(object *v1beta1.EgressAddress) (foreign bool) {
	if previous := g.stored[object.Name]; previous != nil && previous.Generation == object.Generation {
		previous.EgressAddress = object
	} else {
		g.stored[object.Name] = &storedRecord{EgressAddress: object, version: decide.Version(object)}
	}
	if g.wanted[object.Name] != nil || g.leaving[object.Name] != nil {
		return false
	}
	g.wanted[object.Name] = &decide.Record{Name: object.Name, Spec: object.Spec}
	return true
}

// forget takes a deletion. A record that nodes serve is created again. One that only waits for
// its owner or its gateway is let go, which is how an admin cuts the grace period short.
func (g *ledger) forget(name string) {
	delete(g.stored, name)
	delete(g.leaving, name)
	if record := g.wanted[name]; record != nil && len(record.Spec.Nodes)+len(record.Spec.Hops) == 0 {
		delete(g.wanted, name)
	}
}

// snapshot returns the records for a decision. busy says whether a write of one is under way.
func (g *ledger) snapshot(busy func(name string) bool) (wanted, leaving []*decide.Record) {
	wanted = make([]*decide.Record, 0, len(g.wanted))
	for name, record := range g.wanted {
		record.Version = 0
		if stored := g.stored[name]; stored != nil && decide.SameSpec(&stored.Spec, &record.Spec) {
			record.Version = stored.version
		}
		wanted = append(wanted, record)
	}
	for name, record := range g.leaving {
		if g.stored[name] == nil && !busy(name) {
			delete(g.leaving, name)
		} else {
			leaving = append(leaving, record)
		}
	}
	return wanted, leaving
}

func (g *ledger) want(record *decide.Record) {
	g.wanted[record.Name] = record
	delete(g.leaving, record.Name)
}

// replace makes these the wanted records, and the others leave.
func (g *ledger) replace(records []*decide.Record) {
	previous := g.wanted
	g.wanted = make(map[string]*decide.Record, len(records))
	for _, record := range records {
		g.want(record)
	}
	for name, record := range previous {
		if g.wanted[name] == nil {
			g.leaving[name] = record
		}
	}
}

func recordTarget(name string) target {
	return target{"an EgressAddress", types.NamespacedName{Name: name}}
}

func (l *loop) recordWrites() []*write {
	var writes []*write
	for name := range l.ledger.leaving {
		stored := l.ledger.stored[name]
		if stored == nil {
			// It was never written, or is being written now. The next decision sees which.
			l.pace.soon()
		} else if !stored.deleted {
			object := stored.DeepCopy()
			writes = append(writes, &write{target: recordTarget(name), send: l.deleting(object), done: func() {
				stored.deleted = true
				l.Log.Info("released", "address", name)
			}})
		}
	}
	for _, record := range l.ledger.wanted {
		if w := l.recordWrite(record); w != nil {
			writes = append(writes, w)
		}
	}
	return writes
}

// recordWrite returns the write that a record needs, or nil.
func (l *loop) recordWrite(record *decide.Record) *write {
	if record.Version != 0 {
		return nil
	}
	before := &v1beta1.EgressAddress{ObjectMeta: metav1.ObjectMeta{Name: record.Name}}
	if stored := l.ledger.stored[record.Name]; stored != nil {
		before = stored.EgressAddress
	}
	return &write{
		target: recordTarget(record.Name),
		feed:   l.feeds.addresses,
		send: func(ctx context.Context) (client.Object, error) {
			object := before.DeepCopy()
			object.Spec = *record.Spec.DeepCopy()
			return l.save(ctx, object)
		},
		done: func() { l.announceRecord(&before.Spec, record) },
	}
}
