package inspect

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/host/marks"
	"github.com/outflow-io/outflow/pkg/host/routing"
	"github.com/outflow-io/outflow/pkg/plan"
)

// check collects the findings of one check.
type check struct {
	*view
	name     string
	findings []explain.Finding
}

func (c *check) add(level explain.Level, text, cure string) {
	c.findings = append(c.findings, explain.Finding{Node: c.Node().Name, Check: c.name, Level: level, Text: text, Cure: cure})
}

func (v *view) examine(ctx context.Context) explain.Examination {
	all := explain.Examination{Version: v.Version, TunnelPort: v.Settings.TunnelPort, UplinkMTU: v.Uplink.MTU}
	// Each returns what to say if it has found nothing.
	run := func(name string, look func(*check, context.Context) (string, error)) {
		c := &check{view: v, name: name}
		if fine, err := look(c, ctx); err != nil {
			c.add(explain.Warning, "could not be checked: "+err.Error(), "Mend that, and run the checks again.")
		} else if len(c.findings) == 0 {
			c.add(explain.OK, fine, "")
		}
		all.Findings = append(all.Findings, c.findings...)
	}
	run("agent", (*check).agent)
	run("ovs", (*check).ovs)
	run("marks", (*check).marks)
	run("zones", (*check).foreignZones)
	run("routing", (*check).routing)
	run("firewall", (*check).firewall)
	run("cni", (*check).cni)
	echoes, err := v.echoGateways(ctx)
	run("mtu", func(c *check, _ context.Context) (string, error) { return c.mtu(echoes), err })
	run("tunnels", func(c *check, ctx context.Context) (string, error) { return c.tunnels(ctx, echoes) })
	return all
}

func (c *check) agent(context.Context) (string, error) {
	if c.Waiting != nil && c.OVSDir != "" {
		c.add(explain.Problem, "not ready: "+c.Waiting.Error(), "The agent tries again by itself. Its log has the history.")
	}
	for _, problem := range c.Problems {
		if problem.Message == c.Chained.Fault || slices.Contains(c.Forwarded.Faults, problem.Message) {
			continue // These have checks of their own.
		}
		subject := problem.Reason
		if problem.Policy.Name != "" {
			subject += " for policy " + problem.Policy.String()
		}
		text, cure, _ := strings.Cut(problem.Message, "; ")
		c.add(explain.Problem, subject+": "+text, sentence(cure, "Remove the cause. The agent notices by itself."))
	}
	return fmt.Sprintf("version %s runs", c.Version), nil
}

// sentence capitalizes a cure that the agent has worded as a clause.
func sentence(clause, otherwise string) string {
	if clause == "" {
		return otherwise
	}
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}

var (
	ovsVersion = regexp.MustCompile(`(\d+)\.(\d+)[.\d]*`)
	// features are those of the datapath that the flows use.
	features = []string{"Recirc", "CT state", "CT zone", "CT mark", "CT state NAT", "CT orig tuple"}
)

func (c *check) ovs(ctx context.Context) (string, error) {
	if err := c.switchAway(); err != nil {
		c.add(explain.Problem, err.Error(), "Start ovsdb-server and ovs-vswitchd on the node, or give the agent their directory with --ovs-rundir.")
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	banner, err := c.vswitchd().Call(ctx, "version")
	if err != nil {
		return "", err
	}
	version := ovsVersion.FindStringSubmatch(banner)
	if version == nil {
		return "", fmt.Errorf("no version in %q", banner)
	}
	major, _ := strconv.Atoi(version[1]) // The pattern admits only digits.
	minor, _ := strconv.Atoi(version[2])
	if major < 3 || major == 3 && minor < 1 {
		c.add(explain.Warning, "Open vSwitch "+version[0]+" cannot remove one pod's connections", "Upgrade Open vSwitch to 3.1 or later.")
	}
	supported, err := c.vswitchd().Call(ctx, "dpif/show-dp-features", c.Settings.Bridge)
	if err != nil {
		return "", err
	}
	for _, feature := range features {
		if !slices.Contains(strings.Split(supported, "\n"), feature+": Yes") {
			c.add(explain.Problem, "the datapath lacks the feature "+feature, "Use a kernel whose openvswitch module has conntrack and NAT, and load nf_conntrack and nf_nat.")
		}
	}
	return fmt.Sprintf("Open vSwitch %s, %s datapath, with conntrack and NAT", version[0], c.Datapath), nil
}

func (c *check) marks(ctx context.Context) (string, error) {
	ours := marks.Bits{Packet: c.Settings.PacketMark, Conntrack: c.Settings.ConntrackMark}
	uses, err := marks.Users(ctx, ours, c.Settings.Table)
	for _, use := range uses {
		if use.Packet != 0 {
			c.add(explain.Warning, fmt.Sprintf("%s uses our packet mark %#x", use.Chain, use.Packet), "Give the agents a free bit with --packet-mark.")
		}
		if use.Conntrack != 0 {
			c.add(explain.Warning, fmt.Sprintf("%s uses our conntrack mark %#x", use.Chain, use.Conntrack), "Give the agents a free bit with --conntrack-mark.")
		}
	}
	return fmt.Sprintf("no other firewall rule uses packet mark %#x or conntrack mark %#x", ours.Packet, ours.Conntrack), err
}

func (c *check) foreignZones(ctx context.Context) (string, error) {
	counts, err := c.countConnections(ctx)
	ours := c.zones(nil)
	ours[c.Settings.SharedZone()] = true
	for link := range explain.All[*plan.Link](c.Plan) {
		ours[c.Settings.Zone(uint32(link.ID))] = true
	}
	foreign := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(zone uint16) bool { return ours[zone] })
	if len(foreign) > 0 {
		c.add(explain.Warning, fmt.Sprintf("%d of our conntrack zones have connections of no address here, first zone %d", len(foreign), foreign[0]),
			"If they do not time out, another program uses these zones: move ours with --first-zone.")
	}
	count, limit := readNumber("netfilter/nf_conntrack_count"), readNumber("netfilter/nf_conntrack_max")
	if limit > 0 && count > limit/10*9 {
		c.add(explain.Warning, fmt.Sprintf("the conntrack table has %d of at most %d entries, and a full one drops new connections", count, limit),
			"Raise the sysctl net.netfilter.nf_conntrack_max.")
	}
	return fmt.Sprintf("nothing foreign in zones %d to %d", c.Settings.FirstZone, c.Settings.NodeSNATZone()), err
}

// readNumber reads a sysctl below net, or returns -1 if the kernel has none.
func readNumber(name string) int {
	text, _ := os.ReadFile("/proc/sys/net/" + name)
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return -1
	}
	return n
}

func (c *check) routing(context.Context) (string, error) {
	router, err := routing.New(func() {})
	if err != nil {
		return "", err
	}
	defer router.Close()
	clashes, err := router.Clashes(c.Routing)
	for _, clash := range clashes {
		c.add(explain.Warning, clash, "Remove it, or move ours with --first-rule-priority, --first-routing-table or --packet-mark.")
	}
	for _, on := range c.Attached {
		if slices.ContainsFunc(c.Settings.Transits(), on.Prefix.Overlaps) {
			c.add(explain.Warning, fmt.Sprintf("%s on %s overlaps our transit addresses", on.Prefix, on.Link), "Move ours with --transit-ipv4 or --transit-ipv6.")
		}
	}
	c.detours()
	if c.Routing.IPv4 && readNumber("ipv4/conf/"+c.Uplink.Name+"/forwarding") == 0 && c.Node().Gateway {
		c.add(explain.Problem, "the uplink "+c.Uplink.Name+" does not forward, so replies to egress addresses end there",
			"Set the sysctl net.ipv4.conf."+c.Uplink.Name+".forwarding to 1.")
	}
	return fmt.Sprintf("rule priorities %d to %d and table %d are ours alone", c.Settings.FirstRule, c.Settings.FirstRule+2, c.Settings.FirstTable), err
}

// maxDetours is how many pods are tried, since each takes a few lookups.
const maxDetours = 250

// detours finds rules that take only some pods' packets, by routing a marked packet of each to a
// destination of its best policy.
func (c *check) detours() {
	tried, blamed := 0, map[string]bool{}
	for source := range explain.All[*plan.Source](c.Plan) {
		to := c.someDestination(source)
		if !to.IsValid() || c.Node().SwitchDown {
			continue
		}
		if tried++; tried > maxDetours {
			return
		}
		if way, err := fromPodLink(explain.Packet{Source: source.Addr, Destination: to}, c.Settings.PacketMark); err == nil && way.Link != c.Settings.HostPort() && !blamed[way.Rule] {
			blamed[way.Rule] = true
			c.add(explain.Problem, fmt.Sprintf("rule %q keeps the packets of pod %s from the bridge, so they are dropped", way.Rule, source.Pod),
				"Remove that rule, or put ours ahead of it with --first-rule-priority.")
		}
	}
}

// anywhere stands for the world: it has an address of each family that is kept for documentation.
var anywhere = []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("2001:db8:ffff::1")}

func (c *check) someDestination(source *plan.Source) netip.Addr {
	if source.Class == 0 {
		return netip.Addr{}
	}
	reach := c.Class(source.Class).Members[0].Reach
	tries := slices.Clone(anywhere)
	for _, r := range reach.Ranges[:min(len(reach.Ranges), 8)] {
		tries = append(tries, r.To())
	}
	return explain.InFamily(slices.DeleteFunc(tries, func(addr netip.Addr) bool {
		return !reach.To.Contains(addr) || reach.Except.Contains(addr) || c.Node().Inside.Contains(addr)
	}), source.Addr)
}

func (c *check) firewall(context.Context) (string, error) {
	for level, all := range map[explain.Level][]string{explain.Problem: c.Forwarded.Faults, explain.Warning: c.Forwarded.Findings} {
		for _, message := range all {
			text, cure, _ := strings.Cut(message, ": ")
			c.add(level, text, sentence(cure, "Allow the traffic there."))
		}
	}
	return "no chain stops forwarding or the tunnel wholesale", nil
}

func (c *check) cni(context.Context) (string, error) {
	switch {
	case c.Chained.Fault != "":
		c.add(explain.Problem, c.Chained.Fault, "Check --cni-conf-dir and --cni-bin-dir against the runtime's. Until then, new pods wait at the gate.")
	case c.Chained.Active == "":
		c.add(explain.Warning, "outflow-cni is not chained, so a new pod waits at the gate until the API shows its address", "Give the agent --cni-conf-dir.")
	}
	return "outflow-cni is chained in " + c.Chained.Active, nil
}
