package agent

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/agent/api"
	"github.com/outflow-io/outflow/pkg/agent/journal"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/nudge"
)

// report is what the loop has to say.
type report struct {
	status v1beta1.TunnelStatus
	// tunnel is the UID of the EgressTunnel, if it is known to exist.
	tunnel    types.UID
	connected bool
	// gate is nil if it has not changed.
	gate *cni.Gate
}

// reporter does the loop's slow writing: first to the disk, then to the API server. So whatever
// a node has reported as applied also holds after it has lost power.
type reporter struct {
	api     *api.Client
	journal *journal.Journal
	dirs    cni.Dirs
	posted  nudge.Signal

	mu     sync.Mutex
	latest report
	gate   *cni.Gate
}

// minPause is the least time between two writes. After a slow one the pause is longer, so that
// many agents together cannot overload the API server.
const minPause = 50 * time.Millisecond

func newReporter(client *api.Client, journal *journal.Journal, dirs cni.Dirs) *reporter {
	return &reporter{api: client, journal: journal, dirs: dirs, posted: nudge.New()}
}

func (r *reporter) post(next report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next.gate != nil {
		r.gate, next.gate = next.gate, nil
	}
	r.latest = next
	r.posted.Raise()
}

func (r *reporter) run(ctx context.Context) {
	var sent report
	var saved *cni.Gate
	var fault string
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.posted: // At every tick, so a failure is tried again.
		}
		r.mu.Lock()
		next, gate := r.latest, r.gate
		r.mu.Unlock()

		began, err := time.Now(), r.journal.Sync()
		if gate != saved && !reflect.DeepEqual(gate, saved) {
			err = errors.Join(err, r.dirs.SaveGate(*gate))
		}
		if err == nil {
			saved = gate
		} else {
			next.status.Applied = sent.status.Applied
			next.status.Problems = []v1beta1.Problem{{Reason: "StateNotSaved", Message: oneLine(err)}}
		}
		if !next.connected || next.tunnel == "" {
			sent.connected = false
			continue
		}
		if reflect.DeepEqual(next, sent) {
			continue
		}
		if err := r.api.Report(ctx, next.status); err == nil {
			sent, fault = next, ""
		} else if ctx.Err() == nil && err.Error() != fault {
			fault = err.Error()
			slog.Warn("Cannot report the node's status; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(max(minPause, 5*time.Since(began)), time.Second)):
		}
	}
}
