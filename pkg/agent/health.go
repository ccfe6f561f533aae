package agent

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// stuck is how long a pass may take before the agent counts as hung.
const stuck = 3 * time.Minute

// health is the outcome of the last pass.
type health struct {
	at      time.Time
	waiting error
}

// setHealth also logs what the agent waits for, once for each cause.
func (a *Agent) setHealth(waiting error) {
	before := a.health.Swap(&health{time.Now(), waiting}).waiting
	switch {
	case waiting == nil && before != nil:
		slog.Info("Ready", "node", a.Node)
	case waiting != nil && (before == nil || before.Error() != waiting.Error()):
		slog.Info("Not ready", "reason", oneLine(waiting))
	}
}

// HealthHandler serves /healthz, which fails if the loop hangs, and /readyz, which says what the
// agent is waiting for.
func (a *Agent) HealthHandler() *http.ServeMux {
	mux := http.NewServeMux()
	serve := func(path string, check func(*health) error) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			if err := check(a.health.Load()); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			_, _ = fmt.Fprintln(w, "ok") // The status code is the answer.
		})
	}
	serve("/readyz", func(h *health) error { return h.waiting })
	serve("/healthz", func(h *health) error {
		if since := time.Since(h.at); since > stuck {
			return fmt.Errorf("no pass has ended for %s", since.Round(time.Second))
		}
		return nil
	})
	return mux
}
