package host_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/firewall"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
	"github.com/outflow-io/outflow/test/nettest"
	"github.com/outflow-io/outflow/test/plantest"
)

var config = settings.Default()

func open(t *testing.T, wake func()) *nft.Table[plan.Key] {
	table, err := nft.Open[plan.Key](config.Table, wake)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = table.Close() })
	return table
}

func apply(t *testing.T, table *nft.Table[plan.Key], changes plan.Changes) {
	t.Helper()
	for _, part := range changes.Gone {
		table.Set(part.Key(), nft.Ruleset{})
	}
	for _, part := range changes.Set {
		table.Set(part.Key(), host.Firewall(config, part))
	}
	if err := table.Apply(); err != nil {
		t.Fatal(err)
	}
}

func listed(t *testing.T, table string) []string {
	return nettest.SortedTable(nettest.Sh(t, "nft -s list table inet "+table))
}

// expectPlan compares what we sent over netlink with what nft makes of our listing.
func expectPlan(t *testing.T, planner *plan.Planner, when string) {
	t.Helper()
	var whole nft.Ruleset
	for _, part := range planner.Parts() {
		whole.Add(host.Firewall(config, part))
	}
	path := filepath.Join(t.TempDir(), "rules")
	if err := os.WriteFile(path, []byte("table inet reference\ndelete table inet reference\n"+whole.Listing("reference")), 0o600); err != nil {
		t.Fatal(err)
	}
	nettest.Sh(t, "nft -f "+path)
	if diff := cmp.Diff(listed(t, "reference"), listed(t, config.Table)); diff != "" {
		t.Fatalf("%s (-nft +ours):\n%s", when, diff)
	}
}

func TestAnyHistoryGivesTheTableThatNftWouldLoad(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	const seed = 1
	r, alarm := plantest.NewRandom(seed), nettest.NewAlarm()
	planner, table := plantest.Plan(plantest.Node, r.Cluster()...), open(t, alarm.Ring)
	apply(t, table, plan.Changes{Set: planner.Parts()})
	handle := nettest.Sh(t, "nft -a list chain inet outflow refuse")
	for step := range 200 {
		if object := r.Object(); r.IntN(5) > 0 {
			planner.Set(object)
		} else {
			planner.Delete(object.Ref())
		}
		planner.SetLocal(plan.Local{Serving: true, SwitchDown: step/50%2 == 1})
		apply(t, table, planner.Update(time.Unix(int64(step), 0)))
		if step%10 == 0 {
			expectPlan(t, planner, fmt.Sprintf("seed %d, step %d", seed, step))
		}
	}
	if now := nettest.Sh(t, "nft -a list chain inet outflow refuse"); now != handle {
		t.Errorf("a rule that never changes was written again:\n%s\n%s", handle, now)
	}
	if alarm.Settle() {
		t.Error("our own changes, or another table's, counted as tampering")
	}
}

func TestTamperingIsNoticedAndUndone(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	alarm := nettest.NewAlarm()
	planner, table := plantest.Plan(plantest.Node, plantest.NewRandom(2).Cluster()...), open(t, alarm.Ring)
	apply(t, table, plan.Changes{Set: planner.Parts()})
	for _, damage := range []string{
		"flush ruleset",
		"flush table inet outflow",
		"insert rule inet outflow steer accept",
		"flush map inet outflow pods4",
		"add element inet outflow pods4 { 198.18.1.99 : accept }",
		"flush set inet outflow inside4; add element inet outflow inside4 { 0.0.0.0/0 }",
		"add chain inet outflow stranger { type filter hook forward priority 0; policy drop; }; add set inet outflow strange { type mark; }",
		"add chain inet outflow guard { policy drop; }",
		"add table inet outflow { flags dormant; }",
		"flush chain inet outflow steer; delete chain inet outflow steer; add chain inet outflow steer { type filter hook input priority 0; }",
	} {
		nettest.Sh(t, "nft '"+damage+"'")
		alarm.Wait(t, damage)
		alarm.Settle()
		if !table.Tampered() {
			t.Errorf("%s went unnoticed", damage)
		}
		apply(t, table, plan.Changes{})
		expectPlan(t, planner, damage)
	}
}

func TestALargeTableGoesInAndARestartKeepsIt(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	policy := &plan.PolicyObject{Name: plan.Name{Name: "all"}}
	objects := []plan.Object{policy, &plan.NamespaceObject{Name: "shop"}}
	for i := range 4096 {
		policy.Spec.DestSubnet = append(policy.Spec.DestSubnet, fmt.Sprintf("2001:db8:%x::/64", i))
		objects = append(objects, &plan.PodObject{
			Name: plan.Name{Namespace: "shop", Name: fmt.Sprint(i)}, Addrs: []netip.Addr{netip.AddrFrom4([4]byte{198, 18, byte(i >> 8), byte(i)})},
		})
	}
	planner := plantest.Plan(plantest.Node, objects...)
	apply(t, open(t, func() {}), plan.Changes{Set: planner.Parts()})
	handle := nettest.Sh(t, "nft -a list table inet outflow | sed -n 1p")
	apply(t, open(t, func() {}), plan.Changes{Set: planner.Parts()})
	expectPlan(t, planner, "after a restart")
	if now := nettest.Sh(t, "nft -a list table inet outflow | sed -n 1p"); now != handle {
		t.Errorf("the table was made anew: %s, then %s", handle, now)
	}
}

// Flowtables offload connections at the mangle priority, and route the way back by the packet's mark.
func TestTheMarkIsGoneBeforeAFlowtableSeesIt(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	table := open(t, func() {})
	table.Set(plan.Key{}, firewall.Base(config, firewall.Node{}))
	apply(t, table, plan.Changes{})
	nettest.Sh(t, `host pod; host bridge; wire cni0 pod eth0; wire outflow0 bridge eth0; sysctl -qw net.ipv4.ip_forward=1
		ip addr add 198.18.1.1/24 dev cni0; on pod ip addr add 198.18.1.2/24 dev eth0; on pod ip route add default via 198.18.1.1
		ip addr add 192.0.2.1/24 dev outflow0; on bridge ip addr add 192.0.2.2/24 dev eth0; on bridge ip route add default via 192.0.2.1
		nft 'table inet other {
			chain steer { type filter hook prerouting priority 0; iifname cni0 meta mark set 0x5000; }
			chain fastpath { type filter hook forward priority mangle; iifname cni0 meta mark != 0x4000 drop; }
		}'`)
	nettest.Echo(t, "bridge", "192.0.2.2:7000")
	nettest.Eventually(t, "a marked packet passes, with only the other program's mark", func() bool {
		return strings.Contains(nettest.Ask(t, "pod", "192.0.2.2:7000"), "198.18.1.2")
	})
}
