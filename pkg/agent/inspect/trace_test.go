package inspect_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/pkg/agent/inspect"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/host/routing"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/ovstest"
	"github.com/outflow-io/outflow/test/plantest"
)

const manifests = `
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressClusterInfo
metadata: {name: default}
status: {podCIDR: [198.18.0.0/16], nodeIP: [192.0.2.1/32]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressTunnel
metadata: {name: node1}
spec: {id: 1, endpoint: 192.0.2.1}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: web, uid: web}
spec: {nodeName: node1, containers: []}
status: {podIPs: [{ip: 198.18.1.2}]}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressPolicy
metadata: {namespace: shop, name: web}
spec: {appliedTo: {podSelector: {}}}
---
apiVersion: egressgateway.spidernet.io/v1beta1
kind: EgressAddress
metadata: {name: web}
spec: {gateway: main, type: Static, ipv4: 192.0.2.9, tunnelID: 7, nodes: [node1], owners: [{namespace: shop, name: web}]}
`

// An agent would repair these faults before a trace could see them, so this node has none.
func TestATraceShowsWhatIsReallyThere(t *testing.T) {
	s, config := ovstest.Start(t), settings.Default()
	planner := plantest.Plan("node1", plantest.Objects(t, "node1", manifests)...)
	s.AddBridge(config.Bridge)
	s.AddPort(config.Bridge, config.HostPort(), 1)
	s.Run("sh", "-ec", `ip link add eth0 up type veth peer name cni0; ip link set cni0 up; echo 1 >/proc/sys/net/ipv4/ip_forward
		ip address add 192.0.2.1/24 dev eth0; ip address add 198.18.1.1/24 dev cni0; ip route add default via 192.0.2.254`)
	inspector := &inspect.Inspector{Settings: config, Datapath: "netdev", Visit: func(_ context.Context, look func(*plan.Planner, inspect.State)) error {
		look(planner, inspect.State{OVSDir: s.RunDir, Keeper: failover.NewKeeper(nil, nil)})
		return nil
	}}
	spec := v1beta1.QuerySpec{Trace: &v1beta1.TraceQuery{
		Pod: v1beta1.ObjectName{Namespace: "shop", Name: "web"}, Packet: v1beta1.Packet{Destination: "203.0.113.10", Protocol: 6, Port: 443},
	}}

	const ofctl = "ovs-ofctl -O OpenFlow15 "
	for _, test := range []struct{ fault, fate, disagreement string }{
		{"true", "leaves node1 as 192.0.2.9", `^$`},
		{ofctl + "add-flow br-outflow table=20,priority=999,actions=drop", "dropped", `by the plan it is leaves node1 as 192.0.2.9; a flow in table Policy is not in`},
		{ofctl + "del-flows br-outflow table=10", "dropped", `by the plan`},
		{"nft delete element inet outflow pods4 { 198.18.1.2 }", "dropped on node1: the gate", `the plan has: pods4 { 198.18.1.2 : goto class_`},
		{"nft delete table inet outflow", "leaves the CNI's way", `missing or changed: untrack, `},
		{"nft 'flush chain inet outflow refuse; add rule inet outflow refuse accept'", "leaves node1", `missing or changed: refuse$`},
		{"nft 'flush map inet outflow transit4'", "dropped", `the plan has transit4 { 169.254.240.\d+ : 192.0.2.9 }`},
		{"ip rule del priority 105", "dropped on node1: the host has no route", `at rule priority 105`},
	} {
		install(t, s, config, planner)
		s.Run("sh", "-ec", test.fault)
		var answer bytes.Buffer
		var passage explain.Passage
		err := s.Do(func() error { return inspector.Answer(t.Context(), spec, json.NewEncoder(&answer)) })
		if err := errors.Join(err, json.Unmarshal(answer.Bytes(), &passage)); err != nil {
			t.Fatalf("%s: %v", test.fault, err)
		}
		disagreements := ""
		for _, step := range passage.Steps {
			disagreements += step.Disagreement
		}
		if !strings.HasPrefix(passage.Fate.String(), test.fate) || !regexp.MustCompile(test.disagreement).MatchString(disagreements) {
			t.Errorf("%s: %s, with the steps %+v", test.fault, passage.Fate, passage.Steps)
		}
	}
}

func install(t *testing.T, s *ovstest.Switch, config settings.Settings, planner *plan.Planner) {
	var table nft.Ruleset
	for _, part := range planner.Parts() {
		table.Add(host.Firewall(config, part))
	}
	script := "flow delete\ngroup delete\n"
	for _, entry := range explain.Snapshot(config, planner).Entries() {
		script += entry.Kind + " add " + entry.Text + "\n"
	}
	bundle := filepath.Join(t.TempDir(), "bundle")
	err := errors.Join(os.WriteFile(bundle, []byte(script), 0o600), s.Do(func() error {
		firewall, err := nft.Dial(config.Table)
		if err != nil {
			return err
		}
		defer firewall.Close()
		router, err := routing.New(func() {})
		if err != nil {
			return err
		}
		defer router.Close()
		_, err = router.Apply(host.Routing(config, planner, func(*plan.Exit, netip.Addr) bool { return false }))
		return errors.Join(err, firewall.Remove(), firewall.Create(table))
	}))
	if err != nil {
		t.Fatal(err)
	}
	s.Ofctl("bundle", config.Bridge, bundle)
}
