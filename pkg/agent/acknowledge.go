package agent

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
)

// Every agent acknowledges every change of a policy or an address, with a write. In a large
// cluster each waits a random time first, so that together they write about 500 times a second.
const (
	promptNodes   = 100
	spreadPerNode = 2 * time.Millisecond
)

// acknowledger has the versions that the node's status shows.
type acknowledger struct {
	shown v1beta1.Applied
	// due is when newer ones may be shown, or zero while there are none.
	due time.Time
}

// offer takes versions whose effects are in the datapath.
func (k *acknowledger) offer(applied v1beta1.Applied, node *plan.Node, now time.Time) {
	if applied == k.shown {
		return
	}
	if k.due.IsZero() {
		k.due = now.Add(rand.N(spread(node) + 1))
	}
	if node.Gateway || !now.Before(k.due) { // The move of an address waits for a gateway's word.
		*k = acknowledger{shown: applied}
	}
}

// spread is the time over which the cluster's nodes acknowledge one change. They are counted by
// their addresses, in one family.
func spread(node *plan.Node) time.Duration {
	nodes := 0
	for _, prefix := range node.Nodes.Prefixes() {
		if prefix.Addr().Is4() == node.Endpoint.Is4() {
			nodes += size(prefix)
		}
	}
	return time.Duration(max(min(nodes, v1beta1.MaxNodeID)-promptNodes, 0)) * spreadPerNode
}

func size(prefix netip.Prefix) int { return 1 << min(prefix.Addr().BitLen()-prefix.Bits(), 16) }
