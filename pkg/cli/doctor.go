package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/query"
)

// Diagnosis is the result of all checks.
type Diagnosis struct {
	Problems int               `json:"problems"`
	Warnings int               `json:"warnings"`
	Findings []explain.Finding `json:"findings"`

	nodes int
}

// Doctor checks the cluster, and the given nodes or else all.
func (c *Cluster) Doctor(ctx context.Context, out Output, nodes []string) error {
	for _, node := range nodes {
		if err := CheckNodeName(node); err != nil {
			return err
		}
	}
	o, err := c.load(ctx, tunnels, clusterInfo, controllerLease)
	if err != nil {
		return err
	}
	if o.hides(tunnels) {
		return errors.New(mayNotList(o.hidden) + ", so there is nothing to check; the ClusterRole outflow-operator allows it")
	} else if len(o.hidden) > 0 {
		out.Note("note: %s, so those are not checked", mayNotList(o.hidden))
	}
	status := statusOf(o, "", time.Now())
	reported := map[string]NodeStatus{}
	for _, node := range status.Nodes {
		reported[node.Name] = node
	}
	if nodes = slices.Compact(slices.Sorted(slices.Values(nodes))); len(nodes) == 0 {
		nodes = slices.Sorted(maps.Keys(reported))
	}

	d := &Diagnosis{Findings: clusterFindings(status), nodes: len(nodes)}
	examined, failure := c.examine(ctx, nodes)
	if errors.Is(failure, errMayNotAsk) {
		out.Note("note: %v. This is only what they have reported.", failure)
		failure = nil
	}
	d.Findings = append(d.Findings, differences(examined)...)
	for _, node := range nodes {
		if examination, ok := examined[node]; ok {
			d.Findings = append(d.Findings, examination.Findings...)
		} else if _, ok := reported[node]; ok {
			d.Findings = append(d.Findings, reportedFindings(reported[node])...)
		}
	}
	d.count()
	if err := cmp.Or(Print(out, d, d.describe), failure); err != nil || d.Problems == 0 {
		return err
	}
	return ErrUnwell
}

func (c *Cluster) examine(ctx context.Context, nodes []string) (map[string]explain.Examination, error) {
	var mu sync.Mutex
	examined := map[string]explain.Examination{}
	return examined, onEach(nodes, func(node string) error {
		examination, err := query.One[explain.Examination](ctx, c.agents, v1beta1.QuerySpec{Node: node, Checks: &v1beta1.ChecksQuery{}})
		if err != nil && !errors.As(err, new(query.AgentError)) {
			return err
		}
		if err != nil {
			examination.Findings = []explain.Finding{{
				Node: node, Check: "agent", Level: explain.Problem, Text: err.Error(),
				Cure: "Read its log: kubectl get pods -A -l app.kubernetes.io/name=outflow --field-selector spec.nodeName=" + node + " names the pod.",
			}}
		}
		mu.Lock()
		defer mu.Unlock()
		examined[node] = examination
		return nil
	})
}

func clusterFindings(s *Status) (findings []explain.Finding) {
	add := func(check string, h *Health, fine, cure string) {
		if h != nil && h.Ready {
			findings = append(findings, explain.Finding{Check: check, Level: explain.OK, Text: fine})
		} else if h != nil {
			findings = append(findings, explain.Finding{Check: check, Level: explain.Problem, Text: h.Message, Cure: cure})
		}
	}
	add("controller", s.Controller, "a controller leads", "Check the pods of the Deployment outflow-controller, and their logs.")
	add("ranges", s.Ranges, "the cluster's own ranges are known", "Give the controller --pod-cidr, or add the pod network to spec.extraCidr of the EgressClusterInfo.")
	return findings
}

// reportedFindings stand in for a node's checks when the user may not ask for those.
func reportedFindings(n NodeStatus) (findings []explain.Finding) {
	const cure = "Have someone who may create egressqueries run outflow doctor."
	add := func(check string, level explain.Level, text, cure string) {
		findings = append(findings, explain.Finding{Node: n.Name, Check: check, Level: level, Text: text, Cure: cure})
	}
	if n.Ready {
		add("agent", explain.OK, "reports that it is ready", "")
	} else {
		add("agent", explain.Problem, n.Reason+": "+n.Message, cure)
	}
	for _, warning := range n.Warnings {
		add("agent", explain.Problem, warning, cure)
	}
	if len(n.Down) > 0 {
		add("tunnels", explain.Warning, "cannot use "+strings.Join(n.Down, ", "), cure)
	}
	return findings
}

// differences finds what should be the same on all nodes, and is not.
func differences(examined map[string]explain.Examination) (findings []explain.Finding) {
	compare := func(check string, level explain.Level, what, cure string, value func(explain.Examination) string) {
		nodes := map[string][]string{}
		for _, node := range slices.Sorted(maps.Keys(examined)) {
			if e := examined[node]; e.TunnelPort != 0 {
				nodes[value(e)] = append(nodes[value(e)], node)
			}
		}
		var groups []string
		for _, value := range slices.Sorted(maps.Keys(nodes)) {
			groups = append(groups, value+" on "+new(Page).some(nodes[value]))
		}
		if len(groups) > 1 {
			findings = append(findings, explain.Finding{Check: check, Level: level, Text: what + " differ: " + strings.Join(groups, "; "), Cure: cure})
		}
	}
	compare("tunnels", explain.Problem, "tunnel ports", "Give every agent the same --tunnel-port.",
		func(e explain.Examination) string { return strconv.Itoa(int(e.TunnelPort)) })
	compare("mtu", explain.Warning, "the uplinks' MTUs", "Give the nodes' uplinks the same MTU.",
		func(e explain.Examination) string { return strconv.Itoa(e.UplinkMTU) })
	compare("agent", explain.Warning, "the agents' versions", "Finish the upgrade.",
		func(e explain.Examination) string { return e.Version })
	return findings
}

func (d *Diagnosis) count() {
	for _, finding := range d.Findings {
		switch finding.Level {
		case explain.Problem:
			d.Problems++
		case explain.Warning:
			d.Warnings++
		case explain.OK:
		}
	}
}

// describe leaves out the checks that a node has passed, unless there is only one node.
func (d *Diagnosis) describe(p *Page) {
	tones := map[explain.Level]tone{explain.OK: good, explain.Warning: doubt, explain.Problem: bad}
	passed, troubled := map[string][]string{}, map[string]bool{}
	for _, f := range d.Findings {
		if troubled[f.Node] = troubled[f.Node] || f.Level != explain.OK; f.Level == explain.OK {
			passed[f.Node] = append(passed[f.Node], f.Check)
		}
	}
	var rows []row
	for _, f := range d.Findings {
		node := cmp.Or(f.Node, "(cluster)")
		switch {
		case f.Level != explain.OK || p.Wide || d.nodes == 1:
			rows = append(rows, cells(node, f.Check, string(f.Level), f.Text).in(tones[f.Level], 2))
			if f.Cure != "" {
				rows = append(rows, cells("", "", "cure", f.Cure))
			}
		case !troubled[f.Node] && d.nodes <= manyNodes && f.Check == passed[f.Node][0]:
			rows = append(rows, cells(node, "all", string(f.Level), strings.Join(passed[f.Node], ", ")).in(good, 2))
		}
	}
	p.table("NODE\tCHECK\tRESULT\t", rows)
	p.Gap()
	p.Line(fmt.Sprintf("Nodes checked: %d. Problems: %d. Warnings: %d.", d.nodes, d.Problems, d.Warnings))
}
