//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
	"github.com/outflow-io/outflow/test/nodestate"
)

const (
	// Emulated nodes are ten times slower, at BFD and at replacing a pod.
	release = `outflow ../../build/chart --namespace outflow-system --wait --timeout 6m \
		--set image.repository=localhost/outflow --set controller.podCIDRs={198.18.0.0/16} \
		--set agent.bfdInterval=1s --set agent.gatewayLeaseSeconds=100`
	address     = "192.0.2.130" // of examples/policy.yaml
	allocations = "kubectl get ega -o name"
)

var state = nodestate.Script("/etc/cni/net.d", "/opt/cni/bin", "/var/lib/outflow") + "\nls /opt/cni/bin"

func TestInstallUpgradeUninstall(t *testing.T) {
	c := newCluster(t)
	server, err := traffic.Serve(outside, lab.Servers[0].IPv4)
	c.must(err)
	defer server.Close()
	before := map[string]string{}
	for _, node := range nodes {
		before[node] = c.on(node, state)
	}

	c.step("install")
	c.sh("helm install " + release + " --create-namespace --set image.tag=1.0.0")
	c.await(`[ -z "$(kubectl get nodes -o jsonpath={.items[*].spec.taints})" ]`)

	c.step("pods leave with their address, and through a gateway pod")
	c.sh(`kubectl create namespace shop; kubectl create namespace egress-infra
		kubectl apply -f ../../examples/gateway.yaml -f ../../examples/policy.yaml -f ../../examples/gateway-pods.yaml
		kubectl wait --for=condition=Ready -n shop egp/payments --timeout=3m
		for node in node1 node2; do sed s/NODE/$node/ testdata/client.yaml | kubectl apply -f -; done
		kubectl apply -f testdata/gateway-pod.yaml`)
	for _, node := range nodes {
		c.isSeenAs(node, "shop_"+node, address)
	}
	c.isSeenAs("node1", "blue_web", lab.NodeIP("node2").IPv4.String())
	c.logMemory()
	c.upgradeUnderTraffic()

	c.step("uninstall")
	allocated := c.sh(allocations)
	c.sh("helm uninstall outflow --namespace outflow-system --wait --timeout 6m")
	c.sh(`kubectl get -n shop egp payments -o jsonpath={.status.conditions} | grep Uninstalled
		for namespace in shop blue egress-infra; do kubectl delete pods --all -n $namespace --wait=false; done`)
	c.await(`[ -z "$(kubectl get pods,egt -A -o name; kubectl get leases -n outflow-system -o name)" ]`)
	for _, node := range nodes {
		c.eventually(func() error {
			if diff := cmp.Diff(lasting(before[node]), lasting(c.on(node, state))); diff != "" {
				return errors.New(node + " has changed (-before +after):\n" + diff)
			}
			return nil
		})
	}

	c.step("a new install gives the policy the addresses that it had")
	c.sh("helm install " + release + " --set image.tag=1.0.1")
	c.sh("kubectl wait --for=condition=Ready -n shop egp/payments --timeout=3m")
	if now := c.sh(allocations); now != allocated {
		t.Errorf("the allocations were %s and are %s", allocated, now)
	}
	c.sh("sed s/NODE/node1/ testdata/client.yaml | kubectl apply -f -")
	c.sh("kubectl wait --for=condition=Ready -n shop pod/node1 --timeout=3m")
	c.isSeenAs("node1", "shop_node1", address)
	c.sh("kubectl delete crd --all --timeout=1m")
	c.step("done")
}

// lasting leaves out the CNI's bridge, which has changed by having had pods.
func lasting(state string) []string {
	return slices.DeleteFunc(strings.Split(state, "\n"), func(line string) bool { return strings.Contains(line, "cni0") })
}

func (c *cluster) upgradeUnderTraffic() {
	const switches = `kubectl get pods -n outflow-system -l app.kubernetes.io/component=ovs \
		-o jsonpath='{.items[*].status.containerStatuses[*].containerID}'`
	c.step("upgrade under traffic")
	c.sh(`nft 'table ip leaks { chain input { type filter hook input priority 0; ip daddr 203.0.113.10 ip saddr != ` + address + ` counter; }; }'`)
	switchesBefore := c.sh(switches)
	c.sh("helm upgrade " + release + " --set image.tag=1.0.1")
	c.sh(`kubectl wait --for=condition=Ready -n shop egp/payments --timeout=3m`)

	if c.sh(switches) != switchesBefore {
		c.t.Error("the upgrade has restarted Open vSwitch")
	}
	for _, node := range nodes {
		c.on(node, `/proc/$(pgrep -x outflow-agent)/root/usr/local/bin/outflow version | grep 1.0.1`)
		trips := func() int { return strings.Count(c.log(node, "shop_"+node), "trip") }
		after := trips()
		c.eventually(func() error {
			if trips() < after+2 {
				return fmt.Errorf("the connection from %s has ended", node)
			}
			return nil
		})
		pings := regexp.MustCompile(`seq=(\d+)`).FindAllStringSubmatch(c.log(node, "shop_"+node), -1)
		last, _ := strconv.Atoi(pings[len(pings)-1][1])
		c.t.Logf("%s: %d of %d pings were answered, and one TCP connection made %d round trips", node, len(pings), last+1, trips())
		if len(pings) != last+1 {
			c.t.Errorf("%s has lost pings", node)
		}
	}
	if leaks := c.sh("nft list table ip leaks"); !strings.Contains(leaks, "packets 0 ") {
		c.t.Errorf("packets have left with another address:\n%s", leaks)
	}
}

// log returns the output of the pod NAMESPACE_NAME.
func (c *cluster) log(node, pod string) string {
	c.t.Helper()
	return c.on(node, "cat $(ls -t /var/log/pods/"+pod+"_*/*/0.log 2>/dev/null | head -1) </dev/null")
}

func (c *cluster) isSeenAs(node, pod, want string) {
	c.t.Helper()
	var source []string
	c.eventually(func() error {
		log := c.log(node, pod)
		if source = regexp.MustCompile(`source (.*):\d+`).FindStringSubmatch(log); source == nil {
			return fmt.Errorf("%s has not connected: %s", pod, log)
		}
		return nil
	})
	if source[1] != want {
		c.t.Errorf("%s is seen as %s, want %s", pod, source[1], want)
	}
}

// logMemory gives the figures behind the chart's requests.
func (c *cluster) logMemory() {
	c.t.Log("resident KiB:\n" + c.on("node2", "ps -eo rss,args | grep -E '^ *[0-9]+ (outflow|ovs)' | cut -c1-40"))
}
