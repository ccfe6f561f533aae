// Package inspect looks at what a node really does, for the operator's commands and for metrics.
//
// It changes nothing. It borrows the agent's loop only to copy the plan, and then reads the switch,
// nftables, routing and conntrack over connections of its own.
package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/bridge"
	"github.com/outflow-io/outflow/pkg/cni/chain"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host/forward"
	"github.com/outflow-io/outflow/pkg/host/routing"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/pkg/unixctl"
)

// patience bounds the wait for the loop, and a call to ovs-vswitchd that should be quick.
const patience = 5 * time.Second

// State is what the agent's loop knows besides the plan. Any goroutine may read it.
type State struct {
	// Waiting is why the agent is not ready, if it is not.
	Waiting  error
	Problems []plan.Problem
	Keeper   *failover.Keeper

	// OVSDir has the sockets of Open vSwitch. It is empty, and Database nil, while that is away.
	OVSDir   string
	Database *bridge.Client

	Uplink    routing.Link
	Routing   routing.Config
	Attached  []routing.Attachment
	Forwarded forward.Result
	Chained   chain.Result
}

// Inspector looks at one node.
type Inspector struct {
	Settings settings.Settings
	// Datapath is "system" or "netdev".
	Datapath string
	Version  string
	// Visit runs a function between two passes of the loop, once there is a plan.
	Visit func(context.Context, func(*plan.Planner, State)) error

	census census
}

// view is a node at one moment.
type view struct {
	*explain.Plan
	State
	*Inspector
	// Settings is here because both of the above have it.
	Settings settings.Settings
}

// look copies the plan. The optional also runs in the loop too, so it must be quick.
func (in *Inspector) look(ctx context.Context, also func(*plan.Planner)) (*view, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	v := &view{Inspector: in, Settings: in.Settings}
	return v, in.Visit(ctx, func(planner *plan.Planner, state State) {
		v.Plan, v.State = explain.Snapshot(in.Settings, planner), state
		if also != nil {
			also(planner)
		}
	})
}

// Answer is a query.Answerer.
func (in *Inspector) Answer(ctx context.Context, spec v1beta1.QuerySpec, out *json.Encoder) error {
	if spec.Trace != nil {
		return in.trace(ctx, *spec.Trace, out)
	}
	v, err := in.look(ctx, nil)
	switch {
	case err != nil:
		return err
	case spec.Arrival != nil:
		return v.arrival(ctx, *spec.Arrival, out)
	case spec.Flows != nil:
		return v.flows(ctx, *spec.Flows, out)
	case spec.Connections != nil:
		return v.connections(ctx, *spec.Connections, out)
	case spec.Senders != nil:
		return v.senders(spec.Senders, out)
	case spec.Checks != nil:
		return out.Encode(v.examine(ctx))
	default:
		return errors.New("it does not know this question: use a command of the agent's version")
	}
}

func (v *view) senders(packets []v1beta1.Packet, out *json.Encoder) error {
	for _, in := range packets {
		packet, err := explain.ParsePacket(in)
		if err == nil {
			err = out.Encode(v.Sender(packet, v.up))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *view) switchAway() error {
	if v.OVSDir == "" {
		return cmp.Or(v.Waiting, errors.New("waiting for Open vSwitch"))
	}
	return nil
}

func (v *view) dial(ctx context.Context) (*of.Conn, error) {
	if err := v.switchAway(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return of.Dial(ctx, filepath.Join(v.OVSDir, v.Settings.Bridge+".mgmt"))
}

func (v *view) vswitchd() unixctl.Switch { return unixctl.Switch(v.OVSDir) }

func (v *view) up(peer plan.NodeID) bool { return v.Keeper.Session(peer) == failover.Up }

func nameOf(name v1beta1.ObjectName) plan.Name { return plan.Name(name) }
