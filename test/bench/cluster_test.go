package bench

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

const patience = time.Minute

var gateways = []string{"node2", "node3"}

// cluster is a lab in the hands of a benchmark. Its methods end the benchmark when they fail.
type cluster struct {
	*lab.Lab
	b *testing.B
}

func newCluster(b *testing.B, options lab.Options) cluster {
	l, giveBack, err := lab.Borrow(b.Context(), options)
	lab.Require(b, err)
	b.Cleanup(func() { must(b, giveBack()) })
	return cluster{l, b}
}

// part runs a sub-benchmark. If it fails, the others still run.
func (c cluster) part(name string, measure func(cluster)) {
	c.b.Run(name, func(b *testing.B) { measure(cluster{c.Lab, b}) })
}

func (c cluster) ctx() context.Context { return c.b.Context() }

func (c cluster) must(err error) {
	c.b.Helper()
	must(c.b, err)
}

func (c cluster) eventually(check func(context.Context) error) {
	c.b.Helper()
	c.must(lab.Wait(c.ctx(), patience, check))
}

func (c cluster) on(host, command string) string {
	c.b.Helper()
	out, err := c.Run(c.ctx(), host, "sh", "-c", command)
	c.must(err)
	return strings.TrimSpace(out)
}

func (c cluster) create(objects ...client.Object) {
	c.b.Helper()
	for _, object := range objects {
		c.must(c.Client.Create(c.ctx(), object))
	}
}

// inParallel calls do for 0 to n-1, so many at a time.
func (c cluster) inParallel(n, width int, do func(i int) error) {
	c.b.Helper()
	var group errgroup.Group
	group.SetLimit(width)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	c.must(group.Wait())
}

// mark sets a label or an annotation. An empty value removes it.
func (c cluster) mark(object client.Object, field, key, value string) {
	c.b.Helper()
	if value = fmt.Sprintf("%q", value); value == `""` {
		value = "null"
	}
	patch := fmt.Appendf(nil, `{"metadata": {%q: {%q: %s}}}`, field, key, value)
	c.must(c.Client.Patch(c.ctx(), object, client.RawPatch(types.MergePatchType, patch)))
}

func (c cluster) setEgress(node, value string) {
	c.mark(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, "labels", "egress", value)
}

func (c cluster) setDrain(node, value string) {
	c.mark(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, "annotations", v1beta1.DrainAnnotation, value)
}

func (c cluster) pod(namespace, name, node string, labels map[string]string) *lab.Pod {
	c.b.Helper()
	pod, err := c.AddPod(c.ctx(), lab.PodSpec{Name: namespace + "/" + name, Node: node, Labels: labels})
	c.must(err)
	return pod
}

func isReady(status v1beta1.PolicyStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionReady)
}

// ready waits until a policy is Ready, and returns its status.
func (c cluster) ready(policy *v1beta1.EgressPolicy) v1beta1.PolicyStatus {
	c.b.Helper()
	c.eventually(func(ctx context.Context) error {
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy); err != nil || isReady(policy.Status) {
			return err
		}
		return fmt.Errorf("policy %s has the status %+v", policy.Name, policy.Status)
	})
	return policy.Status
}

// gatewaysUp waits until the gateways serve, and node1 has seen that.
func (c cluster) gatewaysUp(nodes ...string) {
	c.b.Helper()
	c.eventually(func(ctx context.Context) error {
		for _, name := range append([]string{"node1"}, nodes...) {
			var tunnel v1beta1.EgressTunnel
			if err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &tunnel); err != nil {
				return err
			}
			unseen := func(node string) bool { return node != name && !slices.Contains(tunnel.Status.Up, node) }
			if tunnel.Status.Phase != v1beta1.TunnelReady || slices.ContainsFunc(nodes, unseen) {
				return fmt.Errorf("%s reports %+v", name, tunnel.Status)
			}
		}
		return nil
	})
}

func (c cluster) openGateway(gateway *v1beta1.EgressGateway, nodes ...string) {
	for _, node := range nodes {
		c.setEgress(node, "true")
	}
	c.create(gateway)
	c.gatewaysUp(nodes...)
}

func (c cluster) pid(program string) int {
	pid, err := c.PID(program)
	c.must(err)
	return pid
}

// perNode names one program of every node.
func (c cluster) perNode(program string) (names []string) {
	for _, node := range c.NodeNames() {
		names = append(names, node+"/"+program)
	}
	return names
}

// meter returns a function that tells the most CPU time that any of the programs has used since.
func (c cluster) meter(programs ...string) func() seconds {
	before := sample(len(programs), func(i int) seconds { return cpuOf(c.b, c.pid(programs[i])) })
	return func() seconds {
		return sample(len(programs), func(i int) seconds { return cpuOf(c.b, c.pid(programs[i])) - before[i] }).worst()
	}
}

// largest returns the memory of the program that has most.
func (c cluster) largest(programs ...string) (most memory) {
	for _, program := range programs {
		if m := memoryOf(c.b, c.pid(program)); m.resident > most.resident {
			most = m
		}
	}
	return most
}

// hold lets a measurement run.
func (c cluster) hold(d time.Duration) {
	select {
	case <-c.ctx().Done():
	case <-time.After(d):
	}
}

// quiet waits until the controller has done the writes that nobody waits for.
func (c cluster) quiet() {
	const window = 500 * time.Millisecond
	c.must(lab.Wait(c.ctx(), 3*patience, func(context.Context) error {
		used := c.meter(lab.Controller)
		if c.hold(window); used() > seconds(window.Seconds())/100 {
			return fmt.Errorf("the controller has used %v in %v", used(), window)
		}
		return nil
	}))
}

// stream sends a probe each millisecond.
func (c cluster) stream(pod *lab.Pod, family lab.Family) *traffic.Stream {
	c.b.Helper()
	stream, err := traffic.Probe{From: pod.Netns(), To: lab.Servers[0].In(family)}.Stream(c.ctx(), time.Millisecond)
	c.must(err)
	c.flowing(stream)
	return stream
}

func (c cluster) flowing(streams ...*traffic.Stream) {
	c.b.Helper()
	ctx, cancel := context.WithTimeout(c.ctx(), lab.Scale(patience))
	defer cancel()
	for _, stream := range streams {
		c.must(stream.Flowing(ctx))
	}
}

// silence ends a stream, which must have had one source throughout, and returns its longest silence.
func (c cluster) silence(stream *traffic.Stream) seconds {
	c.b.Helper()
	c.flowing(stream)
	ctx, cancel := context.WithTimeout(c.ctx(), 20*time.Millisecond)
	defer cancel()
	report := stream.Stop(ctx)
	if len(report.Sources) != 1 {
		c.b.Errorf("the source changed: %v", report)
	}
	return seconds(report.Silence.Seconds())
}

// seenAs returns the source that a server sees of a new connection.
func (c cluster) seenAs(pod *lab.Pod) (source netip.Addr) {
	c.b.Helper()
	c.eventually(func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, lab.Scale(200*time.Millisecond))
		defer cancel()
		source, err = traffic.Probe{From: pod.Netns(), To: lab.Servers[0].IPv4, Protocol: traffic.UDP}.Source(ctx)
		return err
	})
	return source
}
