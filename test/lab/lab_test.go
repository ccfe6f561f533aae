package lab_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/netns"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// bench is a lab with no Outflow in it, in the hands of one test.
type bench struct {
	*testing.T
	*lab.Lab
}

func (b bench) run(name string, test func(bench)) {
	b.T.Run(name, func(t *testing.T) { test(bench{t, b.Lab}) })
}

func (b bench) must(err error) { b.Helper(); lab.Require(b, err) }

func (b bench) eventually(check func(context.Context) error) {
	b.Helper()
	b.must(lab.Wait(b.Context(), 20*time.Second, check))
}

func (b bench) pod(spec lab.PodSpec) *lab.Pod {
	b.Helper()
	pod, err := b.AddPod(b.Context(), spec)
	b.must(err)
	return pod
}

func (b bench) serve(pod *lab.Pod) {
	server, err := traffic.Serve(pod.Netns(), pod.IP.Each(b.Families)...)
	b.must(err)
	b.Cleanup(server.Close)
}

func ask(ctx context.Context, probe traffic.Probe) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lab.Scale(200*time.Millisecond))
	defer cancel()
	return probe.Source(ctx)
}

// seenAs waits until a server sees a host with the wanted source, by every protocol.
func (b bench) seenAs(from string, to, want lab.Addrs) {
	b.Helper()
	for _, family := range b.Families {
		for _, protocol := range traffic.Protocols {
			probe := traffic.Probe{From: lab.Netns(from), To: to.In(family), Protocol: protocol, Size: 3000}
			b.eventually(func(ctx context.Context) error {
				if got, err := ask(ctx, probe); got != want.In(family) {
					return errors.Join(fmt.Errorf("%s, %v: seen as %v, want %v", from, probe, got, want.In(family)), err)
				}
				return nil
			})
		}
	}
}

func (b bench) unreachable(from string, to lab.Addrs) {
	b.Helper()
	probe := traffic.Probe{From: lab.Netns(from), To: to.In(b.Families[0]), Protocol: traffic.UDP}
	if got, err := ask(b.Context(), probe); err == nil {
		b.Errorf("%s, %v: answered, as %v", from, probe, got)
	}
}

func (b bench) podShows(name string, wanted func(*corev1.Pod) bool) {
	b.Helper()
	b.eventually(func(ctx context.Context) error {
		var pod corev1.Pod
		if err := b.Client.Get(ctx, lab.PodSpec{Name: name}.Key(), &pod); err != nil || wanted(&pod) {
			return err
		}
		return fmt.Errorf("%s has the status %+v", name, pod.Status)
	})
}

func (b bench) nodeReady(name string, want corev1.ConditionStatus) {
	b.Helper()
	b.eventually(func(ctx context.Context) error {
		var node corev1.Node
		if err := b.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || node.Status.Conditions[0].Status == want {
			return err
		}
		return fmt.Errorf("%s has the conditions %v", name, node.Status.Conditions)
	})
}

func TestDefaultShape(t *testing.T) {
	b := bench{t, lab.ForTest(t, lab.Options{WithoutOutflow: true, KubeProxy: proxyIfInstalled(lab.NFTables)})}
	b.run("pods are masqueraded only on their way out", podNetwork)
	b.run("the recorder tells pods apart", recorder)
	b.run("cuts", cuts)
	b.run("a node stays on the network without its switch", withoutOVS)
	b.run("the life of a pod", podLife)
	b.run("an agent writes only for its own node", agentToken)
	b.run("power loss while the API server is down", powerLoss)
	b.run("a second lab is refused", func(b bench) {
		if _, err := lab.Up(b.Context(), lab.Options{}); err == nil || !strings.Contains(err.Error(), "already up") {
			b.Errorf("got %v", err)
		}
	})
	b.run("down leaves nothing", down)
}

func proxyIfInstalled(mode lab.ProxyMode) lab.ProxyMode {
	if _, err := lab.Tool("kube-proxy"); err != nil && os.Getenv("CI") != "true" {
		return lab.NoProxy
	}
	return mode
}

func podNetwork(b bench) {
	near, far := b.pod(lab.PodSpec{Name: "net/near", Node: "node1"}), b.pod(lab.PodSpec{Name: "net/far", Node: "node2"})
	b.serve(far)
	b.seenAs(near.Name, far.IP, near.IP)
	b.seenAs(near.Name, lab.Servers[0], lab.NodeIP("node1"))
	b.seenAs(far.Name, lab.Servers[3], lab.NodeIP("node2"))
}

func recorder(b bench) {
	pods := []*lab.Pod{b.pod(lab.PodSpec{Name: "rec/a", Node: "node1"}), b.pod(lab.PodSpec{Name: "rec/b", Node: "node2"})}
	record, err := b.Record("rec/a", "rec/b")
	b.must(err)
	defer record.Close()
	for _, pod := range pods {
		b.seenAs(pod.Name, lab.Servers[0], lab.NodeIP(pod.Node))
	}
	for _, pod := range pods {
		if got, err := record.Sources(pod.Name); !slices.Equal(got, lab.NodeIP(pod.Node).Each(b.Families)) {
			b.Errorf("%s was seen as %v (%v)", pod.Name, got, err)
		}
	}
}

func cuts(b bench) {
	near, far := b.pod(lab.PodSpec{Name: "cut/near", Node: "node1"}), b.pod(lab.PodSpec{Name: "cut/far", Node: "node2"})
	b.serve(far)
	b.must(b.Stop("node1/node2"))
	b.unreachable(near.Name, far.IP)
	b.seenAs(near.Name, lab.Servers[0], lab.NodeIP("node1"))
	b.must(b.Start(b.Context(), "node2/node1"))
	b.seenAs(near.Name, far.IP, near.IP)

	reachesAPI := func(ctx context.Context) error {
		_, err := b.Lab.Run(ctx, "node1", "kubectl", "--kubeconfig", lab.Kubeconfig, "get", "--raw=/livez",
			"--request-timeout", lab.Scale(500*time.Millisecond).String())
		return err
	}
	stream, err := traffic.Probe{From: near.Netns(), To: lab.Servers[0].IPv4}.Stream(b.Context(), lab.Scale(time.Millisecond))
	b.must(err)
	b.must(stream.Flowing(b.Context()))
	b.must(b.Stop("node1/link"))
	b.unreachable(near.Name, lab.Servers[0])
	b.must(b.Stop("node1/apiserver"))
	b.must(b.Start(b.Context(), "node1/link"))
	b.must(stream.Flowing(b.Context()))
	if report := stream.Stop(b.Context()); report.Lost() == 0 || report.Silence < 200*time.Millisecond {
		b.Errorf("across the cut: %v", report)
	}
	if reachesAPI(b.Context()) == nil {
		b.Error("node1 reaches the API server through a cut cable")
	}
	b.must(b.Start(b.Context(), "node1/apiserver"))
	b.eventually(reachesAPI)
}

func withoutOVS(b bench) {
	pod := b.pod(lab.PodSpec{Name: "ovs/a", Node: "node2"})
	b.must(b.Stop("node2/ovs"))
	b.seenAs(pod.Name, lab.Servers[0], lab.NodeIP("node2"))
	b.must(b.Start(b.Context(), "node2/ovs"))
	b.seenAs(pod.Name, lab.Servers[0], lab.NodeIP("node2"))
}

func podLife(b bench) {
	job := b.pod(lab.PodSpec{Name: "life/job", Node: "node1", StatusDelay: time.Hour})
	b.podShows(job.Name, func(p *corev1.Pod) bool { return p.Status.PodIP == "" })
	b.must(b.FinishPod(b.Context(), job.Name))
	b.podShows(job.Name, func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodSucceeded })

	heir := b.pod(lab.PodSpec{Name: "life/heir", Node: "node1", ForceIP: job.IP, StatusDelay: 50 * time.Millisecond})
	b.podShows(heir.Name, func(p *corev1.Pod) bool { return p.Status.PodIP == job.IP.IPv4.String() })
	b.must(b.TerminatePod(b.Context(), heir.Name))
	b.podShows(heir.Name, func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
	b.seenAs(heir.Name, lab.Servers[0], lab.NodeIP("node1"))
	b.must(b.DeletePod(b.Context(), heir.Name))

	doomed := b.pod(lab.PodSpec{Name: "life/doomed", Node: "node1"})
	_, err := lab.Output(b.Kubectl(b.Context(), "delete", "pod", "-n", "life", "doomed", "--timeout=1m"))
	b.must(err)
	if heir.Netns().Exists() || doomed.Netns().Exists() {
		b.Error("a deleted pod still has its namespace")
	}
}

func agentToken(b bench) {
	config, err := lab.ConfigOf("node1/agent")
	b.must(err)
	leases := kubernetes.NewForConfigOrDie(config).CoordinationV1().Leases(lab.SystemNamespace)
	create := func(ctx context.Context, name string) error {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := leases.Create(ctx, lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	b.eventually(func(ctx context.Context) error {
		if err := create(ctx, "outflow-agent-node2"); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("another node's lease is not forbidden"), err)
		}
		return nil
	})
	b.must(create(b.Context(), "outflow-agent-node1"))
}

func powerLoss(b bench) {
	b.pod(lab.PodSpec{Name: "power/a", Node: "node3"})
	record, err := b.Record("power/a")
	b.must(err)
	defer record.Close()
	_, err = b.Lab.Run(b.Context(), "node3", "ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:kept=yes")
	b.must(err)

	b.must(errors.Join(b.Stop(lab.APIServer), b.Stop("node3"), b.Stop("node3")))
	b.must(b.Start(b.Context(), lab.APIServer))
	b.nodeReady("node3", corev1.ConditionFalse)

	b.must(b.Start(b.Context(), "node3"))
	b.nodeReady("node3", corev1.ConditionTrue)
	pod, err := b.Pod("power/a")
	b.must(err)
	b.podShows(pod.Name, func(p *corev1.Pod) bool { return p.Status.PodIP == pod.IP.IPv4.String() })
	b.seenAs(pod.Name, lab.Servers[0], lab.NodeIP("node3"))
	if got, err := record.Sources(pod.Name); len(got) != len(b.Families) {
		b.Errorf("after the boot the recorder saw %v (%v)", got, err)
	}
	_, err = b.Lab.Run(b.Context(), "node3", "ovs-vsctl", "get", "Open_vSwitch", ".", "external_ids:kept")
	b.must(err)
}

func down(b bench) {
	pids := netns.Processes(netns.List("outflow-lab-")...)
	if len(pids) == 0 {
		b.Fatal("nothing runs in the lab")
	}
	b.must(errors.Join(lab.Down(), lab.Down()))
	for _, pid := range pids {
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err == nil {
			b.Errorf("process %d is left", pid)
		}
	}
	mounts, err := os.ReadFile("/proc/mounts")
	b.must(err)
	if _, err := os.Stat(lab.Dir); err == nil || strings.Contains(string(mounts), "outflow-lab") {
		b.Errorf("%s or a mount is left:\n%s", lab.Dir, mounts)
	}
}

func TestAnotherShape(t *testing.T) {
	address := func(ipv6 string) lab.Prefixes { return lab.MustPrefixes("", ipv6) }
	b := bench{t, lab.ForTest(t, lab.Options{
		WithoutOutflow: true, Nodes: 1, Families: []lab.Family{lab.IPv6},
		Plugin: lab.PTP, Portmap: true, DropInvalid: true, KubeProxy: proxyIfInstalled(lab.IPTables),
		Hosts: []lab.Host{{Name: "vm", Address: address("2001:db8::80/64")}, {Name: "far"}},
		LANs: []lab.LAN{{Interface: "eth1", Members: map[string]lab.Prefixes{
			lab.Outside: address("2001:db8:1::254/64"), "node1": {}, "far": address("2001:db8:1::9/64"),
		}}},
	})}
	pod := b.pod(lab.PodSpec{Name: "a/b", Node: "node1", Ports: []corev1.ContainerPort{{ContainerPort: traffic.Port, HostPort: 9000}}})
	b.serve(pod)
	b.seenAs(pod.Name, lab.Servers[0], lab.NodeIP("node1"))
	b.seenAs("vm", lab.Servers[0], lab.MustAddrs("", "2001:db8::80"))
	b.seenAs("far", lab.Servers[0], lab.MustAddrs("", "2001:db8:1::9"))
	b.eventually(func(ctx context.Context) error {
		_, err := ask(ctx, traffic.Probe{From: lab.Netns("vm"), To: lab.NodeIP("node1").IPv6, Port: 9000, Protocol: traffic.TCP})
		return err
	})

	b.must(b.Stop("vm"))
	b.must(b.Start(b.Context(), "vm"))
	b.seenAs("vm", lab.Servers[0], lab.MustAddrs("", "2001:db8::80"))
	for _, what := range []string{"node2", "node1/", "node1/node1", "node1/eth2", "vm/agent", "outside", ""} {
		if b.Stop(what) == nil {
			t.Errorf("stopping %q succeeds", what)
		}
	}
}
