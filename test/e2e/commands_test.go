package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/pkg/cli"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// The exit codes of the operator's commands.
const (
	fine = iota
	failed
	misused
	unwell
)

// outcome is what one run of a command gave.
type outcome struct {
	line           string
	code           int
	stdout, stderr string
}

func (c *cluster) tryOutflow(ctx context.Context, line string) outcome {
	var stdout, stderr bytes.Buffer
	command := c.Outflow(ctx, strings.Fields(line)...)
	if command.Stdout, command.Stderr = &stdout, &stderr; lab.Slowdown() > 1 && !strings.HasPrefix(line, "__complete") {
		command.Args = append(command.Args, "--agent-timeout", lab.Scale(3*time.Second).String())
	}
	_ = command.Run() // The exit code tells.
	return outcome{line, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// check wants an exit code, and each of some regular expressions in the output.
func (o outcome) check(code int, patterns ...string) error {
	for _, pattern := range append(patterns, "") {
		if o.code != code || !regexp.MustCompile(pattern).MatchString(o.stdout+o.stderr) {
			return fmt.Errorf("outflow %s: want exit code %d and %q, got %d and\n%s%s", o.line, code, pattern, o.code, o.stdout, o.stderr)
		}
	}
	return nil
}

// outflow runs a command once, and returns its standard output.
func (c *cluster) outflow(line string, code int, patterns ...string) string {
	c.t.Helper()
	o := c.tryOutflow(c.t.Context(), line)
	if err := o.check(code, patterns...); err != nil {
		c.t.Error(err)
	}
	return o.stdout
}

// soonOutflow waits until a command gives what is wanted.
func (c *cluster) soonOutflow(line string, code int, patterns ...string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error { return c.tryOutflow(ctx, line).check(code, patterns...) })
}

func decoded[T any](c *cluster, line string) (value T) {
	c.t.Helper()
	o := c.tryOutflow(c.t.Context(), line+" -o json")
	if err := json.Unmarshal([]byte(o.stdout), &value); err != nil {
		c.t.Fatalf("outflow %s: %v\n%s", line, err, o.stderr)
	}
	return value
}

// shop has a pod for each way out, and returns the source that each is seen with.
func (c *cluster) shop() map[string]lab.Addrs {
	c.t.Helper()
	c.mainGateway("node2", "node3")
	c.policy("shop/pay", viaMain, app("pay"), egressIP(poolAddress(130)), "priority: 10", subnets("exceptSubnet", lab.Servers[1]), "bandwidth: {rate: 100M}")
	c.policy("shop/pay-later", viaMain, app("pay"), egressIP(poolAddress(130)))
	c.policy("shop/node", viaMain, app("node"), "egressIP: {useNodeIP: true}")
	c.policy("shop/snat", "egressGatewayName: missing", app("snat"), orNodeSNAT)
	c.policy("shop/drop", "egressGatewayName: missing", app("drop"))
	c.policy("shop/yield", "egressGatewayName: missing", app("yield"), orNodeSNAT)
	c.policy("backstop", viaMain, app("yield"), egressIP(poolAddress(131)))
	for _, name := range []string{"pay", "node", "snat", "drop", "yield", "bystander"} {
		c.pod("shop/"+name, "node1", "app="+name)
	}
	c.pod("shop/local", c.ready("shop/pay").holder, "app=pay")
	c.ready("backstop")
	c.notReady("shop/drop", "GatewayNotFound")
	seen := map[string]lab.Addrs{
		"shop/pay": poolAddress(130), "shop/local": poolAddress(130), "shop/yield": poolAddress(131),
		"shop/node": c.ready("shop/node").ip, "shop/snat": lab.NodeIP("node1"),
	}
	for pod, as := range seen {
		c.from(pod).soonSeenAs(as)
	}
	return seen
}

func TestCommandsTellWhatPacketsDo(t *testing.T) {
	c := newCluster(t)
	seen := c.shop()

	c.run("trace", func(c *cluster) {
		for pod, as := range seen {
			for _, family := range c.Families {
				trace := decoded[cli.Trace](c, fmt.Sprintf("trace %s %s", pod, lab.Servers[0].In(family)))
				if trace.Result.SeenAs != as.In(family) || !trace.Live || trace.Disagrees {
					c.t.Errorf("%s is seen as %s, and its trace is %+v", pod, as.In(family), trace)
				}
			}
		}
		c.outflow("trace shop/pay 203.0.113.10 -p icmp -o wide", fine, `shop/pay +10 +wins`, `shop/pay-later +1000 +outranked +shop/pay has the lower`,
			`shop/drop .*wants \{app=drop\}`, `With no gateway: +dropped`, `lookup 770`, `Source: .*pod shop/pay`)
		c.outflow("trace pay -n shop 203.0.113.11:53 -p udp", fine, `exceptSubnet has 203.0.113.11`, `Policy: +shop/pay-later`)
		c.outflow("trace shop/drop 203.0.113.10", unwell, `dropped on node1: shop/drop has no IPv4 address`, `agree with`)
		c.outflow("trace shop/snat 203.0.113.10", unwell, `falls back to NodeSNAT on node1 as 192.0.2.1`)
		c.outflow("trace shop/yield 203.0.113.10", fine, `backstop +32768 +backs up`)
		c.outflow("trace shop/bystander 203.0.113.10", fine, `no policy covers it`)
		c.outflow("trace shop/nobody 203.0.113.10", failed, `there is no pod shop/nobody`)
	})

	c.run("connections", func(c *cluster) {
		policies := map[string]string{"shop/local": "shop/pay", "shop/yield": "backstop"}
		for pod := range seen {
			for _, conn := range c.from(pod).by(traffic.TCP).connect() {
				as, err := conn.Ask(c.t.Context())
				c.must(err)
				found := decoded[[]cli.Connection](c, fmt.Sprintf("connections --address %s --to :%d", as, traffic.Port))
				if !slices.ContainsFunc(found, func(f cli.Connection) bool {
					return f.Pod.String() == pod && f.Policy.String() == cmp.Or(policies[pod], pod) && f.Source.String() == conn.LocalAddr().String()
				}) {
					c.t.Errorf("%s is seen as %s, which is found as %+v", pod, as, found)
				}
			}
		}
		c.outflow("connections --policy shop/snat --limit 1", fine, `shop/snat .*node1 \(NodeSNAT\)`, `more than these 1`)
		c.outflow("connections --pod shop/node", fine, `shop/node +shop/node +tcp`)
		c.outflow("connections --policy shop/pay-later", unwell, `No live connection`)
		c.outflow("connections --policy pay", failed, `there is no policy pay`)
	})

	c.run("flows", func(c *cluster) {
		for _, entry := range decoded[[]explain.Entry](c, "flows node1") {
			if entry.Owner == explain.Stranger {
				c.t.Errorf("no owner: %s", entry.Text)
			}
		}
		if text := c.outflow("flows node1 --pod shop/pay --active", fine, `policy shop/pay +20 Policy +100 +[1-9]`); strings.Contains(text, "shop/drop") {
			c.t.Error("the filter lets another pod's policy through")
		}
		holder := c.ready("shop/pay").holder
		c.outflow("flows "+holder+" --address 192.0.2.130 --table check", fine, `address 192.0.2.130 \(shop/pay \+1\) +60 Check`)
		c.outflow("flows node9", failed, `no such node`)
		c.reload(holder)
	})

	c.run("status", func(c *cluster) {
		c.soonOutflow("status", unwell, `main +Ready +2/2 +2/32`, `192.0.2.130 +2001:db8::1:82 +main +node[23] +node[23] +shop/pay,shop/pay-later`,
			`shop/drop +GatewayNotFound`, `4/7 policies`)
		c.watches("status -w", "4/7 policies", func() { c.deletePolicy("shop/pay-later") }, "3/6 policies")
		c.readyPolicy("shop/pay-later", viaMain, app("pay"), egressIP(poolAddress(130)))
		c.outflow("__complete trace shop/pa", fine, `^shop/pay\n:4`)
		c.outflow("__complete flows --policy shop/pay-", fine, `^shop/pay-later\n:4`)
	})

	c.run("rights", func(c *cluster) {
		c.kubectl("-n", "shop", "create", "role", "tenant", "--verb=get,list", "--resource=pods,egresspolicies")
		c.kubectl("-n", "shop", "create", "rolebinding", "tenant", "--role=tenant", "--user=tenant", "--user=viewer")
		c.t.Cleanup(func() {
			_, _ = lab.Output(c.Kubectl(context.Background(), "-n", "shop", "delete", "role,rolebinding", "tenant"))
		})
		c.bind("outflow-viewer", "--user=viewer")
		c.bind("outflow-operator", "--user=operator")

		c.soonOutflow("doctor node1 --as operator", fine, `node1 +tunnels +ok`)
		c.outflow("connections --as operator --pod shop/pay", fine)
		c.outflow("trace --as viewer shop/pay 203.0.113.10", fine, `tunnelled to node[23] as 192.0.2.130`, `may not ask the agents`)
		c.outflow("doctor --as viewer", fine, `only what they have reported`)
		c.outflow("flows --as viewer node1", failed, `may not ask the agents`)
		c.outflow("trace --as tenant shop/pay 203.0.113.10", fine, `leaves node[23] as 192.0.2.130`, `may not list .*egressclusterpolicies`)
		c.outflow("trace --as tenant shop/drop 203.0.113.10", unwell, `dropped on node1`)
		c.outflow("status --as tenant -n shop", unwell, `shop/pay +Ready +main +192.0.2.130`, `only a part`)
		c.outflow("connections --as tenant -n shop", failed, `may not list`)
	})

	c.run("render", func(c *cluster) {
		dump := filepath.Join(c.t.TempDir(), "cluster.yaml")
		c.must(os.WriteFile(dump, []byte(c.kubectl("get", "outflow,nodes,namespaces,pods", "-A", "-o", "yaml")), 0o600))
		for _, node := range c.NodeNames() {
			live := c.tryOutflow(c.t.Context(), "flows --raw "+node).stdout
			rendered, err := exec.Command(filepath.Join(c.Programs, "outflow"), "render", "--raw", "-f", dump, "--node", node).Output()
			if diff := gocmp.Diff(live, string(rendered)); err != nil || diff != "" {
				c.t.Errorf("%s (-live +rendered): %v\n%s", node, err, diff)
			}
		}
	})

	c.run("drain", func(c *cluster) {
		holder := c.ready("shop/pay").holder
		other := otherOf(holder, "node2", "node3")
		c.outflow("drain "+holder, fine, `192.0.2.130 moved to `+other, holder+` is drained`)
		c.outflow("trace shop/pay 203.0.113.10", fine, `leaves `+other+` as 192.0.2.130`)
		c.outflow("drain --timeout 500ms "+other, failed, `192.0.2.130 cannot move: .*gateway main`)
		c.outflow("undrain "+other, fine)
		c.outflow("undrain "+holder, fine, `may serve addresses again`)
	})

	if left := c.kubectl("get", "egressqueries", "-o", "name"); left != "" {
		t.Errorf("the commands have left %s behind", left)
	}
}

// watches runs a command that goes on, and waits for one line before a change and another after it.
func (c *cluster) watches(line, before string, change func(), after string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), lab.Scale(patience))
	command := c.Outflow(ctx, strings.Fields(line)...)
	stdout, err := command.StdoutPipe()
	c.must(cmp.Or(err, command.Start()))
	defer command.Wait() //nolint:errcheck // It is killed.
	defer cancel()
	lines := bufio.NewScanner(stdout)
	await := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				c.t.Fatalf("outflow %s has not printed %q", line, text)
			}
		}
	}
	await(before)
	change()
	await(after)
}

// bind gives a subject one of the chart's ClusterRoles until the test ends.
func (c *cluster) bind(role, subject string) {
	c.t.Helper()
	c.kubectl("create", "clusterrolebinding", "test-"+role, "--clusterrole="+role, subject)
	c.t.Cleanup(func() {
		_, _ = lab.Output(c.Kubectl(context.Background(), "delete", "clusterrolebinding", "test-"+role))
	})
}

// reload loads a node's raw entries into a bridge of their own, which must then equal the real one.
func (c *cluster) reload(node string) {
	c.t.Helper()
	dir := c.t.TempDir()
	for _, kind := range cli.RawKinds {
		c.must(os.WriteFile(filepath.Join(dir, kind), []byte(c.tryOutflow(c.t.Context(), "flows "+node+" --raw="+kind).stdout), 0o600))
	}
	c.on(node, fmt.Sprintf(`set -e; cd %s; ofctl="ovs-ofctl -O OpenFlow15"
		ovs-vsctl add-br br-copy -- set bridge br-copy datapath_type=%s fail_mode=secure
		trap 'ovs-vsctl del-br br-copy' EXIT
		while read -r meter; do $ofctl add-meter br-copy "$meter"; done <meters
		$ofctl add-groups br-copy groups
		$ofctl add-flows br-copy flows
		$ofctl diff-flows br-copy br-outflow >&2`, dir, c.Datapath))
}

func TestTraceFollowsNextHops(t *testing.T) {
	c := newCluster(t)
	c.pod("infra/gateway", "node2", "app=gateway")
	c.gateway("pods", "nextHops: {pods: {namespace: infra, selector: {matchLabels: {app: gateway}}}}")
	c.gateway("router", fmt.Sprintf("nextHops: {static: [{ip: %s}]}", lab.Router.IPv4))
	c.policy("shop/pods", "egressGatewayName: pods", allPods, subnets("destSubnet", lab.Servers[0]))
	c.policy("shop/router", "egressGatewayName: router", allPods, subnets("destSubnet", lab.Servers[1]))
	for _, node := range []string{"node1", "node2"} {
		c.pod("shop/"+node, node)
		c.soonOutflow("trace shop/"+node+" 203.0.113.10", fine, `Result: +handed to infra/gateway by node2`)
		c.soonOutflow("trace shop/"+node+" 203.0.113.11", fine, `Result: +handed to 192.0.2.254 by `+node, `via 192.0.2.254`)
	}
	c.outflow("trace shop/node1 2001:db8:ffff::11", unwell, `no next hop of shop/router is live`, `agree with`)
}

// Each of these faults is on the troubleshooting page.
func TestCommandsFindFaults(t *testing.T) {
	c := newCluster(t)
	c.mainGateway("node2")
	pod := c.pod("shop/web", "node1")
	c.readyPolicy("shop/payments", viaMain, allPods, egressIP(poolAddress(130)))
	const trace = "trace shop/web 203.0.113.10"
	c.soonOutflow("doctor", fine, `Problems: 0`)

	c.run("a rule ahead of ours", func(c *cluster) {
		rule := fmt.Sprintf("priority 50 from %s lookup main", pod.IP.IPv4)
		c.must(lab.IP("node1", "rule add "+rule))
		c.from(pod.Name).in(lab.IPv4).dropped()
		c.outflow(trace, unwell, `ip rule +-4 50: from `+pod.IP.IPv4.String()+`/32 lookup main`, `DISAGREES`, `Result: +dropped`)
		c.outflow("doctor", unwell, `node1 +routing +problem +rule "-4 50:.* pod shop/web`, `cure .*--first-rule-priority`)
		c.must(lab.IP("node1", "rule del "+rule))
	})

	c.run("a clash of marks", func(c *cluster) {
		c.must(lab.NFT("node1", "table inet vpn { chain tag { udp dport 51820 meta mark set meta mark or 0x1000; }; }"))
		c.outflow("doctor", fine, `node1 +marks +warning +chain tag of table vpn uses our packet mark 0x1000`)
		c.must(lab.NFT("node1", "delete table inet vpn"))
	})

	// The host "switch" has the bridges that are the lab's networks.
	filter := func(c *cluster, match string) (remove func()) {
		c.must(lab.NFT("switch", fmt.Sprintf("table bridge fault { chain forward { type filter hook forward priority 0; %s drop; }; }", match)))
		return func() { c.must(lab.NFT("switch", "delete table bridge fault")) }
	}
	c.run("a network with a small MTU", func(c *cluster) {
		defer filter(c, "ip length > 1400")()
		c.outflow("doctor", unwell, `node1 +mtu +problem +small packets reach node2, but none of 1500`)
	})

	c.run("a firewall on the tunnel port", func(c *cluster) {
		remove := filter(c, "ip saddr 192.0.2.1 udp dport 6091")
		c.soonOutflow(trace, unwell, `dropped on node1: no gateway of shop/payments \(node2\) is live`, `agree with`)
		c.soonOutflow("status", unwell, `node1 +Ready +- +0 +0 +node2`)
		c.outflow("doctor", unwell, `node1 +tunnels +problem +node2 \(192.0.2.2\) answers pings, but not BFD`, `Allow UDP 6091`)
		remove()
		c.soonOutflow(trace, fine)
	})

	c.run("a dead agent", func(c *cluster) {
		c.stop("node1/agent")
		c.outflow(trace+" --agent-timeout 500ms", failed, `tunnelled to node2 as 192.0.2.130`, `the agent of node1 gave no answer`)
		c.outflow("doctor node1 --agent-timeout 500ms", unwell, `node1 +agent +problem .*gave no answer`)
		c.start("node1/agent")
	})

	c.run("a dead switch", func(c *cluster) {
		c.stop("node1/ovs")
		c.soonOutflow(trace, unwell, `dropped on node1: Open vSwitch is away`, `agree with`)
		c.outflow("doctor node1", unwell, `node1 +ovs +problem`, `cure +Start ovsdb-server`)
		c.outflow("flows node1", failed, `cannot answer: .*Open vSwitch`)
		c.start("node1/ovs")
	})
}
