package host_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/bridge"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/plantest"
)

func TestAGatewayOfManyNodesSlowsOnlyItsSources(t *testing.T) {
	s := settings.Default()
	for peers, want := range map[int]time.Duration{500: s.BFDInterval, 501: 200 * time.Millisecond, 6000: time.Second} {
		var tunnels []plan.Object
		for n := 1; n <= 1+peers; n++ {
			spec := v1beta1.TunnelSpec{ID: uint16(n), Endpoint: fmt.Sprintf("10.0.%d.%d", n/256, n%256)}
			tunnels = append(tunnels, &plan.TunnelObject{Name: fmt.Sprint("node", n), Gateway: n <= 2, Spec: spec})
		}
		intervals := map[string]time.Duration{}
		for _, port := range host.Bridge(s, plantest.Plan("node1", tunnels...), host.Switch{}).Ports {
			if patch, ok := port.Kind.(bridge.Patch); ok {
				intervals[port.Name] = patch.BFD.Interval
			}
		}
		if gateway, source := intervals["bfd-node2"], intervals["bfd-node3"]; gateway != s.BFDInterval || source != want {
			t.Errorf("%d peers: %v with a gateway and %v with a source, want %v and %v", peers, gateway, source, s.BFDInterval, want)
		}
	}
}
