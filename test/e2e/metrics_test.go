package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

const metricsAddress = "127.0.0.1:9693"

var withMetrics = lab.Options{AgentArgs: []string{"--metrics-address", metricsAddress}, ControllerArgs: []string{"--metrics-address", metricsAddress}}

func TestMetrics(t *testing.T) {
	c := newClusterWith(t, withMetrics)
	c.shop()
	c.kubectl("-n", lab.SystemNamespace, "create", "serviceaccount", "prometheus")
	c.bind("outflow-metrics", "--serviceaccount="+lab.SystemNamespace+":prometheus")
	token := c.kubectl("-n", lab.SystemNamespace, "create", "token", "prometheus")
	scrape := func(ctx context.Context, host string) (string, error) {
		return c.Run(ctx, host, "curl", "-sSfk", "-H", "Authorization: Bearer "+token, "https://"+metricsAddress+"/metrics")
	}
	var all strings.Builder
	shows := func(host string, lines ...string) {
		t.Helper()
		c.eventually(func(ctx context.Context) error {
			text, err := scrape(ctx, host)
			for _, line := range lines {
				if err == nil && !regexp.MustCompile(`(?m)^outflow_`+line).MatchString(text) {
					err = fmt.Errorf("%s has no outflow_%s in\n%s", host, line, strings.Join(regexp.MustCompile(`(?m)^outflow_.*\n`).FindAllString(text, -1), ""))
				}
			}
			all.WriteString(text)
			return err
		})
	}
	of := func(policy string) string { return fmt.Sprintf(`\{policy=%q,policy_namespace="shop"\} `, policy) }

	c.from("shop/drop").by(traffic.UDP).dropped()
	holder := c.ready("shop/pay").holder
	shows("node1", "datapath_read 1", "policy_packets_total"+of("pay")+"[1-9]", "policy_bytes_total"+of("pay")+"[1-9]",
		"policy_dropped_packets_total"+of("pay")+"0", "policy_dropped_packets_total"+of("drop")+"2",
		"policy_fallback_packets_total"+of("snat")+"[1-9]", "policy_fallback_packets_total"+of("yield")+"0",
		`address_connections\{address="NodeSNAT"\} [1-9]`, `bfd_session_up\{peer="`+holder+`"\} 1`)
	shows(holder, `address_connections\{address="192.0.2.130"\} [1-9]`, `address_held\{address="192.0.2.130"\} 1`, "policy_limited_packets_total"+of("pay")+"0")
	shows("control", `pool_free_addresses\{family="ipv4",gateway="main"\} 30`, `policies\{reason="GatewayNotFound"\} 3`)

	c.on("node1", "ovs-ofctl -O OpenFlow15 del-flows br-outflow table=20")
	shows("node1", `repairs_total\{what="flows"\} [1-9]`, "policy_packets_total"+of("pay")+"[1-9]")
	c.spoil() // That is quicker than waiting for the node to rejoin.
	c.stop(holder)
	shows("node1", `bfd_session_up\{peer="`+holder+`"\} 0`)
	shows(otherOf(holder, "node2", "node3"), `failovers_total [1-9]`, `address_held\{address="192.0.2.130"\} 1`)

	for _, file := range []string{"build/chart/files/alerts.yaml", "build/chart/files/dashboard.json", "docs/metrics.md"} {
		text, err := os.ReadFile("../../" + file)
		c.must(err)
		for _, name := range regexp.MustCompile(`outflow_[a-z_]+`).FindAllString(string(text), -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(all.String()) {
				t.Errorf("%s uses %s, which no program serves", file, name)
			}
		}
	}
}
