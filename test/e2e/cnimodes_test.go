package e2e

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/outflow-io/outflow/test/lab"
)

// The two CNIs are imitated: each has its link on the node, and its mode where it records it.
func TestUnsupportedCNIModesAreReported(t *testing.T) {
	socket := filepath.Join(lab.Dir, "cilium.sock")
	c := newClusterWith(t, lab.Options{Nodes: 2, AgentArgs: []string{"--cilium-socket=" + socket}})
	c.spoil()
	c.pod("shop/web", "node1")
	c.mainGateway("node2")
	c.readyPolicy("shop/all", viaMain, allPods)
	reread := func(c *cluster) { // sooner than the agent would by itself
		c.stop("node1/agent")
		c.start("node1/agent")
	}

	c.run("OVN-Kubernetes", func(c *cluster) {
		const annotation = `k8s.ovn.org/l3-gateway-config={"default": {"mode": %q, "node-port-enable": "true"}}`
		c.annotateNode("node1", fmt.Sprintf(annotation, "shared"))
		c.must(lab.IP("node1", "link add ovn-k8s-mp0 type bridge"))
		c.notReady("shop/all", "--gateway-mode=local")
		c.annotateNode("node1", fmt.Sprintf(annotation, "local"))
		reread(c)
		c.ready("shop/all")
		c.must(lab.IP("node1", "link delete ovn-k8s-mp0"))
	})

	c.run("Cilium", func(c *cluster) {
		var status atomic.Value
		listener, err := net.Listen("unix", socket)
		c.must(err)
		defer listener.Close()
		api := http.NewServeMux()
		api.HandleFunc("GET /v1/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, status.Load()) })
		go http.Serve(listener, api) //nolint:errcheck // It ends with the listener.
		c.must(lab.IP("node1", "link add cilium_host type bridge"))

		for _, format := range []string{
			`{"routing": {"inter-host-routing-mode": "Tunnel", "intra-host-routing-mode": %q}}`,
			`{"host-routing": {"mode": %q}}`,
		} {
			status.Store(fmt.Sprintf(format, "BPF"))
			reread(c)
			c.notReady("shop/all", "bpf.hostLegacyRouting=true")
			status.Store(fmt.Sprintf(format, "Legacy"))
			reread(c)
			c.ready("shop/all")
		}
	})
}
