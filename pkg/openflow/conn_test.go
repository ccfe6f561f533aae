package openflow_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/test/ovstest"
)

// udpFrame returns an empty datagram with no checksums but IPv4's.
func udpFrame(from, to netip.AddrPort) []byte {
	port := func(a netip.AddrPort) []byte { return []byte{byte(a.Port() >> 8), byte(a.Port())} }
	udp := slices.Concat(port(from), port(to), []byte{0, 8, 0, 0})
	addrs := slices.Concat(from.Addr().AsSlice(), to.Addr().AsSlice())
	if from.Addr().Is6() {
		sum := checksum(slices.Concat(addrs, []byte{0, 8, 0, 17}, udp))
		return slices.Concat(mac, mac, []byte{0x86, 0xdd, 0x60, 0, 0, 0, 0, 8, 17, 64}, addrs, udp[:6], sum)
	}
	ip := []byte{0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17}
	return slices.Concat(mac, mac, []byte{8, 0}, ip, checksum(slices.Concat(ip, addrs)), addrs, udp)
}

func checksum(data []byte) []byte {
	sum := 0
	for i := 0; i < len(data); i += 2 {
		sum += int(data[i])<<8 | int(data[i+1])
	}
	sum = ^(sum % 0xffff)
	return []byte{byte(sum >> 8), byte(sum)}
}

var (
	endpoint  = netip.MustParseAddrPort
	someFrame = udpFrame(endpoint("10.0.0.1:1000"), endpoint("10.0.0.2:53"))
)

func send(t testing.TB, conn *of.Conn, frame []byte) {
	t.Helper()
	check(t, conn.SendPacket(t.Context(), of.PacketOut{InPort: of.Local, Actions: of.Actions{of.Resubmit(0)}, Frame: frame}))
}

func TestARefusedBundleChangesNothing(t *testing.T) {
	conn := connect(t, ovstest.Start(t), "br0")
	for name, bad := range map[string]of.Program{
		"OFPBMC_BAD_PREREQ":     {Flows: []of.Flow{{Match: of.Match{of.IPProto.Is(of.TCP)}}}},
		"OFPBAC_BAD_OUT_GROUP":  {Flows: []of.Flow{{Actions: of.Actions{of.ToGroup(7)}}}}, // found only at the commit
		"OFPGMFC_INVALID_GROUP": {Groups: []of.Group{{ID: 1, Type: of.FastFailover, Buckets: []of.Bucket{{}}}}},
	} {
		good := installing(of.Program{Flows: []of.Flow{{Priority: 5}}})
		err := conn.Commit(t.Context(), slices.Concat(good, installing(bad), good))
		refusals, _ := errors.AsType[of.Refusals](err)
		reason, _ := errors.AsType[of.SwitchError](err)
		if len(refusals) != 1 || reason.Name() != name || !strings.Contains(err.Error(), strings.TrimSpace(bad.String())) {
			t.Errorf("want %s, got %v", name, err)
		}
		sameEntries(t, nil, readEntries(t, conn))
	}
}

func TestEntriesAreReplacedAndRemoved(t *testing.T) {
	conn, p := connect(t, ovstest.Start(t), "br0"), everything()
	install(t, conn, p)
	p.Meters[0].Burst, p.Groups[0].Buckets, p.Flows[0].Cookie = 0, nil, 9
	install(t, conn, p)
	sameEntries(t, must(p.Entries()), readEntries(t, conn))

	changes := installing(p)
	for i := range changes {
		changes[i].Remove = true
	}
	check(t, conn.Commit(t.Context(), changes[len(p.Meters):]))
	check(t, conn.ChangeMeters(t.Context(), changes[:len(p.Meters)]))
	sameEntries(t, nil, readEntries(t, conn))
}

func TestOtherSpellingsAreTheSameEntry(t *testing.T) {
	ovs := ovstest.Start(t)
	conn := connect(t, ovs, "br0")
	// OpenFlow 1.0 carries all of this as Nicira's fields and actions.
	ovs.Run("ovs-ofctl", "-O", "OpenFlow10", "add-flow", "br0",
		"priority=1,ip,reg1=7,nw_dst=0.0.0.0/0,nw_src=192.0.2.1/32,actions=load:5->NXM_NX_TUN_ID[],load:1->NXM_NX_REG2[4..7],"+
			"load:0->NXM_OF_IN_PORT[],move:NXM_NX_REG1[0..31]->NXM_NX_REG3[]")
	want := of.Flow{Priority: 1, Match: of.Match{of.SourceAddr(addr4), of.Reg(1).Is(7)}, Actions: of.Actions{
		of.TunID.Set(5), of.Reg(2).SetMasked(0x10, 0xf0), of.InPort.Set(0), of.Move(of.Reg(1), of.Reg(3)),
	}}
	sameEntries(t, []of.Entry{must(want.Entry())}, readEntries(t, conn))
}

func TestForeignFlowsSurviveDecoding(t *testing.T) {
	ovs := ovstest.Start(t)
	conn := connect(t, ovs, "br0")
	ovs.Ofctl("add-flow", "br0", "tcp,tp_src=5,tcp_flags=+syn,dl_vlan=3,actions=dec_ttl,move:reg0[0..3]->reg1[4..7],"+
		"ct(commit,table=0,nat(dst=10.0.0.1:80)),controller(max_len=9),output:1,write_actions(output:2),write_metadata:1,goto_table:4")
	before := ovs.Ofctl("--no-stats", "dump-flows", "br0")
	flow := must(conn.Flows(t.Context(), of.FlowFilter{}))[0].Flow
	ovs.Ofctl("del-flows", "br0")
	install(t, conn, of.Program{Flows: []of.Flow{flow}})
	if after := ovs.Ofctl("--no-stats", "dump-flows", "br0"); after != before {
		t.Errorf("%s\nbecame\n%s", before, after)
	}
}

func TestFiltersAndCounters(t *testing.T) {
	conn := connect(t, ovstest.Start(t), "br0")
	install(t, conn, of.Program{
		Meters: []of.Meter{{ID: 3, Rate: 1, Burst: 1}},
		Flows: []of.Flow{
			{Cookie: 0x11, Actions: of.Actions{of.ToMeter(3), of.Output(1)}},
			{Cookie: 0x12, Table: 1},
			{Cookie: 0x21, Table: 2},
		},
	})
	const packets = 100
	for range packets {
		send(t, conn, someFrame)
	}
	size := uint64(packets * len(someFrame))

	if got := must(conn.Flows(t.Context(), of.FlowFilter{Cookie: 0x10, CookieMask: 0xf0})); len(got) != 2 {
		t.Errorf("by cookie: %v", got)
	}
	got := must(conn.Flows(t.Context(), of.FlowFilter{Table: new(of.Table(0))}))
	if len(got) != 1 || got[0].Packets != packets || got[0].Bytes != size || got[0].Duration <= 0 {
		t.Errorf("table 0: %#v", got)
	}
	m := must(conn.MeterStats(t.Context()))[0]
	if m.ID != 3 || m.Packets != packets || m.Bytes != size || m.DroppedPackets == 0 || m.DroppedBytes != m.DroppedPackets*size/packets {
		t.Errorf("meter: %+v", m)
	}
}

func TestPacketsComeInAndNeverStallReplies(t *testing.T) {
	conn := connect(t, ovstest.Start(t), "br0")
	install(t, conn, of.Program{Flows: []of.Flow{
		{Actions: of.Actions{of.Reg(1).Set(7), of.GotoTable(3)}},
		{Table: 3, Cookie: 9, Actions: of.Actions{of.ToController}},
	}})
	send(t, conn, someFrame)
	in := <-conn.PacketIns()
	if in.Table != 3 || in.Cookie != 9 || in.InPort != of.Local || !bytes.Equal(in.Frame, someFrame) || !slices.Contains(in.Metadata, of.Reg(1).Is(7)) {
		t.Errorf("got %+v", in)
	}

	ovstest.Eventually(t, "the backlog is full", func() bool {
		for range 50 {
			send(t, conn, someFrame)
		}
		return len(conn.PacketIns()) == cap(conn.PacketIns())
	})
	for range 50 {
		send(t, conn, someFrame)
	}
	check(t, conn.Echo(t.Context()))
}

func TestHashedConnectionsStayWithTheirBucket(t *testing.T) {
	conn := connect(t, ovstest.Start(t), "br0")
	spread := func(ids ...uint32) (chosen []of.Term) {
		g := of.Group{ID: 1, Type: of.Select, HashSourcePorts: true}
		for _, id := range ids {
			g.Buckets = append(g.Buckets, of.Bucket{ID: id, Actions: of.Actions{of.Reg(0).Set(id), of.ToController}})
		}
		install(t, conn, of.Program{Groups: []of.Group{g}, Flows: []of.Flow{{Actions: of.Actions{of.ToGroup(1)}}}})
		for port := range uint16(50) {
			send(t, conn, udpFrame(netip.AddrPortFrom(addr4, 1000+port), endpoint("10.0.0.2:53")))
			metadata := (<-conn.PacketIns()).Metadata
			chosen = append(chosen, metadata[len(metadata)-1])
		}
		return chosen
	}
	before, after, removed := spread(10, 20, 30), spread(20, 30), of.Reg(0).Is(10)
	if !slices.Contains(before, removed) || !slices.Contains(before, of.Reg(0).Is(30)) {
		t.Fatalf("not spread: %v", before)
	}
	for i := range before {
		if before[i] != removed && before[i] != after[i] {
			t.Errorf("connection %d moved from %v to %v", i, before[i], after[i])
		}
	}
}

func TestPortsFollowTheSwitch(t *testing.T) {
	ovs := ovstest.Start(t)
	conn := connect(t, ovs, "br0")
	if got := conn.Ports(); len(got) != 1 || got[of.Local].Name != "br0" {
		t.Errorf("at first: %v", got)
	}
	await := func(want of.PortDesc) {
		for conn.Ports()[5] != want {
			<-conn.PortsChanged()
		}
	}
	ovs.AddPort("br0", "p5", 5)
	await(of.PortDesc{Number: 5, Name: "p5", Live: true})
	ovs.Vsctl("set", "Interface", "p5", "bfd:enable=true") // with nobody to answer
	await(of.PortDesc{Number: 5, Name: "p5"})
	ovs.Vsctl("del-port", "p5")
	await(of.PortDesc{})
}

func TestTheMonitorReportsOnlyOthers(t *testing.T) {
	ovs := ovstest.Start(t)
	conn := connect(t, ovs, "br0")
	check(t, conn.MonitorFlows(t.Context()))
	install(t, conn, of.Program{Flows: manyFlows(5000)})
	check(t, conn.Echo(t.Context()))
	if len(conn.FlowsChanged()) != 0 {
		t.Error("our own bundle was reported")
	}
	ovs.Ofctl("del-flows", "br0")
	<-conn.FlowsChanged()
}

func TestFlushingConnections(t *testing.T) {
	ovs := ovstest.Start(t)
	conn := connect(t, ovs, "br0")
	track := func(family of.Term, public netip.Addr) of.Flow {
		return of.Flow{Match: of.Match{family}, Actions: of.Actions{of.CT{Commit: true, Zone: 1}, of.CT{Commit: true, SNAT: public}}}
	}
	install(t, conn, of.Program{Flows: []of.Flow{track(of.IPv4, addr4), track(of.IPv6, addr6)}})
	a, b, c := endpoint("10.0.0.1:1000"), endpoint("10.0.0.2:2000"), endpoint("[fd00::1]:3000")
	server4, server6 := endpoint("10.9.9.9:53"), endpoint("[fd09::9]:53")
	whole := of.Tuple{Source: a.Addr(), SourcePort: a.Port(), Destination: server4.Addr(), DestinationPort: 53}

	for _, test := range []struct {
		filter *of.CTFilter
		left   []netip.AddrPort
	}{
		{nil, nil},
		{&of.CTFilter{}, nil},
		{&of.CTFilter{Original: of.Tuple{Source: b.Addr()}}, []netip.AddrPort{a, c}},
		{&of.CTFilter{Original: of.Tuple{Source: c.Addr()}}, []netip.AddrPort{a, b}},
		{&of.CTFilter{Reply: of.Tuple{Destination: addr4}}, []netip.AddrPort{c}},
		{&of.CTFilter{Protocol: of.UDP, Original: whole}, []netip.AddrPort{b, c}},
		{&of.CTFilter{Protocol: of.TCP}, []netip.AddrPort{a, b, c}},
	} {
		send(t, conn, udpFrame(a, server4))
		send(t, conn, udpFrame(b, server4))
		send(t, conn, udpFrame(c, server6))
		// Zone 0 is the one that a careless encoding would mistake for all zones.
		if test.filter == nil {
			check(t, conn.FlushZone(t.Context(), 0))
		} else {
			check(t, conn.FlushConnections(t.Context(), 0, *test.filter))
		}
		flushed, other := ovs.Appctl("dpctl/dump-conntrack", "zone=0"), ovs.Appctl("dpctl/dump-conntrack", "zone=1")
		for _, client := range []netip.AddrPort{a, b, c} {
			entry := fmt.Sprintf("orig=(src=%v,", client.Addr())
			if strings.Contains(flushed, entry) != slices.Contains(test.left, client) || !strings.Contains(other, entry) {
				t.Errorf("%+v is wrong about %v:\n%s\n%s", test.filter, client, flushed, other)
			}
		}
	}

	for _, bad := range []of.CTFilter{{Original: whole}, {Protocol: of.ICMP}, {Reply: of.Tuple{Source: netip.IPv4Unspecified()}}} {
		if conn.FlushConnections(t.Context(), 0, bad) == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	conn := connect(t, ovstest.Start(t), "br0")
	var workers errgroup.Group
	for table := range of.Table(4) {
		workers.Go(func() error {
			flows := manyFlows(2000)
			for i := range flows {
				flows[i].Table = table
			}
			if err := conn.Commit(t.Context(), installing(of.Program{Flows: flows})); err != nil {
				return err
			}
			if got, err := conn.Flows(t.Context(), of.FlowFilter{Table: &table}); len(got) != len(flows) {
				return errors.Join(fmt.Errorf("table %d has %d flows", table, len(got)), err)
			}
			return nil
		})
	}
	check(t, workers.Wait())
}

func TestTheEndsOfAConnection(t *testing.T) {
	ovs := ovstest.Start(t)
	conn := connect(t, ovs, "br0")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := conn.Echo(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("with an ended context: %v", err)
	}
	check(t, conn.Echo(t.Context()))

	ovs.AddBridge("old")
	ovs.Vsctl("set", "Bridge", "old", "protocols=OpenFlow13")
	if _, err := of.Dial(t.Context(), ovs.ManagementSocket("old")); err == nil || !strings.Contains(err.Error(), "OpenFlow 1.5") {
		t.Errorf("dialling an old bridge: %v", err)
	}

	ovs.Stop()
	<-conn.Done()
	if err := conn.Echo(t.Context()); err == nil || !errors.Is(err, conn.Err()) {
		t.Errorf("after the switch has gone: %v", err)
	}
}
