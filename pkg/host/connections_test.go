package host_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/conntrack"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/test/nettest"
	"github.com/outflow-io/outflow/test/plantest"
)

func TestWhichConnectionsAreCut(t *testing.T) {
	const none v1beta1.FailurePolicy = "no policy"
	pod, server := netip.MustParseAddrPort("198.18.1.10:4000"), netip.MustParseAddrPort("203.0.113.10:443")
	for name, test := range map[string]struct {
		failure                         v1beta1.FailurePolicy
		protocol                        plan.Protocol
		marked, masqueraded, switchDown bool
		cut                             bool
	}{
		"a bystander's":                      {failure: none, protocol: plan.UDP, masqueraded: true},
		"no longer covered":                  {failure: none, protocol: plan.TCP, marked: true, cut: true},
		"covered from its start":             {failure: v1beta1.Drop, protocol: plan.TCP, marked: true},
		"older than a Drop policy":           {failure: v1beta1.Drop, protocol: plan.TCP, masqueraded: true, cut: true},
		"TCP older than a NodeSNAT policy":   {failure: v1beta1.NodeSNAT, protocol: plan.TCP, masqueraded: true},
		"UDP older than a NodeSNAT policy":   {failure: v1beta1.NodeSNAT, protocol: plan.UDP, masqueraded: true, cut: true},
		"NodeSNAT into a bridge that's away": {failure: v1beta1.NodeSNAT, protocol: plan.TCP, marked: true, switchDown: true, cut: true},
		"Drop into a bridge that's away":     {failure: v1beta1.Drop, protocol: plan.TCP, marked: true, switchDown: true},
		"around a bridge that's away":        {failure: v1beta1.NodeSNAT, protocol: plan.TCP, marked: true, masqueraded: true, switchDown: true},
		"around a bridge that's back":        {failure: v1beta1.NodeSNAT, protocol: plan.TCP, marked: true, masqueraded: true, cut: true},
	} {
		planner := plantest.Plan("node1", &plan.ClusterInfoObject{Pods: []string{"198.18.0.0/16"}}, &plan.NamespaceObject{Name: "shop"},
			&plan.PodObject{Name: plan.Name{Namespace: "shop", Name: "web"}, Addrs: []netip.Addr{pod.Addr()}})
		if test.failure != none {
			planner.Set(&plan.PolicyObject{Name: plan.Name{Name: "all"}, Spec: v1beta1.PolicySpec{FailurePolicy: test.failure}})
		}
		planner.SetLocal(plan.Local{SwitchDown: test.switchDown})
		planner.Update(time.Time{})
		entry := conntrack.Entry{Protocol: uint8(test.protocol), Original: conntrack.Tuple{From: pod, To: server}, Reply: conntrack.Tuple{From: server, To: pod}}
		if test.marked {
			entry.Mark = config.ConntrackMark | 1
		}
		if test.masqueraded {
			entry.Reply.To = netip.MustParseAddrPort("192.0.2.1:4000")
		}
		if cut := host.Suspect(config, planner.Node(), entry) && host.Stale(config, planner, entry, false); cut != test.cut {
			t.Errorf("%s: cut is %t", name, cut)
		}
	}
}

func TestDeletingAConnectionLeavesItsNeighbours(t *testing.T) {
	if !nettest.Isolate(t, "conntrack") {
		return
	}
	nettest.Sh(t, `add() { conntrack -I -p udp -t 100 --dport 53 "$@"; }
		add -s 198.18.1.10 -d 203.0.113.10 --sport 1 -m 7
		add -s 198.18.1.10 -d 203.0.113.10 --sport 1 --zone 9
		add -s 198.18.1.10 -d 203.0.113.10 --sport 2
		add -s fd00:1::10 -d 2001:db8::1 --sport 1 -m 7`)
	marked, err := conntrack.List(func(e conntrack.Entry) bool { return e.Mark == 7 })
	if err != nil || len(marked) != 2 {
		t.Fatalf("marked: %v, %v", marked, err)
	}
	for range 2 { // The second finds them gone.
		if err := conntrack.Delete(marked); err != nil {
			t.Fatal(err)
		}
	}
	left, err := conntrack.List(func(e conntrack.Entry) bool {
		return e.Protocol == 17 && e.Reply.From.String() == "203.0.113.10:53" && (e.Zone == 9) == (e.Original.From.Port() == 1)
	})
	if count := nettest.Sh(t, "conntrack -C"); err != nil || len(left) != 2 || count[0] != '2' {
		t.Errorf("left: %v of %s, %v", left, count, err)
	}
}
