package openflow

import "context"

// MonitorFlows makes FlowsChanged report from now on. Call it once.
func (c *Conn) MonitorFlows(ctx context.Context) error {
	const added, removed, modified = 2, 4, 8
	_, err := c.request(ctx, typeMultipartRequest, multipart(multipartFlowMonitor, func(e *encoder) {
		e.u32(0)        // the monitor's number
		e.u32(wildcard) // output port
		e.u32(wildcard) // output group
		e.u16(added | removed | modified)
		e.u8(allTables)
		e.u8(0) // add the monitor
		Match{}.encode(e)
	}))
	return wrap(err, "monitor flows (needs Open vSwitch 3.0)")
}

// FlowsChanged receives a value when flows have changed other than by this
// connection's bundles. Changes in quick succession share one value. It serves
// a single receiver. The switch does not report changes to groups and meters.
func (c *Conn) FlowsChanged() <-chan struct{} { return c.flowsChanged }

func (c *Conn) handleFlowUpdates(body *cursor) {
	// The switch abbreviates our own changes. Any other event counts, even a
	// pause, which says that it has more to report than it can queue.
	const abbreviated = 4
	for body.more() {
		update := cursor{data: body.record(0)}
		update.u16()
		if update.u16() != abbreviated {
			c.flowsChanged.Raise()
		}
	}
}
