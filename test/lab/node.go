package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// Paths are a node's directories.
type Paths struct {
	// Disk survives a power loss, and Memory does not. They hold the others.
	Disk, Memory string
	// These are on Disk.
	OVSDB, State, CNIConf, CNIBin string
	// These are in Memory.
	OVSRun, Run string
}

// PathsOf returns a node's directories.
func PathsOf(node string) Paths {
	disk, memory := filepath.Join(Dir, node, "disk"), filepath.Join(Dir, node, "run")
	return Paths{
		Disk: disk, OVSDB: disk + "/openvswitch", State: disk + "/outflow", CNIConf: disk + "/cni/net.d", CNIBin: disk + "/cni/bin",
		Memory: memory, OVSRun: memory + "/openvswitch", Run: memory + "/outflow",
	}
}

// bootMachine boots a host. A node gets as far as Open vSwitch and the CNI's rules.
func (l *Lab) bootMachine(ctx context.Context, host string) error {
	if err := l.bootHost(host); err != nil || !l.isNode(host) {
		return err
	}
	paths := PathsOf(host)
	for _, dir := range []string{paths.OVSDB, paths.OVSRun, paths.CNIBin} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := l.installCNI(host); err != nil {
		return err
	}
	return l.startOVS(ctx, host)
}

// Boot says how a node starts after a power loss. The zero value starts the agent, then the pods.
type Boot struct {
	// WithoutAgent leaves the agent for a later Start.
	WithoutAgent bool
	// PodsFirst starts the pods before the agent.
	PodsFirst bool
}

// BootNode switches a node on. Its pods start again in new namespaces, most with new addresses.
func (l *Lab) BootNode(ctx context.Context, node string, boot Boot) error {
	if Netns(node).Exists() {
		return nil
	}
	if err := l.bootMachine(ctx, node); err != nil {
		return err
	}
	steps := []func() error{
		func() error { return l.startOn(ctx, node, l.nodePrograms(node, boot.WithoutAgent)...) },
		func() error { return l.restartPods(ctx, node) },
	}
	if boot.PodsFirst {
		steps[0], steps[1] = steps[1], steps[0]
	}
	return errors.Join(steps[0](), steps[1](), l.report(ctx, node))
}

// notReadyAfter stands for the grace period of Kubernetes' node controller. It is long enough that
// a failover is never owed to the news.
const notReadyAfter = 2 * time.Second

// powerOff takes a host off the wire first, so that nothing hears of its death.
func (l *Lab) powerOff(host string) error {
	if !Netns(host).Exists() {
		return nil
	}
	if err := l.removeCables(host); err != nil {
		return err
	}
	lost := []netns.Namespace{Netns(host)}
	for _, pod := range l.podsOn(host) {
		lost = append(lost, pod.Netns())
	}
	if err := destroy(lost...); err != nil || !l.isNode(host) {
		return err
	}
	return errors.Join(os.RemoveAll(PathsOf(host).Memory), reportLater(host, Scale(notReadyAfter)))
}

// startOn starts programs on a host. It waits for them only if nothing that they need is stopped.
func (l *Lab) startOn(ctx context.Context, host string, programs ...program) error {
	if !Netns(host).Exists() {
		return fmt.Errorf("%s has no power", host)
	}
	hindered := !running(APIServer) ||
		host != control && (isCut(host, mainLAN) || isCut(host, managementLAN) || !running(host+"/"+vswitchd))
	for i := range programs {
		if hindered {
			programs[i].ready = func(context.Context) error { return nil }
		}
	}
	return l.launch(ctx, programs...)
}

func (l *Lab) nodePrograms(node string, withoutAgent bool) []program {
	var programs []program
	if !withoutAgent {
		programs = append(programs, l.agent(node))
	}
	if l.KubeProxy != NoProxy {
		programs = append(programs, l.kubeProxy(node))
	}
	return programs
}

// Where the programs serve /healthz and /readyz, each on its own host.
const (
	AgentHealthAddress      = "127.0.0.1:9691"
	ControllerHealthAddress = "127.0.0.1:9692"
)

func (l *Lab) agent(node string) program {
	name, paths := node+"/agent", PathsOf(node)
	args := []string{filepath.Join(l.Programs, "outflow"), "agent",
		"--node-name=" + node,
		"--kubeconfig=" + KubeconfigOf(name),
		"--namespace=" + SystemNamespace,
		"--ovs-rundir=" + paths.OVSRun,
		"--datapath=" + string(l.Datapath),
		"--state-dir=" + paths.State,
		"--run-dir=" + paths.Run,
		"--cni-conf-dir=" + paths.CNIConf,
		"--cni-bin-dir=" + paths.CNIBin,
		"--health-address=" + AgentHealthAddress,
	}
	if Slowdown() > 1 {
		args = append(args, fmt.Sprint("--bfd-interval=", Scale(100*time.Millisecond)))
	}
	return program{name, node, append(args, l.AgentArgs...), answers(node, "http://"+AgentHealthAddress+"/readyz")}
}

func (l *Lab) controller() program {
	args := []string{filepath.Join(l.Programs, "outflow"), "controller",
		"--kubeconfig=" + KubeconfigOf(Controller),
		"--namespace=" + SystemNamespace,
		"--health-address=" + ControllerHealthAddress,
	}
	return program{Controller, control, append(args, l.ControllerArgs...), answers(control, "http://"+ControllerHealthAddress+"/readyz")}
}

func (l *Lab) kubeProxy(node string) program {
	args := []string{"kube-proxy",
		"--proxy-mode=" + string(l.KubeProxy),
		"--kubeconfig=" + KubeconfigOf("kube-proxy"),
		"--hostname-override=" + node,
		"--cluster-cidr=" + strings.Join(texts(PodNetwork.Each(l.Families)), ","),
		"--healthz-bind-address=127.0.0.1:10256",
		// Sizing conntrack's table would change the whole machine.
		"--conntrack-max-per-core=0",
	}
	return program{node + "/kube-proxy", node, args, answers(node, "http://127.0.0.1:10256/livez")}
}
