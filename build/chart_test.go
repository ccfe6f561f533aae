package build

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/outflow-io/outflow/test/apitest"
)

func TestValues(t *testing.T) {
	helm := apitest.Tool(t, "helm")
	for _, test := range []struct {
		set, has, lacks string
		refused         bool
	}{
		{set: "image.tag=v2", has: `image: "outflow:v2"`, lacks: "privileged: true"},
		{set: "agent.gatewayPods=false", has: "NET_ADMIN", lacks: "SYS_ADMIN"},
		{set: "ovs.enabled=false", has: "outflow-agent", lacks: "outflow-ovs"},
		{set: "apiServer.host=2001:db8::1", has: `KUBERNETES_SERVICE_HOST, value: "2001:db8::1"`},
		{set: "agent.extraArgs={--bridge=a: #b}", has: `- "--bridge=a: #b"`},
		{set: "agent.tunnelPort=70000", has: "tunnelPort", refused: true},
		{set: "agent.bfdInterval=5s", has: "bfdInterval", refused: true},
		{set: "ovs.runDirs={/var/ovs}", has: "runDirs", refused: true},
		{set: "controller.replica=1", has: "replica", refused: true},
	} {
		out, err := exec.Command(helm, "template", "outflow", "chart", "--kube-version=1.31.0", "--namespace=egress", "--set", test.set).CombinedOutput()
		switch text := string(out); {
		case (err != nil) != test.refused:
			t.Errorf("%s gives %v: %.500s", test.set, err, text)
		case !strings.Contains(text, test.has):
			t.Errorf("%s does not give %q", test.set, test.has)
		case test.lacks != "" && strings.Contains(text, test.lacks):
			t.Errorf("%s gives %q", test.set, test.lacks)
		case strings.Contains(text, "outflow-system"):
			t.Errorf("%s names another namespace than the release's", test.set)
		}
	}
}
