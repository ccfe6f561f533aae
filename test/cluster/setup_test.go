//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/outflow-io/outflow/test/apitest"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/netns"
)

const (
	// outside is the test's own network namespace, as run.sh has named it.
	outside  = netns.Namespace("outside")
	patience = 5 * time.Minute
)

var nodes = []string{"node1", "node2"}

type cluster struct {
	t *testing.T
	// dir has the images, and takes the kubeconfigs and the logs.
	dir   string
	began time.Time
}

// newCluster returns once both nodes are Ready.
func newCluster(t *testing.T) *cluster {
	c := &cluster{t, os.Getenv("OUTFLOW_CLUSTER"), time.Now()}
	if c.dir == "" {
		t.Fatal("run this test with `make test-cluster`")
	}
	// The API server has the address of its own Service, so pods find it with no kube-proxy.
	c.sh(`ip link set lo up; ip address add 198.19.0.1 dev lo; ip address add 203.0.113.10 dev lo
		ip link add lan up type bridge; ip address add 192.0.2.254/24 dev lan
		sysctl net.ipv4.neigh.lan.base_reachable_time_ms=1200000 # as a hardware router remembers ARP answers
		for n in 1 2; do ip tuntap add node$n mode tap; ip link set node$n up master lan; done`)
	c.startControlPlane()
	for i, node := range nodes {
		c.daemon(node, "env", "VM_CPUS=1", "VM_MEMORY=3G",
			fmt.Sprintf("VM_QEMU_ARGS=-nic tap,ifname=%s,script=no,downscript=no,model=virtio-net-pci,mac=02:00:00:00:00:1%d"+
				" -drive file=%s/images.ext4,format=raw,if=virtio,snapshot=on", node, i, c.dir),
			"../../build/vm.sh", "./node.sh", c.dir, fmt.Sprint(i+1))
	}
	t.Cleanup(c.saveLogs)
	c.await("kubectl get node node1 node2")
	c.sh("kubectl wait --for=condition=Ready node --all --timeout=5m")
	return c
}

func (c *cluster) startControlPlane() {
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: patience}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: apitest.Tool(c.t, "etcd")}
	env.ControlPlane.KubectlPath = apitest.Tool(c.t, "kubectl")
	api := env.ControlPlane.GetAPIServer()
	api.Path, api.Address, api.Port = apitest.Tool(c.t, "kube-apiserver"), "198.19.0.1", "443"
	api.Configure().Set("authorization-mode", "Node,RBAC").Disable("disable-admission-plugins").
		Set("service-cluster-ip-range", "198.19.0.0/24").Set("advertise-address", "192.0.2.254")
	config, err := env.Start()
	c.must(err)

	admin := c.write("admin.kubeconfig", env.KubeConfig)
	c.t.Setenv("KUBECONFIG", admin)
	for _, node := range nodes {
		user, err := env.AddUser(envtest.User{Name: "system:node:" + node, Groups: []string{"system:nodes"}}, config)
		c.must(err)
		kubeconfig, err := user.KubeConfig()
		c.must(err)
		c.write(node+".kubeconfig", kubeconfig)
	}
	common := []string{"--kubeconfig=" + admin, "--leader-elect=false", "--secure-port=0"}
	c.daemon("scheduler", append([]string{"kube-scheduler"}, common...)...)
	c.daemon("manager", append([]string{"kube-controller-manager", "--root-ca-file=" + c.write("ca.pem", config.CAData),
		"--flex-volume-plugin-dir=" + c.dir + "/volumes", "--node-monitor-grace-period=5m"}, common...)...)
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// step marks the test's progress.
func (c *cluster) step(name string) {
	c.t.Helper()
	c.t.Logf("%4.0fs %s", time.Since(c.began).Seconds(), name)
}

func (c *cluster) write(name string, content []byte) (path string) {
	path = filepath.Join(c.dir, name)
	c.must(os.WriteFile(path, content, 0o600))
	return path
}

// daemon starts a program that ends with the test's PID namespace.
func (c *cluster) daemon(name string, args ...string) {
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	c.must(err)
	defer log.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	c.must(cmd.Start())
}

func shell(script string) (string, error) {
	out, err := lab.Output(exec.Command("bash", "-ec", script))
	return strings.TrimSpace(out), err
}

// sh runs a script as the cluster's administrator.
func (c *cluster) sh(script string) string {
	c.t.Helper()
	out, err := shell(script)
	c.must(err)
	return out
}

func (c *cluster) eventually(check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		if err := check(); err == nil || time.Now().After(deadline) {
			c.must(err)
			return
		}
	}
}

// await runs a script until it succeeds.
func (c *cluster) await(script string) {
	c.t.Helper()
	c.eventually(func() error { _, err := shell(script); return err })
}

func onNode(node, script string) (string, error) {
	const success = "SUCCESS"
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", lab.NodeIP(node).IPv4.String()+":2222")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	_, sending := fmt.Fprintf(conn, "( set -e; %s\n) 2>&1 </dev/null; [ $? = 0 ] && printf %s; exit\n", script, success)
	answer, receiving := io.ReadAll(conn)
	out, ok := strings.CutSuffix(string(answer), success)
	if !ok {
		return out, errors.Join(fmt.Errorf("on %s: %s: %s", node, script, out), sending, receiving)
	}
	return strings.TrimSpace(out), nil
}

// on runs a script as root on a node.
func (c *cluster) on(node, script string) string {
	c.t.Helper()
	out, err := onNode(node, script)
	c.must(err)
	return out
}

// saveLogs keeps what would go with the guests.
func (c *cluster) saveLogs() {
	objects, _ := shell("kubectl get nodes,pods,events -A -o wide; kubectl get egw,egp,ega,egt -A -o yaml")
	c.write("objects.log", []byte(objects))
	for _, node := range nodes {
		logs, _ := onNode(node, "tail -n 200 /var/log/*.log /var/log/pods/*/*/*.log")
		c.write(node+"-programs.log", []byte(logs))
	}
	c.t.Log("The logs are in", c.dir)
}
