package agent

import (
	"net/netip"
	"testing"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
)

func TestAcknowledgementsAreSpreadOnlyInLargeClusters(t *testing.T) {
	const agents = 1000
	for _, test := range []struct {
		name, nodes string
		gateway     bool
		after       time.Duration
		least, most int
	}{
		{"64 nodes", "10.0.0.0/26", false, 0, agents, agents},
		{"a gateway among 4,096", "10.0.0.0/20", true, 0, agents, agents},
		{"4,096 nodes, soon", "10.0.0.0/20", false, time.Second, 1, agents / 2},
		{"4,096 nodes, in the end", "10.0.0.0/20", false, 8 * time.Second, agents, agents},
	} {
		node := &plan.Node{
			Endpoint: netip.MustParseAddr("10.0.0.1"), Gateway: test.gateway,
			Nodes: plan.SetOf(netip.MustParsePrefix(test.nodes), netip.MustParsePrefix("2001:db8::/116")),
		}
		start, latest, done := time.Now(), v1beta1.Applied{Policies: 2}, 0
		for range agents {
			var k acknowledger
			k.offer(v1beta1.Applied{Policies: 1}, node, start)
			if k.offer(latest, node, start.Add(test.after)); k.shown == latest {
				done++
			}
		}
		if done < test.least || done > test.most {
			t.Errorf("%s: %d of %d agents have acknowledged, want %d to %d", test.name, done, agents, test.least, test.most)
		}
	}
}
