package bridge

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/test/nettest"
	"github.com/outflow-io/outflow/test/ovstest"
)

const name = "br-test"

type fixture struct {
	*ovstest.Switch
	*Client
	t     testing.TB
	alarm nettest.Alarm
}

func start(t testing.TB) *fixture {
	f := &fixture{Switch: ovstest.Start(t), t: t, alarm: nettest.NewAlarm()}
	f.dial()
	return f
}

func (f *fixture) dial() {
	f.t.Helper()
	c, err := Dial(f.t.Context(), f.DatabaseSocket(), name, f.alarm.Ring)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(c.Close)
	f.Client = c
}

func (f *fixture) apply(b Bridge) int {
	f.t.Helper()
	changes, err := f.Apply(f.t.Context(), b)
	if err != nil {
		f.t.Fatalf("%v\n%s", err, b)
	}
	return changes
}

var uuids = regexp.MustCompile(`[0-9a-f-]{36}`)

// dump is the database's configuration, as ovs-vsctl sees it.
func (f *fixture) dump() []string {
	lines := strings.Split(uuids.ReplaceAllString(f.Vsctl("--format=csv",
		"--", "--columns=name,ports,fail_mode,controller,protocols,netflow,flow_tables,other_config,stp_enable", "list", "Bridge",
		"--", "--columns=name,interfaces,tag,external_ids", "list", "Port",
		"--", "--columns=name,type,options,ofport,bfd,mac,mtu_request,ingress_policing_rate,error", "list", "Interface",
		"--", "--columns=name,prefixes,flow_limit", "list", "Flow_Table"), "uuid"), "\n")
	slices.Sort(lines)
	return lines
}

func (f *fixture) transactions() string { return f.Vsctl("get", "Open_vSwitch", ".", "next_cfg") }

func sample(peers int, bfd BFD) Bridge {
	b := Bridge{
		Datapath: "netdev",
		Tables:   []Table{{0, "classify", nil}, {10, "destination", []string{"nw_dst", "ipv6_dst"}}},
		Ports: []Port{
			{"outflow0", 1, Internal{net.HardwareAddr{2, 0, 0, 0, 0, 1}, 1430}},
			{"tunnel", 2, Geneve{netip.MustParseAddr("192.0.2.1"), 6091}},
		},
	}
	for i := range peers {
		a, z := fmt.Sprint("a", i), fmt.Sprint("z", i)
		b.Ports = append(b.Ports, Port{a, uint16(100 + 2*i), Patch{z, bfd}}, Port{z, uint16(101 + 2*i), Patch{Peer: a}})
	}
	return b
}

func TestAnyOrderEqualsAFreshStart(t *testing.T) {
	t.Parallel()
	f := start(t)
	renumbered := sample(2, BFD{Interval: time.Second})
	renumbered.Ports[2].Number, renumbered.Ports[3].Number = renumbered.Ports[3].Number, renumbered.Ports[2].Number
	renumbered.Tables = []Table{{10, "other", nil}}
	retyped := Bridge{Datapath: "netdev", Ports: []Port{{"a0", 1, Internal{}}, {"tunnel", 100, Geneve{UDPPort: 6092}}}}
	states := []Bridge{sample(0, BFD{}), sample(3, BFD{100 * time.Millisecond, true}), renumbered, retyped}

	empty := f.dump()
	var fresh [][]string
	for _, state := range states {
		f.apply(state)
		fresh = append(fresh, f.dump())
		if removed, err := f.Remove(t.Context()); removed != 1 || err != nil {
			t.Fatalf("Remove = %d, %v", removed, err)
		}
		if diff := cmp.Diff(empty, f.dump()); diff != "" {
			t.Fatalf("left after Remove:\n%s", diff)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 16 {
		i := random.IntN(len(states))
		f.apply(states[i])
		if diff := cmp.Diff(fresh[i], f.dump()); diff != "" {
			t.Fatalf("state %d differs from a fresh start:\n%s", i, diff)
		}
		if before := f.transactions(); f.apply(states[i]) != 0 || f.transactions() != before {
			t.Fatalf("state %d was sent twice", i)
		}
	}
}

func TestRepair(t *testing.T) {
	t.Parallel()
	f := start(t)
	want := sample(1, BFD{Interval: time.Second})
	f.apply(want)
	healthy := f.dump()
	for _, damage := range []string{
		"del-port a0",
		"add-port br-test stranger -- set Interface stranger type=internal",
		"set Interface a0 bfd:enable=false ingress_policing_rate=1",
		"set Interface tunnel options:dst_port=1 ofport_request=9",
		"clear Interface outflow0 external_ids",
		"clear Port outflow0 external_ids",
		"set Port outflow0 tag=7",
		"set Bridge br-test protocols=OpenFlow10 fail_mode=standalone stp_enable=true",
		"set-controller br-test punix:br-test.controller",
		"--id=@n create NetFlow targets=\"127.0.0.1:2055\" -- set Bridge br-test netflow=@n",
		"set Flow_Table destination flow_limit=1",
		"clear Bridge br-test flow_tables",
		"del-br br-test",
	} {
		f.alarm.Settle()
		f.Vsctl(append([]string{"--"}, strings.Fields(damage)...)...)
		f.alarm.Wait(t, damage)
		f.alarm.Settle()
		if f.apply(want) == 0 {
			t.Errorf("%s: nothing was repaired", damage)
		}
		if diff := cmp.Diff(healthy, f.dump()); diff != "" {
			t.Fatalf("%s:\n%s", damage, diff)
		}
	}
}

func TestOtherBridgesAreNeitherSeenNorTouched(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.apply(sample(0, BFD{}))
	f.alarm.Settle()
	f.AddBridge("br-int")
	f.AddPort("br-int", "pod", 1)
	if f.alarm.Settle() {
		t.Error("another bridge woke the loop")
	}
	if n := len(snapshotOf(f.mirror).interfaces); n != 3 {
		t.Errorf("the mirror has %d interfaces, want our 3", n)
	}
	thief := Bridge{Datapath: "netdev", Ports: []Port{{"pod", 5, System{}}}}
	if _, err := f.Apply(t.Context(), thief); err == nil || !strings.Contains(err.Error(), "pod") {
		t.Errorf("taking another bridge's port: %v", err)
	}
	if _, err := f.Remove(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := f.Vsctl("list-br", "--", "list-ports", "br-int"); got != "br-int\npod" {
		t.Errorf("left: %q", got)
	}
}

func TestAPortThatFailsIsNamedAndMends(t *testing.T) {
	t.Parallel()
	f := start(t)
	want := sample(0, BFD{})
	want.Ports = append(want.Ports, Port{"gw", 7, System{}})
	for range 2 {
		_, err := f.Apply(t.Context(), want)
		if faults, _ := errors.AsType[PortErrors](err); len(faults) != 1 || !strings.Contains(faults["gw"], "No such device") {
			t.Fatalf("Apply: %v", err)
		}
	}
	f.alarm.Settle()
	f.Run("ip", "link", "add", "gw", "type", "veth", "peer", "name", "pod")
	f.alarm.Wait(t, "the link appeared")
	ovstest.Eventually(t, "the port works", func() bool { _, err := f.Apply(t.Context(), want); return err == nil })
}

func TestALinkThatIsReplacedOrDeletedIsOpenedAgain(t *testing.T) {
	t.Parallel()
	f := start(t)
	want := sample(0, BFD{})
	want.Ports = append(want.Ports, Port{"gw", 7, System{}})
	const veth = "ip link add gw up type veth peer name pod; ip link set pod up; ip addr add 192.0.2.1/24 dev pod; "
	f.Run("bash", "-ec", veth)
	f.apply(want)
	// ovs-vswitchd is paused, so that it never sees the moment without the link.
	f.Run("bash", "-ec", "pid=$(cat $OVS_RUNDIR/ovs-vswitchd.pid); kill -STOP $pid; ip link del gw; "+veth+"kill -CONT $pid")
	ovstest.Eventually(t, "the port is made again", func() bool { return f.apply(want) > 0 })
	ovstest.Eventually(t, "the port receives", func() bool {
		f.Run("bash", "-c", "ip neigh flush all; echo >/dev/udp/192.0.2.2/9")
		return strings.Contains(f.Appctl("dpctl/dump-flows"), "eth_type(0x0806)")
	})
	f.Run("ip", "link", "del", "outflow0")
	ovstest.Eventually(t, "the internal port is back", func() bool {
		f.apply(want)
		_, err := f.Try("ip", "link", "show", "outflow0")
		return err == nil
	})
	f.alarm.Settle()
	if changes := f.apply(want); changes != 0 {
		t.Errorf("%d more changes", changes)
	}
}

func TestStateSurvivesARestart(t *testing.T) {
	t.Parallel()
	f := start(t)
	if got := f.State(); got != (State{}) {
		t.Errorf("empty database: %+v", got)
	}
	f.Vsctl("set", "Open_vSwitch", ".", `ovs_version="3.1.0"`)
	want := sample(2, BFD{time.Second, true})
	f.apply(want)
	f.Stop()
	ovstest.Eventually(t, "the client notices", func() bool { return f.alive.Err() != nil })
	if _, err := f.Apply(t.Context(), want); !errors.Is(err, ErrDisconnected) {
		t.Errorf("Apply with OVS down: %v", err)
	}
	if dir, err := Find(t.Context(), f.RunDir); err == nil {
		t.Errorf("found a dead database in %s", dir)
	}
	f.Resume()
	if dir, err := Find(t.Context(), t.TempDir(), f.RunDir); dir != f.RunDir {
		t.Errorf("Find = %q, %v", dir, err)
	}
	f.dial()
	if got := f.State(); got != (State{Exists: true, Sessions: 2, PathDown: true, Version: "3.1.0"}) {
		t.Errorf("after the restart: %+v", got)
	}
	if changes := f.apply(want); changes != 0 {
		t.Errorf("the restart caused %d changes", changes)
	}
	if changes := f.apply(sample(2, BFD{Interval: time.Second})); changes != 2 || f.State().PathDown {
		t.Errorf("clearing cpath_down: %d changes, %+v", changes, f.State())
	}
}

func TestAPeerWithItsPathDownIsHeard(t *testing.T) {
	t.Parallel()
	f := start(t)
	want := sample(2, BFD{Interval: 100 * time.Millisecond})
	want.Ports[3].Kind = Patch{"a0", BFD{100 * time.Millisecond, true}}
	f.apply(want)
	f.alarm.Settle()
	ovstest.Eventually(t, "one pair hears each other", func() bool {
		heard, err := f.Heard(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return cmp.Equal(heard, map[string]bool{"a0": true, "z0": true, "a1": false})
	})
	if f.alarm.Settle() {
		t.Error("a session's status woke the loop")
	}
}

func TestBadPorts(t *testing.T) {
	for want, ports := range map[string][]Port{
		"port a has no kind":                      {{"a", 1, nil}},
		"port a has number 0, outside 1 to 65279": {{"a", 0, System{}}},
		"ports a and b both have number 1":        {{"a", 1, System{}}, {"b", 1, System{}}},
	} {
		if err := (Bridge{Ports: ports}).validate(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestString(t *testing.T) {
	const want = `bridge datapath_type=netdev fail_mode=secure
table 0 name=classify
table 10 name=destination prefixes=nw_dst,ipv6_dst
port 1 outflow0 type=internal mac=02:00:00:00:00:01 mtu_request=1430
port 2 tunnel type=geneve options:dst_port=6091 options:key=flow options:local_ip=192.0.2.1 options:remote_ip=flow
port 100 a0 type=patch options:peer=z0 bfd:cpath_down=false bfd:enable=true bfd:min_rx=1000 bfd:min_tx=1000 bfd:mult=3
port 101 z0 type=patch options:peer=a0
`
	if diff := cmp.Diff(want, sample(1, BFD{Interval: time.Second}).String()); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkApply500Ports(b *testing.B) {
	f := start(b)
	base := sample(250, BFD{Interval: time.Second})
	for _, bench := range []struct {
		name  string
		other Bridge
	}{
		{"unchanged", base},
		{"one more peer", sample(251, BFD{Interval: time.Second})},
		{"cpath_down", sample(250, BFD{time.Second, true})},
		{"all ports", sample(0, BFD{})},
	} {
		b.Run(bench.name, func(b *testing.B) {
			f.apply(base)
			for states, i := []Bridge{bench.other, base}, 0; b.Loop(); i++ {
				f.apply(states[i%2])
			}
		})
	}
}
