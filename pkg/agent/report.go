package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/plan"
)

// report hands the reporter the node's status. Without urgent, versions alone are not worth a write:
// they have moved for events that changed nothing here.
func (a *Agent) report(fault, saving error, urgent bool) {
	var status v1beta1.TunnelStatus
	status.Phase, status.Message = a.phase(fault)
	// A node that has failed names the policies that suffer, and so need not hold up the others.
	if _, looked := a.cniMode.Fault(); looked && a.news.Fresh && urgent && (fault == nil || status.Phase == v1beta1.TunnelFailed) {
		a.acknowledger.offer(a.news.Versions, a.planner.Node(), time.Now())
	}
	status.Applied, status.Problems = a.acknowledger.shown, fitted(slices.Concat(a.problems(saving), a.casualties(status)))
	for peer := range plan.All[*plan.Peer](a.planner) {
		switch session := a.keeper.Session(peer.ID); {
		case !peer.Gateway || session == failover.Starting || a.ovs.conn == nil:
		case session == failover.Up:
			status.Up = append(status.Up, peer.Name)
		default:
			status.Down = append(status.Down, peer.Name)
		}
	}
	for _, on := range a.network.attached[:min(len(a.network.attached), maxAddresses)] {
		status.Addresses = append(status.Addresses, on.Prefix.Addr().String())
	}
	for exit := range plan.All[*plan.Exit](a.planner) {
		if !exit.Hop {
			status.Routes = append(status.Routes, v1beta1.RouteState{Route: exit.Name, Fault: brief(a.exitFault(exit))})
		}
	}
	for link := range plan.All[*plan.Link](a.planner) {
		if a.linked.Faults[host.LinkName(link)] == "" && a.ovs.built {
			status.Linked = append(status.Linked, uint32(link.ID))
		}
	}
	slices.Sort(status.Up)
	slices.Sort(status.Down)
	slices.Sort(status.Linked)
	slices.SortFunc(status.Routes, func(a, b v1beta1.RouteState) int { return cmp.Compare(a.Route, b.Route) })

	next := report{status: status, tunnel: a.news.TunnelUID, connected: a.news.Fresh}
	if a.gateChanged {
		next.gate = &cni.Gate{Settings: a.Settings, Node: host.FirewallNode(a.Settings, a.planner.Node())}
		next.gate.Namespaces, next.gate.AllBut = a.planner.Guarded()
		a.gateChanged = false
	}
	a.reporter.post(next)
}

// phase is Failed only for what stops traffic. A lesser fault shows as a message, and as versions
// that do not move.
func (a *Agent) phase(fault error) (v1beta1.TunnelPhase, string) {
	message := ""
	if fault != nil {
		message = oneLine(fault)
	}
	switch standing := a.keeper.Status().Standing; {
	case !a.able() || a.firewallFault != nil:
		return v1beta1.TunnelFailed, cmp.Or(message, fmt.Sprintf("the uplink %s has no carrier", a.uplink.Name))
	case standing == failover.Withdrawn && a.planner.Node().Gateway:
		return v1beta1.TunnelWithdrawn, cmp.Or(message, "waiting until no address would fall back to this node")
	default:
		return v1beta1.TunnelReady, message
	}
}

// The most that a status takes, so that it always fits its schema.
const (
	maxMessage   = 1000
	maxProblems  = 64
	maxAddresses = 4096
)

func oneLine(err error) string { return brief(err.Error()) }

func brief(text string) string {
	text = strings.ReplaceAll(text, "\n", "; ")
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}

// casualties are the policies that do not work because the node has failed: those of its pods or,
// if it cannot even drop, all.
func (a *Agent) casualties(status v1beta1.TunnelStatus) (problems []plan.Problem) {
	problem := plan.Problem{Reason: v1beta1.ReasonNodeFailed, Message: "its pods cannot reach a gateway: " + status.Message}
	if a.firewallFault != nil {
		return []plan.Problem{problem}
	}
	if status.Phase == v1beta1.TunnelFailed {
		for policy := range plan.All[*plan.Policy](a.planner) {
			problem.Policy = policy.Name
			problems = append(problems, problem)
		}
	}
	return problems
}

func (a *Agent) problems(saving error) []plan.Problem {
	all := a.planner.Problems()
	add := func(problem plan.Problem) {
		if problem.Message != "" {
			all = append(all, problem)
		}
	}
	for key, err := range a.flows.Refused() {
		problem := plan.Problem{Reason: "FlowRefused", Message: oneLine(err)}
		if key.Kind == plan.PolicyPart || key.Kind == plan.LimitPart {
			problem.Policy = a.planner.PolicyName(plan.PolicyID(key.ID))
		}
		add(problem)
	}
	for exit := range plan.All[*plan.Exit](a.planner) {
		if fault := a.exitFault(exit); exit.Hop && fault != "" {
			for _, id := range a.planner.HopIDs(exit) {
				add(plan.Problem{Hop: id, Reason: "NextHopUnreachable", Message: fault})
			}
		}
	}
	for link := range plan.All[*plan.Link](a.planner) {
		add(plan.Problem{Hop: link.ID, Reason: "GatewayPodNotLinked", Message: a.linked.Faults[host.LinkName(link)]})
	}
	for _, clash := range a.network.clashes {
		add(plan.Problem{Reason: "HostConflict", Message: clash + "; choose another --packet-mark, --first-rule-priority or --first-routing-table"})
	}
	for _, fault := range a.forwarded.Faults {
		add(plan.Problem{Reason: "ForwardingBlocked", Message: fault})
	}
	mode, _ := a.cniMode.Fault()
	add(plan.Problem{Reason: "UnsupportedCNIMode", Message: mode})
	add(plan.Problem{Reason: "PluginNotChained", Message: a.chained.Fault})
	if saving != nil {
		add(plan.Problem{Reason: "StateNotSaved", Message: oneLine(saving)})
	}
	return all
}

// fitted returns problems as a status has them. If they are too many, the last stands for all
// policies, so that none that was left out counts as Ready.
func fitted(all []plan.Problem) (problems []v1beta1.Problem) {
	slices.SortFunc(all, plan.Problem.Compare)
	if len(all) > maxProblems {
		last := &all[maxProblems-1]
		all, *last = all[:maxProblems], plan.Problem{Reason: last.Reason, Message: fmt.Sprintf("%d problems, such as: %s", len(all), last.Message)}
	}
	for _, problem := range all {
		reported := v1beta1.Problem{Hop: uint32(problem.Hop), Reason: problem.Reason, Message: brief(problem.Message)}
		if problem.Policy != (plan.Name{}) {
			reported.Policy = &v1beta1.Owner{Namespace: problem.Policy.Namespace, Name: problem.Policy.Name}
		}
		problems = append(problems, reported)
	}
	return problems
}
