package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/firewall"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/host/routing"
	"github.com/outflow-io/outflow/pkg/plan"
)

// tracer follows one packet through the node's layers.
type tracer struct {
	*view
	explain.Passage
	table *nft.Conn
}

func (in *Inspector) trace(ctx context.Context, q v1beta1.TraceQuery, out *json.Encoder) error {
	packet, err := explain.ParsePacket(q.Packet)
	if err != nil {
		return err
	}
	var candidates []plan.Candidate
	v, err := in.look(ctx, func(planner *plan.Planner) {
		if addr := explain.SourceOf(planner, nameOf(q.Pod), packet.Destination); addr.IsValid() {
			packet.Source = addr
		}
		candidates = planner.Candidates(packet.Source)
	})
	if err != nil {
		return err
	}
	if !packet.Source.IsValid() {
		return fmt.Errorf("pod %s has no IPv%d address", nameOf(q.Pod), plan.FamilyOf(packet.Destination))
	}
	return v.follow(v.Forecast(packet, candidates, v.up), out, func(t *tracer) error { return t.fromPod(ctx) })
}

func (v *view) arrival(ctx context.Context, q v1beta1.ArrivalQuery, out *json.Encoder) error {
	packet, err := explain.ParsePacket(q.Packet)
	if err != nil {
		return err
	}
	id := plan.TunnelID(q.TunnelID)
	forecast := explain.Forecast{Packet: packet, Fates: []explain.Fate{v.Arrival(id, packet)}}
	return v.follow(forecast, out, func(t *tracer) error {
		peer := explain.First(v.Plan, func(peer *plan.Peer) bool { return peer.Name == q.From })
		if peer == nil || v.OVSDir == "" {
			t.drop("it has no tunnel to " + q.From)
			t.step("switch", t.Fate.String(), "the sender's plan has this node as a live gateway")
			return nil
		}
		field := map[bool]string{true: "tun_src", false: "tun_ipv6_src"}[peer.Endpoint.Is4()]
		return t.throughSwitch(ctx, fmt.Sprintf("in_port=%d,%s=%s,tun_id=%#x", flows.TunnelPort, field, peer.Endpoint, q.TunnelID))
	})
}

func (v *view) follow(forecast explain.Forecast, out *json.Encoder, walk func(*tracer) error) error {
	table, err := nft.Dial(v.Settings.Table)
	if err != nil {
		return err
	}
	defer table.Close()
	t := &tracer{v, explain.Passage{Forecast: forecast, Fate: forecast.Fates[0]}, table}
	if err := walk(t); err != nil {
		return err
	}
	return out.Encode(t.Passage)
}

func (t *tracer) step(layer, text, disagreement string) {
	t.Steps = append(t.Steps, explain.Step{Node: t.Node().Name, Layer: layer, Text: text, Disagreement: disagreement})
}

func (t *tracer) drop(why string) {
	t.Fate = explain.Fate{Action: explain.Dropped, Node: t.Node().Name, Why: why}
}

func (t *tracer) fromPod(ctx context.Context) error {
	steered, err := t.steering()
	if err != nil {
		return err
	}
	if !steered || t.Forecast.WithoutGateway == nil {
		t.beside()
		return nil
	}
	if t.intoBridge() {
		return t.throughSwitch(ctx, fmt.Sprintf("in_port=%d", flows.HostPort))
	}
	return nil
}

// steering reads the pod's element of the nftables map, and the chains that its packets go through.
// It reports whether the element is the planned one.
func (t *tracer) steering() (bool, error) {
	planned := firewall.Bystander(t.Packet.Source)
	chains := host.Firewall(t.Settings, t.Node()).Chains
	source := t.Source(t.Packet.Source)
	if source != nil {
		planned = host.Firewall(t.Settings, source).Elements[0]
	}
	if source != nil && source.Class != 0 {
		chains = append(chains, host.Firewall(t.Settings, t.Class(source.Class)).Chains...)
	}
	live, found, err := t.table.Element(planned.Set, planned.Addr)
	if err != nil {
		return false, err
	}
	altered, err := t.table.Altered(chains)
	if err != nil {
		return false, err
	}
	var differences []string
	right := found == (source != nil) && live == planned
	if !right {
		differences = append(differences, "the plan has: "+describeSteering(planned, source != nil))
	}
	if len(altered) > 0 {
		differences = append(differences, "these chains are missing or changed: "+strings.Join(altered, ", "))
	}
	t.step("nftables", describeSteering(live, found), strings.Join(differences, "; "))
	switch {
	case right:
	case !found && t.Gated(planned.Addr) && len(altered) == 0:
		t.drop("the gate does not know the pod")
	case live.Chain == "":
		t.Fate = explain.Fate{Action: explain.Untouched, Node: t.Node().Name, Why: "nftables does not steer the pod"}
	}
	return live.Chain != "", nil
}

func describeSteering(element nft.Element, found bool) string {
	switch {
	case !found:
		return fmt.Sprintf("%s is not in the map of pods", element.Addr)
	case element.Chain == "":
		return fmt.Sprintf("%s is a pod that no policy selects", element.Addr)
	default:
		return element.String()
	}
}

// fromPodLink routes a packet as it comes from its pod.
func fromPodLink(packet explain.Packet, mark uint32) (routing.Way, error) {
	back, err := routing.Lookup(routing.Packet{To: packet.Source})
	if err != nil {
		return back, err
	}
	return routing.Lookup(routing.Packet{From: packet.Source, To: packet.Destination, In: back.Link, Mark: mark})
}

// beside is the way of a packet that does not enter the bridge.
func (t *tracer) beside() {
	if t.Fate.Action == explain.Dropped {
		return
	}
	way, err := fromPodLink(t.Packet, 0)
	if err != nil {
		t.step("route", err.Error(), "")
		return
	}
	t.step("route", way.String(), "")
	own := masqueradeAddress(t.Packet.Destination)
	if t.Fate.Action == explain.FellBack {
		t.Fate.SeenAs = own
	} else if own.IsValid() && !t.Node().Inside.Contains(t.Packet.Destination) {
		t.Fate.Why += fmt.Sprintf(". If the CNI masquerades, the far end sees %s", own)
	}
}

// masqueradeAddress is the source that the host gives its packets to a destination, if it has a route.
func masqueradeAddress(to netip.Addr) netip.Addr {
	way, _ := routing.Lookup(routing.Packet{To: to})
	return way.Source
}

// intoBridge reports whether routing takes the marked packet to the host port.
func (t *tracer) intoBridge() bool {
	if fate := t.WithoutGateway; fate.Action == explain.FellBack {
		fate.SeenAs = masqueradeAddress(t.Packet.Destination)
	}
	planned := fmt.Sprintf("the plan routes marked packets to %s by table %d, at rule priority %d",
		t.Settings.HostPort(), t.Settings.FirstTable, t.Settings.FirstRule+1)
	way, err := fromPodLink(t.Packet, t.Settings.PacketMark)
	switch {
	case err != nil:
		t.step("route", err.Error(), planned)
		t.drop("the host has no route for the marked packet")
	case way.Link != t.Settings.HostPort():
		t.step("ip rule", way.Rule, planned)
		t.step("route", way.String(), "")
		t.drop("routing keeps it from the bridge, and Outflow's guard lets no covered packet leave another way")
	default:
		t.step("ip rule", way.Rule, "")
		t.step("route", way.String(), "")
		return true
	}
	return false
}

// fromBridge follows a packet that the switch gives to the host with this source.
func (t *tracer) fromBridge(port string, source netip.Addr) error {
	address := t.Address(t.Fate.TunnelID)
	if address != nil {
		if err := t.admission(address, source); err != nil {
			return err
		}
	}
	way, err := routing.Lookup(routing.Packet{From: source, To: t.Packet.Destination, In: port})
	switch {
	case err != nil:
		t.step("route", err.Error(), "the host must forward what comes from "+port)
		t.drop("the host has no route for it")
	case strings.HasPrefix(way.Link, t.Settings.PortPrefix):
		t.step("route", way.String(), "this leads back into the bridge")
		t.drop("the host routes it in a circle")
	default:
		t.step("route", way.String(), strings.Join(t.Forwarded.Faults, "; "))
		if address != nil && address.Type == v1beta1.PoolAddress {
			t.replies(address, source, way.Link)
		}
	}
	return nil
}

// admission reads the element by which nftables lets an address's packets out.
func (t *tracer) admission(address *plan.Address, source netip.Addr) error {
	elements := host.Firewall(t.Settings, address).Elements
	at := slices.IndexFunc(elements, func(e nft.Element) bool { return e.Addr == source })
	if at < 0 {
		return nil
	}
	switch live, found, err := t.table.Element(elements[at].Set, source); {
	case err != nil:
		return err
	case !found:
		t.step("nftables", fmt.Sprintf("%s is not admitted", source), "the plan has "+elements[at].String())
		t.drop("nftables does not know the address")
	case live != elements[at]:
		t.step("nftables", live.String(), "the plan has "+elements[at].String())
		t.Fate.SeenAs = live.Other
	default:
		t.step("nftables", live.String(), "")
	}
	return nil
}

// replies checks that a pool address's answers come to this node, and into its bridge.
func (t *tracer) replies(address *plan.Address, addr netip.Addr, link string) {
	way, err := routing.Lookup(routing.Packet{From: t.Packet.Destination, To: addr, In: link, Mark: t.Settings.PacketMark})
	switch {
	case !t.Keeper.Holds(address.ID):
		t.step("replies", fmt.Sprintf("this node does not answer for %s", addr),
			"it gets the address's packets but is not its holder, so replies go elsewhere")
	case err != nil:
		t.step("replies", err.Error(), "the plan routes them into the bridge")
	case !strings.HasPrefix(way.Link, t.Settings.PortPrefix):
		t.step("replies", fmt.Sprintf("%s, by rule %s", way, way.Rule), "the plan routes them into the bridge")
	default:
		t.step("replies", fmt.Sprintf("holds %s, and routes it %s", addr, way), "")
	}
}
