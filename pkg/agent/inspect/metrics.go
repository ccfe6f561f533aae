package inspect

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host/firewall"
	"github.com/outflow-io/outflow/pkg/host/nft"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/pkg/plan"
)

// metric is a family of series that is read from the datapath at each scrape.
type metric struct {
	name, help string
	kind       prometheus.ValueType
	labels     []string
}

const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue

// A policy's namespace is not called "namespace", which Prometheus gives to the agent's own.
var ofPolicy, ofAddress = []string{"policy_namespace", "policy"}, []string{"address"}

var (
	policyPackets   = &metric{"outflow_policy_packets_total", "Outbound packets of this node's pods that the policy won.", counter, ofPolicy}
	policyBytes     = &metric{"outflow_policy_bytes_total", "Bytes of those packets, with their Ethernet headers.", counter, ofPolicy}
	policyDrops     = &metric{"outflow_policy_dropped_packets_total", "Packets that were dropped because the policy had no live gateway.", counter, ofPolicy}
	policyFallbacks = &metric{"outflow_policy_fallback_packets_total", "Packets that left with this node's address because the policy had no live gateway.", counter, ofPolicy}
	policyLimited   = &metric{"outflow_policy_limited_packets_total", "Packets that were dropped for exceeding the policy's bandwidth.", counter, ofPolicy}
	gateDrops       = &metric{"outflow_gate_dropped_packets_total", "Packets from pod addresses that no known pod owned.", counter, nil}
	guardDrops      = &metric{"outflow_guard_dropped_packets_total", "Packets that would have left with the wrong address, or were forged.", counter, nil}

	addressConnections = &metric{"outflow_address_connections", "Connections that this node translates to the address, in both families.", gauge, ofAddress}
	addressFailures    = &metric{"outflow_address_failed_translations_total", "Packets that were dropped because conntrack did not translate them.", counter, ofAddress}
	addressHeld        = &metric{"outflow_address_held", "1 if this node holds the address, 0 if it stands by.", gauge, ofAddress}

	sessionUp = &metric{"outflow_bfd_session_up", "1 if the BFD session to a gateway node forwards.", gauge, []string{"peer"}}
	failovers = &metric{"outflow_failovers_total", "Addresses that fell to this node when a BFD session failed.", counter, nil}
	ready     = &metric{"outflow_agent_ready", "1 if the agent has applied its whole plan.", gauge, nil}
	switchUp  = &metric{"outflow_switch_up", "1 if the agent is connected to Open vSwitch.", gauge, nil}
	readFully = &metric{"outflow_datapath_read", "1 if this scrape could read all of the datapath's counters.", gauge, nil}
)

// series is one metric with its labels' values.
type series struct {
	*metric
	values [2]string
}

// scrapePatience is within Prometheus's default time-out.
const scrapePatience = 8 * time.Second

// Collector returns the metrics of the datapath. Nothing is counted between scrapes.
func (in *Inspector) Collector() prometheus.Collector { return &collector{Inspector: in} }

type collector struct {
	*Inspector
	mu sync.Mutex
	// A series sums flows that come and go. So that it never falls, the last scrape's totals are
	// kept, and what each flow had counted by then.
	totals  map[series]uint64
	counted map[contribution]uint64
}

type contribution struct {
	*metric
	flow of.Key
}

// scrape is one collection.
type scrape struct {
	*view
	last    *collector
	values  map[series]uint64
	counted map[contribution]uint64
}

// Describe says nothing, which makes the registry check the series as they come.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	v, err := c.look(ctx, nil)
	s := &scrape{v, c, map[series]uint64{}, map[contribution]uint64{}}
	s.flag(series{metric: ready}, err == nil && v.Waiting == nil)
	if err == nil {
		s.keeper()
		err = errors.Join(s.nftables(), s.connectionCounts(ctx), s.bridge(ctx))
	}
	s.flag(series{metric: readFully}, err == nil)

	descriptions := map[*metric]*prometheus.Desc{}
	for one, value := range s.values {
		if descriptions[one.metric] == nil {
			descriptions[one.metric] = prometheus.NewDesc(one.name, one.help, one.labels, nil)
		}
		out <- prometheus.MustNewConstMetric(descriptions[one.metric], one.kind, float64(value), one.values[:len(one.labels)]...)
	}
}

func (s *scrape) flag(one series, set bool) {
	if s.values[one] = 0; set {
		s.values[one] = 1
	}
}

func policySeries(m *metric, name plan.Name) series {
	return series{m, [2]string{name.Namespace, name.Name}}
}

// addressSeries names a pair by its first address. Nil stands for NodeSNAT.
func addressSeries(m *metric, address *plan.Address) series {
	if address == nil || len(address.Addrs) == 0 {
		return series{m, [2]string{"NodeSNAT"}}
	}
	return series{m, [2]string{address.Addrs[0].String()}}
}

func (s *scrape) keeper() {
	s.flag(series{metric: switchUp}, s.OVSDir != "")
	s.values[series{metric: failovers}] = s.Keeper.Status().Takeovers
	for _, peer := range s.gateways() {
		if session := s.Keeper.Session(peer.ID); session != failover.Starting {
			s.flag(series{sessionUp, [2]string{peer.Name}}, session == failover.Up && s.OVSDir != "")
		}
	}
	for address := range explain.All[*plan.Address](s.Plan) {
		if one := addressSeries(addressHeld, address); address.Served {
			s.flag(one, s.Keeper.Holds(address.ID) || s.values[one] == 1) // Gateways can share a node's own address.
		}
	}
}

func (s *scrape) nftables() error {
	table, err := nft.Dial(s.Settings.Table)
	if err != nil {
		return err
	}
	defer table.Close()
	counters, err := table.Counters()
	if err == nil {
		s.values[series{metric: gateDrops}], s.values[series{metric: guardDrops}] = counters[firewall.GateDrops], counters[firewall.GuardDrops]
	}
	return err
}

func (s *scrape) connectionCounts(ctx context.Context) error {
	counts, err := s.countConnections(ctx)
	if err != nil {
		return err
	}
	s.values[addressSeries(addressConnections, nil)] = uint64(counts[s.Settings.NodeSNATZone()])
	for address := range explain.All[*plan.Address](s.Plan) {
		if address.Served {
			s.values[addressSeries(addressConnections, address)] += uint64(counts[s.Settings.Zone(uint32(address.ID))])
		}
	}
	return nil
}

func (s *scrape) bridge(ctx context.Context) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, table := range []of.Table{flows.Policy, flows.Failure, flows.Check} {
		found, err := conn.Flows(ctx, of.FlowFilter{Table: &table})
		if err != nil {
			return err
		}
		for _, flow := range found {
			s.flow(flow)
		}
	}
	s.last.totals, s.last.counted = s.values, s.counted

	meters, err := conn.MeterStats(ctx)
	for _, meter := range meters {
		if limit := s.Limit(plan.PolicyID(meter.ID)); limit != nil {
			s.values[policySeries(policyLimited, limit.Policy)] = meter.DroppedPackets
		}
	}
	return err
}

func (s *scrape) flow(flow of.FlowStats) {
	owner, drops := s.Owner(flow.Cookie, ""), len(flow.Actions) == 0
	policy, _ := owner.(*plan.Policy)
	translates := slices.ContainsFunc(flow.Actions, func(action of.Action) bool {
		_, ok := action.(of.CT)
		return ok
	})
	switch {
	case flow.Table == flows.Check && drops && owner != nil:
		address, _ := owner.(*plan.Address)
		s.count(addressSeries(addressFailures, address), flow, flow.Packets)
	case policy == nil:
	case flow.Table == flows.Policy:
		s.count(policySeries(policyPackets, policy.Name), flow, flow.Packets)
		s.count(policySeries(policyBytes, policy.Name), flow, flow.Bytes)
	case drops:
		s.count(policySeries(policyDrops, policy.Name), flow, flow.Packets)
	case translates:
		s.count(policySeries(policyFallbacks, policy.Name), flow, flow.Packets)
	}
}

// count adds to a series what a flow has counted since the last scrape.
func (s *scrape) count(one series, flow of.FlowStats, now uint64) {
	entry, err := flow.Entry()
	if err != nil {
		return // Only another program's flow cannot be encoded.
	}
	if _, begun := s.values[one]; !begun {
		s.values[one] = s.last.totals[one]
	}
	key := contribution{one.metric, entry.Key()}
	before := s.last.counted[key]
	if now < before { // The flow was made anew.
		before = 0
	}
	s.values[one] += now - before
	s.counted[key] = now
}
