package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/pkg/mirror"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/test/ovstest"
)

// A rig is a mirror on a bridge of a real switch.
type rig struct {
	*mirror.Mirror[string]
	t      testing.TB
	ovs    *ovstest.Switch
	bridge string
	conn   *of.Conn
}

func newRig(t testing.TB) *rig { return newRigOn(t, ovstest.Start(t), "br0") }

func newRigOn(t testing.TB, ovs *ovstest.Switch, bridge string) *rig {
	ovs.AddBridge(bridge)
	r := &rig{Mirror: mirror.New[string](), t: t, ovs: ovs, bridge: bridge}
	r.attach()
	t.Cleanup(func() { _ = r.conn.Close() })
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) attach() (wrong int) {
	if r.conn != nil {
		_ = r.conn.Close()
	}
	r.conn = must(of.Dial(r.t.Context(), r.ovs.ManagementSocket(r.bridge)))
	return must(r.Attach(r.t.Context(), r.conn))
}

func (r *rig) build(want mirror.Stats) {
	r.t.Helper()
	if got, err := r.Build(r.t.Context()); got != want || err != nil {
		r.t.Fatalf("Build = %+v, %v; want %+v", got, err, want)
	}
}

func (r *rig) prune(want mirror.Stats) {
	r.t.Helper()
	if got, err := r.Prune(r.t.Context()); got != want || err != nil {
		r.t.Fatalf("Prune = %+v, %v; want %+v", got, err, want)
	}
}

func (r *rig) sync() int {
	return must(r.Build(r.t.Context())).Total() + must(r.Prune(r.t.Context())).Total()
}

func (r *rig) ofctl(command string, args ...string) string {
	r.t.Helper()
	return r.ovs.Ofctl(append([]string{command, r.bridge}, args...)...)
}

// holds checks, over a connection of its own, that the bridge has these programs and no more.
func (r *rig) holds(programs ...of.Program) {
	r.t.Helper()
	conn := must(of.Dial(r.t.Context(), r.ovs.ManagementSocket(r.bridge)))
	defer func() { _ = conn.Close() }()
	var all of.Program
	all.Append(programs...)
	var got []of.Entry
	for _, kind := range []of.Kind{of.MeterKind, of.GroupKind, of.FlowKind} {
		got = append(got, must(conn.Entries(r.t.Context(), kind))...)
	}
	if diff := cmp.Diff(listing(must(all.Entries())), listing(got)); diff != "" {
		r.t.Fatalf("bridge (-want +got):\n%s", diff)
	}
}

func listing(entries []of.Entry) (lines []string) {
	for _, entry := range entries {
		lines = append(lines, entry.String())
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// refuses checks the refused owners, each against a part of its reason.
func (r *rig) refuses(want map[string]string) {
	r.t.Helper()
	got := r.Refused()
	if !maps.EqualFunc(got, want, func(err error, part string) bool { return strings.Contains(err.Error(), part) }) {
		r.t.Fatalf("Refused = %v, want %v", got, want)
	}
}

func flow(n int, actions ...of.Action) of.Flow {
	addr := netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
	return of.Flow{Priority: 100, Match: of.Match{of.SourceAddr(addr)}, Actions: actions}
}

func flows(fs ...of.Flow) of.Program { return of.Program{Flows: fs} }

func group(id of.GroupID, actions ...of.Action) of.Group {
	return of.Group{ID: id, Type: of.FastFailover, Buckets: []of.Bucket{{WatchPort: 1, Actions: actions}}}
}

// chain is a flow that uses a meter and a group, which uses another.
func chain() of.Program {
	return of.Program{
		Flows:  []of.Flow{flow(1, of.ToMeter(1), of.ToGroup(1))},
		Groups: []of.Group{group(1, of.ToGroup(2)), group(2, of.Output(1))},
		Meters: []of.Meter{{ID: 1, Rate: 1000}},
	}
}

func TestBuildSendsOnlyDifferences(t *testing.T) {
	r := newRig(t)
	r.Set("a", chain())
	r.Set("b", flows(flow(2), flow(3), flow(4)))
	r.build(mirror.Stats{Added: 7})

	changed := flows(flow(3), flow(4, of.Output(1)), flow(5))
	r.Set("a", of.Program{})
	r.Set("a", chain())
	r.Set("b", changed)
	r.build(mirror.Stats{Added: 1, Modified: 1, Removed: 1})
	r.holds(chain(), changed)

	// Sending anything would fail with this context.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.Set("b", changed)
	if must(r.Build(ended)).Total()+must(r.Prune(ended)).Total() != 0 {
		t.Error("changes with nothing to do")
	}

	r.Set("a", of.Program{})
	r.build(mirror.Stats{Removed: 4})
	r.holds(changed)
	select {
	case <-r.conn.FlowsChanged():
		t.Error("the monitor reported the mirror's own changes")
	default:
	}
}

func TestDeletedOwnersStayUntilPrune(t *testing.T) {
	r := newRig(t)
	r.Set("gone", chain())
	r.Set("changed", chain())
	r.build(mirror.Stats{Added: 4})
	r.Delete("gone")
	r.Set("changed", of.Program{})
	r.build(mirror.Stats{})
	r.holds(chain())
	r.prune(mirror.Stats{Removed: 4})
	r.holds()
}

func TestSharedEntriesStayUntilTheLastHolderGoes(t *testing.T) {
	r := newRig(t)
	r.Set("a", chain())
	r.Set("b", chain())
	r.build(mirror.Stats{Added: 4})
	r.Delete("a")
	r.prune(mirror.Stats{})
	r.holds(chain())
	r.Delete("b")
	r.prune(mirror.Stats{Removed: 4})
}

func TestAKeyPassesBetweenOwners(t *testing.T) {
	r := newRig(t)
	r.Set("a", flows(flow(1, of.Output(2))))
	r.build(mirror.Stats{Added: 1})

	r.Set("b", flows(flow(1, of.Output(3))))
	r.Delete("a")
	r.build(mirror.Stats{Modified: 1})
	r.Delete("b")
	r.Set("c", flows(flow(1, of.Output(1))))
	r.build(mirror.Stats{Modified: 1})
	r.prune(mirror.Stats{})
	r.holds(flows(flow(1, of.Output(1))))
	r.refuses(nil)

	r.Set("d", flows(flow(1)))
	r.build(mirror.Stats{Modified: 1})
	r.refuses(map[string]string{"c": "conflicts with"})
	r.Delete("d")
	r.build(mirror.Stats{Modified: 1})
	r.refuses(nil)
}

func TestGroupsAndMetersOutliveTheirUsers(t *testing.T) {
	r, p := newRig(t), chain()
	r.Set("user", flows(p.Flows...))
	r.Set("provider", of.Program{Groups: p.Groups, Meters: p.Meters})
	r.build(mirror.Stats{Added: 4})
	r.Set("provider", of.Program{})
	r.build(mirror.Stats{})
	r.prune(mirror.Stats{})
	r.holds(p)
	r.Delete("user")
	r.prune(mirror.Stats{Removed: 4})
	r.holds()
}

func TestARefusalBlocksNobodyElse(t *testing.T) {
	r := newRig(t)
	r.Set("bad flow", flows(flow(2, of.Output(1))))
	r.build(mirror.Stats{Added: 1})

	r.Set("good", chain())
	r.Set("bad flow", flows(flow(2, of.GotoTable(0)), flow(3)))
	r.Set("bad group", of.Program{
		Groups: []of.Group{{ID: 5, Type: of.FastFailover, Buckets: []of.Bucket{{}}}},
		Flows:  []of.Flow{flow(4, of.ToGroup(5))},
	})
	r.Set("bad meter", of.Program{Meters: []of.Meter{{ID: 5}}, Flows: []of.Flow{flow(5, of.ToMeter(5))}})
	r.Set("bad match", flows(of.Flow{Match: of.Match{of.IPv4, of.IPv6}}))
	r.Set("early", flows(flow(6, of.ToGroup(6))))
	r.build(mirror.Stats{Added: 5, Removed: 1})
	r.holds(chain(), flows(flow(3)))
	want := map[string]string{
		"bad flow":  "nw_src=10.0.0.2 actions=goto_table:0: OFPBIC_BAD_TABLE_ID",
		"bad group": "OFPGMFC_INVALID_GROUP",
		"bad meter": "OFPMMFC_BAD_RATE",
		"bad match": "contradicts",
		"early":     "needs group 6",
	}
	r.refuses(want)

	must(r.Audit(t.Context()))
	r.build(mirror.Stats{})
	r.refuses(want)

	r.Set("bad flow", flows(flow(2), flow(3)))
	r.Set("late", of.Program{Groups: []of.Group{group(6)}})
	r.Set("copy", flows(flow(5, of.ToMeter(5))))
	r.Delete("bad group")
	r.Delete("bad match")
	r.build(mirror.Stats{Added: 3})
	r.refuses(map[string]string{"bad meter": "OFPMMFC_BAD_RATE", "copy": "needs meter 5"})
}

func TestARefusalAtCommitBlocksNobodyElse(t *testing.T) {
	r := newRig(t)
	r.ovs.Vsctl("--id=@t", "create", "Flow_Table", "flow_limit=0", "overflow_policy=refuse", "--", "set", "Bridge", r.bridge, "flow_tables:1=@t")
	r.Set("good", chain())
	r.Set("full", flows(of.Flow{Table: 1, Priority: 1}, of.Flow{Table: 1, Priority: 2}))
	r.build(mirror.Stats{Added: 4})
	r.holds(chain())
	r.refuses(map[string]string{"full": "OFPFMFC_TABLE_FULL"})
}

func TestBuildRestoresAGroupThatJustVanished(t *testing.T) {
	r := newRig(t)
	r.Set("a", chain())
	r.build(mirror.Stats{Added: 4})
	r.ofctl("del-groups", "group_id=2")
	r.Set("b", flows(flow(2, of.ToGroup(2))))
	r.build(mirror.Stats{Added: 2})
	r.refuses(nil)
}

// packetFromFlow1 is an Ethernet header and an IPv4 header with the source 10.0.0.1.
const packetFromFlow1 = "0200000000010200000000020800" + "450000140000000040fd00000a0000010a000002"

func TestARestartSendsNothing(t *testing.T) {
	r := newRig(t)
	r.Set("a", chain())
	r.build(mirror.Stats{Added: 4})
	r.ofctl("packet-out", "in_port=LOCAL,packet="+packetFromFlow1+",actions=table")

	r.Mirror = mirror.New[string]()
	r.Set("a", chain())
	if _, err := r.Build(t.Context()); !errors.Is(err, mirror.ErrDetached) {
		t.Errorf("Build with no connection: %v", err)
	}
	if wrong := r.attach(); wrong != 0 {
		t.Errorf("Attach found %d wrong", wrong)
	}
	r.build(mirror.Stats{})
	r.prune(mirror.Stats{})

	// Nor does it matter which comes first, and a modified flow keeps counting.
	r.Mirror = mirror.New[string]()
	r.attach()
	p := chain()
	p.Flows[0].Cookie = 1
	r.Set("a", p)
	r.build(mirror.Stats{Modified: 1})
	r.prune(mirror.Stats{})
	if listed := r.ofctl("dump-flows"); !strings.Contains(listed, "n_packets=1,") {
		t.Errorf("the counter is lost: %s", listed)
	}
}

func TestAnInterruptedBuildIsMadeGood(t *testing.T) {
	r := newRig(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.Set("a", chain())
	if _, err := r.Build(ended); !errors.Is(err, context.Canceled) {
		t.Fatalf("Build = %v", err)
	}
	r.build(mirror.Stats{Added: 4})
}

func TestForeignChangesAreNoticedAndRepaired(t *testing.T) {
	r := newRig(t)
	r.Set("a", chain())
	r.sync()
	for _, damage := range []struct {
		command, argument string
		wrong             int
		monitored         bool
	}{
		{"del-flows", "ip", 1, true},
		{"mod-flows", "ip,actions=drop", 1, true},
		{"add-flow", "priority=100,ip,nw_src=10.0.0.1,hard_timeout=600,actions=meter:1,group:1", 1, true},
		{"add-flow", "table=7,dl_vlan=5,arp,arp_op=1,xreg1=5,actions=set_queue:1,write_actions(group:2)", 1, true},
		{"add-flow", "packet_type=(1,0x800),nw_src=10.0.0.0/255.0.255.0,actions=drop", 1, true},
		{"del-groups", "group_id=1", 2, true},
		{"del-meters", "meter=1", 2, true},
		{"del-groups", "group_id=2", 1, false},
		{"mod-group", "group_id=2,type=all,bucket=actions=group:1", 1, false},
		{"add-group", "group_id=9,type=select,selection_method=hash,fields=ip_src,bucket=actions=group:9", 1, false},
		{"mod-meter", "meter=1,pktps,bands=type=drop,rate=5", 1, false},
		{"add-meter", "meter=9,kbps,bands=type=drop,rate=5", 1, false},
	} {
		name := fmt.Sprint(damage.command, " ", damage.argument)
		r.ofctl(damage.command, damage.argument)
		notice := r.Poll
		if damage.monitored {
			<-r.conn.FlowsChanged()
			notice = r.Audit
		}
		if wrong := must(notice(t.Context())); wrong != damage.wrong {
			t.Errorf("%s: %d wrong, want %d", name, wrong, damage.wrong)
		}
		if changes := r.sync(); changes != damage.wrong {
			t.Errorf("%s: %d changes, want %d", name, changes, damage.wrong)
		}
		r.holds(chain())
		if wrong := must(r.Poll(t.Context())); wrong != 0 {
			t.Errorf("%s: still %d wrong", name, wrong)
		}
	}
}
