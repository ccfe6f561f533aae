package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"runtime/debug"
	"slices"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/ipset"
	of "github.com/outflow-io/outflow/pkg/openflow"
)

// manyFlows take so much memory that it is given back at once.
const manyFlows = 10000

func (v *view) flows(ctx context.Context, q v1beta1.FlowsQuery, out *json.Encoder) error {
	selection, err := v.selection(q)
	if err != nil {
		return err
	}
	conn, err := v.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	found, err := v.dump(ctx, conn, q.Tables, selection)
	if err != nil {
		return err
	}
	if len(found) > manyFlows {
		defer debug.FreeOSMemory()
	}
	if q.Active {
		found = slices.DeleteFunc(found, func(flow of.FlowStats) bool { return flow.Packets == 0 })
	}
	var errs []error
	write := func(entries []explain.Entry) {
		for _, entry := range entries {
			if len(errs) == 0 && (!q.Active || entry.Packets > 0) {
				if err := out.Encode(entry); err != nil {
					errs = append(errs, err)
				}
			}
		}
	}
	if len(q.Tables) == 0 {
		meters, err1 := conn.Meters(ctx)
		counters, err2 := conn.MeterStats(ctx)
		groups, err3 := conn.Groups(ctx)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		write(v.Meters(meters, counters, selection))
		write(v.Groups(groups, selection))
	}
	// A flow is much larger as text, so only a few are that at a time. The command sorts them.
	for some := range slices.Chunk(found, 1000) {
		write(v.Flows(some, selection))
	}
	return errors.Join(errs...)
}

func (v *view) selection(q v1beta1.FlowsQuery) (selection explain.Selection, err error) {
	if q.Pod != nil {
		selection = selection.And(v.OfPod(nameOf(*q.Pod)))
	}
	if q.Policy != nil {
		selection = selection.And(v.OfPolicy(nameOf(*q.Policy)))
	}
	if q.Address != "" {
		addr, err := ipset.ParseAddr(q.Address)
		if err != nil {
			return nil, err
		}
		selection = selection.And(v.OfAddress(addr))
	}
	return selection, nil
}

// dump lets the switch do the filtering, which has an index of cookies.
func (v *view) dump(ctx context.Context, conn *of.Conn, tables []int32, selection explain.Selection) (found []of.FlowStats, err error) {
	filters := []of.FlowFilter{{}}
	if selection != nil {
		filters = nil
		cookies := map[uint64]bool{}
		for part := range v.Selected(selection) {
			if cookie := flows.Cookie(part); !cookies[cookie] {
				cookies[cookie] = true
				filters = append(filters, of.FlowFilter{Cookie: cookie, CookieMask: math.MaxUint64})
			}
		}
	}
	for _, filter := range filters {
		if len(tables) == 1 {
			filter.Table = new(of.Table(tables[0]))
		}
		some, err := conn.Flows(ctx, filter)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return slices.DeleteFunc(found, func(flow of.FlowStats) bool {
		return len(tables) > 0 && !slices.Contains(tables, int32(flow.Table))
	}), nil
}
