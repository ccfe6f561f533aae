package forward

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/test/nettest"
)

var config = Config{PortPrefix: "outflow", TunnelPort: 6091}

type fixture struct {
	*Keeper
	t     *testing.T
	alarm nettest.Alarm
}

func start(t *testing.T) *fixture {
	f := &fixture{t: t, alarm: nettest.NewAlarm()}
	var err error
	if f.Keeper, err = New(f.alarm.Ring); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

// apply does not wait for the news of a change.
func (f *fixture) apply() Result {
	f.t.Helper()
	f.stale.Store(true)
	result, err := f.Apply(f.t.Context(), config)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) remove() {
	f.t.Helper()
	if _, err := f.Remove(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
}

func testIPTables(t *testing.T, tool string) {
	if !nettest.Isolate(t, tool) {
		return
	}
	f := start(t)
	sh := func(script string) string { return nettest.Sh(t, strings.ReplaceAll(script, "ipt", tool)) }
	// list gives one letter or word for each rule: i and o are ours.
	list := func() string {
		return sh(`ipt -S FORWARD | sed -E '1d; s/^-A FORWARD -([io]) outflow\+ .*ACCEPT$/\1/; s/.* -j (\S+).*/\1/' | xargs`)
	}
	sh("ipt -N POLICY; ipt -A FORWARD -j POLICY")
	f.apply()
	f.alarm.Settle()
	sh("ipt -P FORWARD DROP")
	f.alarm.Wait(t, "a new policy")
	for _, step := range []struct{ change, want string }{
		{"", "POLICY i o"},
		{"ipt -A FORWARD -m mark --mark 1 -j ACCEPT", "POLICY i o ACCEPT"},
		{`ipt -A FORWARD -p tcp -m comment --comment 'say "-j ACCEPT"' -j DROP`, "POLICY ACCEPT DROP i o"},
		{"ipt-save | ipt-restore", "POLICY ACCEPT DROP i o"},
		{"ipt -D FORWARD 4", "POLICY ACCEPT DROP o i"},
		{"ipt -P FORWARD ACCEPT", "POLICY ACCEPT DROP"},
		{"ipt -A FORWARD -m comment --comment rest -j REJECT; ipt -A FORWARD -j POLICY", "POLICY ACCEPT DROP i o REJECT POLICY"},
		{"ipt -I FORWARD 6 -j POLICY", "POLICY ACCEPT DROP POLICY i o REJECT POLICY"},
		{"ipt -F FORWARD; ipt -A FORWARD -j DROP", "i o DROP"},
	} {
		sh(step.change)
		f.apply()
		if got := list(); got != step.want {
			t.Fatalf("after %s: %q, want %q", step.change, got, step.want)
		}
		if again := f.apply(); !cmp.Equal(again, Result{}) {
			t.Fatalf("after %s, the second time: %+v", step.change, again)
		}
	}
	if f.remove(); list() != "DROP" {
		t.Errorf("after Remove: %s", list())
	}

	sh("ipt -P INPUT DROP")
	if got := f.apply().Findings; len(got) != 1 || !strings.Contains(got[0], "UDP port 6091") {
		t.Errorf("closed INPUT: %q", got)
	}
	sh("ipt -A POLICY -p udp --dport 6091 -j ACCEPT; ipt -A INPUT -j POLICY")
	if got := f.apply().Findings; got != nil {
		t.Errorf("opened INPUT: %q", got)
	}
}

func TestIPTablesNFT(t *testing.T)     { testIPTables(t, "iptables-nft") }
func TestIP6TablesNFT(t *testing.T)    { testIPTables(t, "ip6tables-nft") }
func TestIPTablesLegacy(t *testing.T)  { testIPTables(t, "iptables-legacy") }
func TestIP6TablesLegacy(t *testing.T) { testIPTables(t, "ip6tables-legacy") }

// zones has the shape of firewalld's table, with a deny rule of the admin's.
const zones = `nft -f - <<END
table inet firewalld {
	chain filter_FWD_public_deny { udp dport 9 reject; }
	chain filter_FWD_public { jump filter_FWD_public_deny; log prefix "rejected"; reject with icmpx admin-prohibited; }
	chain filter_FORWARD_ZONES { goto filter_FWD_public; }
	chain filter_FORWARD {
		type filter hook forward priority 10
		ct state established,related accept; ct original ip daddr 203.0.113.1 drop
		jump filter_FORWARD_ZONES; reject with icmpx admin-prohibited
	}
}
END`

func TestPacketsPassAndDenyRulesHold(t *testing.T) {
	if !nettest.Isolate(t, "nft", "iptables-nft", "iptables-legacy") {
		return
	}
	nettest.Sh(t, `host pod; host bridge; wire cni0 pod eth0; wire outflow0 bridge eth0; sysctl -qw net.ipv4.ip_forward=1
		ip addr add 198.18.0.1/24 dev cni0; on pod ip addr add 198.18.0.10/24 dev eth0; on pod ip route add default via 198.18.0.1
		ip addr add 192.0.2.1/24 dev outflow0; on bridge ip addr add 192.0.2.2/24 dev eth0; on bridge ip route add default via 192.0.2.1
		iptables-nft -P FORWARD DROP; iptables-legacy -P FORWARD DROP
		`+zones)
	const allowed, denied = "192.0.2.2:7", "192.0.2.2:9"
	nettest.Echo(t, "bridge", allowed)
	nettest.Echo(t, "bridge", denied)
	before := nettest.Sh(t, "nft -s list ruleset")
	if nettest.Ask(t, "pod", allowed) != "" {
		t.Fatal("the firewall is open to begin with")
	}
	f := start(t)
	f.apply()
	idle := legacyFingerprints()
	nettest.Eventually(t, "a packet passes", func() bool { return nettest.Ask(t, "pod", allowed) != "" })
	if nettest.Ask(t, "pod", denied) != "" {
		t.Error("a deny rule was bypassed")
	}
	if now := legacyFingerprints(); now != idle || now[0] == 0 {
		t.Errorf("traffic changed the fingerprint from %v to %v", idle, now)
	}
	f.remove()
	if diff := cmp.Diff(before, nettest.Sh(t, "nft -s list ruleset")); diff != "" {
		t.Error(diff)
	}
}

func TestAnOpenHostIsLeftAlone(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	f := start(t)
	f.apply()
	nettest.Sh(t, "nft 'table ip proxy { chain service { counter drop; }; }'")
	if f.alarm.Settle() {
		t.Error("another chain woke the loop")
	}
	nettest.Sh(t, "nft 'table inet cni { chain f { type filter hook forward priority 0; rt mtu 1 drop; }; }'")
	f.alarm.Wait(t, "a forward chain")
	if got := f.apply(); !cmp.Equal(got, Result{}) || legacyBackends[0].inUse() {
		t.Errorf("%+v; legacy table loaded: %t", got, legacyBackends[0].inUse())
	}
}

func TestALockedTableIsAFault(t *testing.T) {
	if !nettest.Isolate(t, "nft") {
		return
	}
	owner := exec.CommandContext(t.Context(), "nft", "-i")
	commands, err := owner.StdinPipe()
	if err == nil {
		err = owner.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = commands.Close(); _ = owner.Wait() }()
	f := start(t)
	_, _ = commands.Write([]byte("table inet firewalld { flags owner; chain f { type filter hook forward priority 0; policy drop; }; }\n"))
	f.alarm.Wait(t, "the table")
	if got := f.apply().Faults; len(got) != 1 || !strings.Contains(got[0], "NftablesTableOwner=no") {
		t.Errorf("faults: %q", got)
	}
}

func FuzzParseSaved(f *testing.F) {
	f.Add(":FORWARD DROP [0:0]\n-A FORWARD -i outflow+ -m comment --comment \"" + comment + "\" -j ACCEPT\n-A FORWARD -p tcp -j DROP\n")
	f.Fuzz(func(t *testing.T, saved string) {
		for _, c := range parseSaved(saved) {
			for _, r := range c.plan("outflow").delete {
				if !strings.Contains(r.text, comment) {
					t.Errorf("would delete a stranger's rule: %s", r.text)
				}
			}
		}
	})
}
