package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/nft"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/nettest"
)

// freshPlan returns the plan that a new agent would make for a healthy node.
func (c *cluster) freshPlan(ctx context.Context, node string) (*plan.Planner, error) {
	planner := plan.New(node)
	planner.SetLocal(plan.Local{Serving: true})
	for _, list := range []client.ObjectList{
		&v1beta1.EgressPolicyList{}, &v1beta1.EgressClusterPolicyList{}, &v1beta1.EgressAddressList{},
		&v1beta1.EgressTunnelList{}, &v1beta1.EgressClusterInfoList{}, &corev1.NamespaceList{}, &corev1.PodList{},
	} {
		if err := errors.Join(c.Client.List(ctx, list), meta.EachListItem(list, func(object runtime.Object) error {
			if pod, ok := object.(*corev1.Pod); !ok || pod.Spec.NodeName == node {
				planner.Set(plan.ObjectOf(object.(metav1.Object)))
			}
			return nil
		})); err != nil {
			return nil, err
		}
	}
	for _, pod := range c.Pods() {
		if pod.Node == node {
			planner.Set(&plan.SandboxObject{ID: pod.Sandbox, Pod: plan.Name(pod.Key()), UID: pod.UID, Addrs: pod.IP.Each(c.Families)})
		}
	}
	planner.Update(time.Time{})
	return planner, nil
}

// isFresh succeeds if a node's flows, groups, meters, ports and nftables table are those of a fresh start.
func (c *cluster) isFresh(ctx context.Context, node string) error {
	planner, err := c.freshPlan(ctx, node)
	if err != nil {
		return err
	}
	config := settings.Default()
	var program of.Program
	var rules nft.Ruleset
	for _, part := range planner.Parts() {
		program.Append(flows.Render(config, part))
		rules.Add(host.Firewall(config, part))
	}
	var wantPorts []string
	for _, port := range host.Bridge(config, planner, host.Switch{}).Ports {
		wantPorts = append(wantPorts, port.Name)
	}
	wantEntries, err := program.Entries()
	entries, entriesErr := installed(ctx, node)
	ports, portsErr := c.Run(ctx, node, "ovs-vsctl", "list-ports", config.Bridge)
	table, tableErr := c.Run(ctx, node, "nft", "-s", "list", "table", "inet", config.Table)
	load := c.Command(ctx, node, "unshare", "--net", "sh", "-c", "nft -f - && nft -s list ruleset")
	load.Stdin = strings.NewReader(rules.Listing(config.Table))
	wantTable, loadErr := lab.Output(load)
	if err := errors.Join(err, entriesErr, portsErr, tableErr, loadErr); err != nil {
		return err
	}
	if diff := cmp.Diff(
		slices.Concat(texts(wantEntries), slices.Sorted(slices.Values(wantPorts)), nettest.SortedTable(wantTable)),
		slices.Concat(texts(entries), slices.Sorted(strings.FieldsSeq(ports)), nettest.SortedTable(table)),
	); diff != "" {
		return fmt.Errorf("%s is not as a fresh start would make it (-fresh +now):\n%s", node, diff)
	}
	return nil
}

func installed(ctx context.Context, node string) (all []of.Entry, err error) {
	conn, err := of.Dial(ctx, filepath.Join(lab.PathsOf(node).OVSRun, settings.Default().Bridge+".mgmt"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for _, kind := range []of.Kind{of.FlowKind, of.GroupKind, of.MeterKind} {
		entries, err := conn.Entries(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func texts(entries []of.Entry) (lines []string) {
	for _, entry := range entries {
		lines = append(lines, entry.String())
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
