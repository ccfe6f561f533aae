package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/outflow-io/outflow/pkg/agent/inspect"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/query"
)

// openInspector prepares what looks at the node for queries and metrics.
func (a *Agent) openInspector() {
	a.visits = make(chan func())
	a.inspector = &inspect.Inspector{Settings: a.Settings, Datapath: a.Datapath, Version: a.Version, Visit: a.visit}
	a.metrics.registry.MustRegister(a.inspector.Collector())
}

func (a *Agent) answerQueries(ctx context.Context) {
	(&query.Server{Client: a.api.Outflow(), Node: a.Node, Answer: a.inspector.Answer}).Run(ctx)
}

// visit has the loop run a function between two passes.
func (a *Agent) visit(ctx context.Context, look func(*plan.Planner, inspect.State)) error {
	done := make(chan error, 1)
	visit := func() {
		if !a.informed {
			done <- fmt.Errorf("it has no plan yet: %w", a.awaitedAPI())
			return
		}
		look(a.planner, a.state())
		done <- nil
	}
	select {
	case a.visits <- visit:
		return <-done
	case <-ctx.Done():
		return errors.New("its loop is busy, most likely waiting for an ovs-vswitchd that hangs")
	}
}

func (a *Agent) state() inspect.State {
	state := inspect.State{
		Waiting: a.health.Load().waiting, Problems: a.problems(nil), Keeper: a.keeper,
		Uplink: a.uplink, Routing: host.Routing(a.Settings, a.planner, a.dead), Attached: a.network.attached,
		Forwarded: a.forwarded, Chained: a.chained,
	}
	if a.ovs.conn != nil {
		state.OVSDir, state.Database = a.ovs.dir, a.ovs.db
	}
	return state
}
