package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/ipset"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/query"
)

// FlowsRequest selects entries of a bridge, as the user typed it.
type FlowsRequest struct {
	Node, Pod, Policy, Address string
	Tables                     []string
	Active                     bool
	// Raw is the kind of entry to print in the syntax of ovs-ofctl, if any.
	Raw string
}

// RawKinds are the values of FlowsRequest.Raw, in the order in which a bridge needs them.
var RawKinds = []string{"meters", "groups", "flows"}

// CheckRaw refuses a value of --raw that is not one of kinds, or goes with another format.
func CheckRaw(out Output, raw string, kinds []string) error {
	switch {
	case raw == "":
		return nil
	case !slices.Contains(kinds, raw):
		return usage("--raw must be one of %s, not %q", strings.Join(kinds, ", "), raw)
	case out.Format != Table:
		return usage("--raw cannot go with --output")
	default:
		return nil
	}
}

// Flows prints what a node's bridge holds now.
func (c *Cluster) Flows(ctx context.Context, out Output, request FlowsRequest) error {
	q, err := c.flowsQuery(request)
	if err := cmp.Or(err, CheckNodeName(request.Node), CheckRaw(out, request.Raw, RawKinds)); err != nil {
		return err
	}
	entries, err := query.All[explain.Entry](ctx, c.agents, v1beta1.QuerySpec{Node: request.Node, Flows: q})
	if err != nil {
		return explainRefusal(err)
	}
	if first := slices.IndexFunc(entries, func(e explain.Entry) bool { return e.Kind == of.FlowKind.String() }); first >= 0 {
		explain.Sort(entries[first:])
	}
	err = Print(out, append([]explain.Entry{}, entries...), func(p *Page) {
		if request.Raw != "" {
			p.Raw(entries, request.Raw)
		} else {
			p.entries(entries)
		}
	})
	if err == nil && len(entries) == 0 {
		out.Note("Nothing in the bridge of %s matches. A node has flows only for its own pods, their policies, and the addresses that it serves.", request.Node)
		return ErrUnwell
	}
	return err
}

func (c *Cluster) flowsQuery(request FlowsRequest) (*v1beta1.FlowsQuery, error) {
	q := &v1beta1.FlowsQuery{Active: request.Active}
	for _, text := range request.Tables {
		table, err := parseTable(text)
		if err != nil {
			return nil, err
		}
		q.Tables = append(q.Tables, table)
	}
	if request.Pod != "" {
		name, err := c.podName(request.Pod)
		if err != nil {
			return nil, err
		}
		q.Pod = new(v1beta1.ObjectName(name))
	}
	if request.Policy != "" {
		name, err := c.policyName(request.Policy)
		if err != nil {
			return nil, err
		}
		q.Policy = new(v1beta1.ObjectName(name))
	}
	if request.Address != "" {
		addr, err := ipset.ParseAddr(request.Address)
		if err != nil {
			return nil, usage("--address: %w", err)
		}
		q.Address = addr.String()
	}
	return q, nil
}

// Raw writes the entries of one of RawKinds as ovs-ofctl reads them.
func (p *Page) Raw(entries []explain.Entry, kinds string) {
	for _, entry := range entries {
		if entry.Kind+"s" == kinds {
			p.Line(entry.Text)
		}
	}
}

func (p *Page) entries(entries []explain.Entry) {
	rows := map[string][]row{}
	for _, e := range entries {
		packets, bytes := strconv.FormatUint(e.Packets, 10), strconv.FormatUint(e.Bytes, 10)
		var r row
		switch e.Kind {
		case of.MeterKind.String():
			r = cells(e.Owner, packets, bytes, strconv.FormatUint(e.Dropped, 10), e.Text)
		case of.GroupKind.String():
			r = cells(e.Owner, withNames(e.Text))
		default:
			r = cells(e.Owner, fmt.Sprintf("%d %s", e.Table, flows.TableNames[e.Table]), strconv.Itoa(int(e.Priority)),
				packets, bytes, e.Cookie, withNames(cmp.Or(e.Match, "any")), withNames(e.Actions))
		}
		if e.Owner == explain.Stranger {
			r = r.in(bad, 0)
		}
		rows[e.Kind] = append(rows[e.Kind], r)
	}
	p.table("OWNER\tTABLE\tPRIORITY\tPACKETS\tBYTES\t+COOKIE\tMATCH\tACTIONS", rows[of.FlowKind.String()])
	p.table("OWNER\tGROUP", rows[of.GroupKind.String()])
	p.table("OWNER\tPACKETS\tBYTES\tDROPPED\tMETER", rows[of.MeterKind.String()])
}

var (
	numbered = regexp.MustCompile(`(goto_table:|resubmit\(,|table=|reg)\d+`)
	names    = sync.OnceValue(func() map[string]string {
		names := map[string]string{
			flows.RegClass.String(): "class", flows.RegTrying.String(): "trying", flows.RegWinner.String(): "winner",
			flows.RegBackstop.String(): "backstop", flows.RegPeer.String(): "peer", flows.RegHops.String(): "hops",
		}
		for table, name := range flows.TableNames {
			for _, prefix := range []string{"goto_table:", "resubmit(,", "table="} {
				names[prefix+strconv.Itoa(int(table))] = prefix + name
			}
		}
		return names
	})
)

// withNames replaces the numbers of tables and registers.
func withNames(text string) string {
	return numbered.ReplaceAllStringFunc(text, func(word string) string { return cmp.Or(names()[word], word) })
}
