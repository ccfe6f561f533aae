package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// The programs' own tokens ask, in dry runs, under the rules that the chart ships.
func TestProgramsWriteOnlyWhatIsTheirs(t *testing.T) {
	c := newCluster(t)
	for _, node := range []string{"node1", "node2"} {
		c.must(c.Apply(t.Context(), manifest("EgressQuery", node, "node: "+node, "checks: {}")))
		t.Cleanup(func() { _ = c.Client.Delete(context.Background(), named(&v1beta1.EgressQuery{}, node)) })
	}
	const (
		agent, ownNode, taintOnly = "node1/agent", "only its own node's objects", "may only lift"

		outflow = "/apis/egressgateway.spidernet.io/v1beta1/"
		leases  = "/apis/coordination.k8s.io/v1/namespaces/outflow-system/leases/"
		node    = "/api/v1/nodes/node1"
	)
	for _, try := range []struct{ program, path, patch, refusal string }{
		{agent, outflow + "egresstunnels/node1/status", `{}`, ""},
		{agent, outflow + "egresstunnels/node2/status", `{}`, ownNode},
		{agent, outflow + "egresstunnels/node1", `{}`, "cannot patch"},
		{agent, outflow + "egressqueries/node1/status", `{}`, ""},
		{agent, outflow + "egressqueries/node2/status", `{"spec": {"node": "node1"}}`, ownNode},
		{agent, leases + "outflow-agent-node1", `{}`, ""},
		{agent, leases + "outflow-agent-node2", `{}`, ownNode},
		{agent, leases + "outflow-controller", `{}`, ownNode},
		{lab.Controller, node, `{"spec": {"taints": null}}`, ""},
		{lab.Controller, node, `{"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}`, taintOnly},
		{lab.Controller, node, `{"spec": {"unschedulable": true}}`, taintOnly},
		{lab.Controller, node, `{"metadata": {"labels": {"egress": "true"}}}`, taintOnly},
	} {
		config, err := lab.ConfigOf(try.program)
		c.must(err)
		api := discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient()
		c.eventually(func(ctx context.Context) error {
			err := api.Patch(types.MergePatchType).AbsPath(try.path).Param("dryRun", "All").Body([]byte(try.patch)).Do(ctx).Error()
			if (err == nil) != (try.refusal == "") || !strings.Contains(fmt.Sprint(err), try.refusal) {
				return fmt.Errorf("%+v gives: %w", try, err)
			}
			return nil
		})
	}
}
