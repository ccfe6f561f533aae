package uninstall

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outflow-io/outflow/test/apitest"
)

func TestMain(m *testing.M) { apitest.Main(m) }

// The test plays the DaemonSet's controller, by writing the status that it would.
func TestUninstallWaitsForEveryNode(t *testing.T) {
	server, kubeconfig := apitest.Shared(t), filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, server.Kubeconfig, 0o600); err != nil {
		t.Fatal(err)
	}
	kubectl := func(command, want string) {
		t.Helper()
		args := append(strings.Fields(command), "--kubeconfig="+kubeconfig, "--cache-dir="+kubeconfig+".cache")
		if out, err := exec.Command(apitest.Tool(t, "kubectl"), args...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("kubectl %s: %v: %s; want %s", command, err, out, want)
		}
	}
	cluster, err := NewCluster(server.Config, "outflow-system")
	if err != nil {
		t.Fatal(err)
	}
	if err := cluster.Uninstall(t.Context(), time.Second, io.Discard); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Errorf("with nothing installed, it gives %v", err)
	}

	const (
		setStatus = `patch -n outflow-system daemonset outflow-agent --subresource=status --type=merge -p `
		replicas  = "get -n outflow-system deployment outflow-controller -o jsonpath=replicas={.spec.replicas}"
	)
	kubectl("apply -f ../../build/outflow.yaml", "")
	kubectl("create namespace shop", "")
	kubectl("apply -f ../../examples/gateway.yaml -f ../../examples/policy.yaml", "")
	kubectl(`run -n outflow-system old --image=outflow --overrides={"spec":{"nodeName":"node2"}}
		--labels=app.kubernetes.io/name=outflow,app.kubernetes.io/component=agent`, "")
	// All are ready, but as agents.
	kubectl(setStatus+`{"status":{"observedGeneration":1,"desiredNumberScheduled":2,"updatedNumberScheduled":2,"numberReady":2}}`, "")
	if err := cluster.Uninstall(t.Context(), 100*time.Millisecond, io.Discard); err == nil || !strings.Contains(err.Error(), "node2 has not stopped") {
		t.Fatalf("with a node away, it gives %v", err)
	}
	kubectl(replicas, "replicas=2")

	kubectl(setStatus+`{"status":{"observedGeneration":2}}`, "")
	if err := cluster.Uninstall(t.Context(), time.Minute, io.Discard); err != nil {
		t.Fatal(err)
	}
	kubectl(replicas, "replicas=0")
	kubectl("get -n outflow-system daemonset outflow-agent -o jsonpath={.spec.template.spec.containers[0].args}", `"--cleanup"]`)
	for _, object := range []string{"egw/main", "egp/payments"} {
		kubectl("get -n shop -o jsonpath={.status.conditions[0].reason} "+object, "Uninstalled")
	}
}
