package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// patience is how long a test waits for something to come true, before scaling.
const patience = 20 * time.Second

// standing is the lab that the last test has left for the next.
var standing struct {
	lab      *lab.Lab
	shape    lab.Options
	giveBack func() error
}

func TestMain(m *testing.M) {
	status := m.Run()
	if err := removeLab(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func removeLab() error {
	if standing.lab == nil {
		return nil
	}
	standing.lab = nil
	return standing.giveBack()
}

// cluster is a lab in the hands of a test. Its own methods end the test when they fail.
type cluster struct {
	*lab.Lab
	t *testing.T
	*usage
}

// usage is what a test has done that the next must not see.
type usage struct {
	stopped []string
	spoiled bool
}

// newCluster returns the default lab: three nodes and both families.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	return newClusterWith(t, lab.Options{})
}

// newClusterWith returns a lab of some shape. That takes seconds if the last test had another.
func newClusterWith(t *testing.T, shape lab.Options) *cluster {
	t.Helper()
	if standing.lab == nil || !reflect.DeepEqual(shape, standing.shape) {
		lab.Require(t, removeLab())
		l, giveBack, err := lab.Borrow(t.Context(), tolerant(shape))
		lab.Require(t, err)
		standing.lab, standing.shape, standing.giveBack = l, shape, giveBack
	}
	c := &cluster{standing.lab, t, &usage{}}
	t.Cleanup(c.finish)
	return c
}

// tolerant slows BFD, unless a shape sets its pace. At the default, a busy machine that stands still
// for a third of a second is a failover, in whichever test is running. Emulation has its own pace.
func tolerant(shape lab.Options) lab.Options {
	if lab.Slowdown() == 1 {
		shape.AgentArgs = append([]string{"--bfd-interval=350ms"}, shape.AgentArgs...)
	}
	return shape
}

// run runs a subtest on the same objects. They are cleared away after the parent test.
func (c *cluster) run(name string, test func(c *cluster)) {
	c.t.Run(name, func(t *testing.T) { test(&cluster{c.Lab, t, c.usage}) })
}

// spoil says that the test changes the lab in a way that is not undone, so the next needs a new one.
// Pods, namespaces, Outflow's objects, the labels of nodes and whatever stop did are undone.
func (c *cluster) spoil() { c.spoiled = true }

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// eventually waits until check returns nil.
func (c *cluster) eventually(check func(context.Context) error) {
	c.t.Helper()
	c.must(lab.Wait(c.t.Context(), patience, check))
}

// on runs a shell command on a host, and returns its output.
func (c *cluster) on(host, command string) string {
	c.t.Helper()
	out, err := c.Run(c.t.Context(), host, "sh", "-c", command)
	c.must(err)
	return strings.TrimSpace(out)
}

// kubectl runs kubectl, and returns its output.
func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	out, err := lab.Output(c.Kubectl(c.t.Context(), args...))
	c.must(err)
	return strings.TrimSpace(out)
}

// stop stops parts of the lab: see lab.Parts. They are started again after the test.
func (c *cluster) stop(parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		c.stopped = append(c.stopped, part)
		c.must(c.Stop(part))
	}
}

func (c *cluster) start(parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		c.must(c.Start(c.t.Context(), part))
	}
}

func (c *cluster) finish() {
	ctx := context.Background() // the test's has ended
	if !c.t.Failed() && !c.spoiled {
		err := c.reset(ctx)
		if err == nil {
			return
		}
		c.t.Errorf("clear the lab for the next test: %v", err)
	}
	if c.t.Failed() {
		c.t.Log(c.Describe(ctx))
	}
	c.must(removeLab())
}

// reset brings the lab back to how it was built.
func (c *cluster) reset(ctx context.Context) error {
	for _, part := range slices.Backward(c.stopped) {
		if err := c.Start(ctx, part); err != nil {
			return err
		}
	}
	for _, pod := range c.Pods() {
		if err := c.DeletePod(ctx, pod.Name); err != nil {
			return err
		}
	}
	return errors.Join(
		c.Client.DeleteAllOf(ctx, &v1beta1.EgressClusterPolicy{}),
		c.resetNamespaces(ctx),
		c.Client.DeleteAllOf(ctx, &v1beta1.EgressGateway{}),
		c.resetNodes(ctx),
		lab.Wait(ctx, patience, c.settle),
		lab.IP(lab.Outside, "neighbour flush dev eth0"))
}

func (c *cluster) resetNamespaces(ctx context.Context) error {
	var namespaces corev1.NamespaceList
	errs := []error{c.Client.List(ctx, &namespaces)}
	for _, namespace := range namespaces.Items {
		switch name := namespace.Name; {
		case name == corev1.NamespaceDefault:
			errs = append(errs, c.emptyNamespace(ctx, name))
		case name != lab.SystemNamespace && !strings.HasPrefix(name, "kube-"):
			errs = append(errs, c.removeNamespace(ctx, name))
		}
	}
	return errors.Join(errs...)
}

func (c *cluster) emptyNamespace(ctx context.Context, name string) error {
	in := client.InNamespace(name)
	return errors.Join(
		c.Client.DeleteAllOf(ctx, &v1beta1.EgressPolicy{}, in),
		c.Client.DeleteAllOf(ctx, &corev1.Pod{}, in, client.GracePeriodSeconds(0)),
		c.Client.DeleteAllOf(ctx, &corev1.Event{}, in))
}

// removeNamespace does the work of kube-controller-manager, which the lab does not run.
func (c *cluster) removeNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{}
	namespace.Name = name
	err := errors.Join(c.emptyNamespace(ctx, name), c.Client.Delete(ctx, namespace), c.Client.Get(ctx, keyOf(name), namespace))
	if err != nil {
		return err
	}
	namespace.Spec.Finalizers = nil
	return c.Client.SubResource("finalize").Update(ctx, namespace)
}

func (c *cluster) resetNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	errs := []error{c.Client.List(ctx, &nodes)}
	for _, node := range nodes.Items {
		patch := client.MergeFrom(node.DeepCopy())
		node.Labels, node.Annotations = lab.NodeLabels(node.Name), nil
		errs = append(errs, c.Client.Patch(ctx, &node, patch))
	}
	return errors.Join(errs...)
}

// settle succeeds once no address is left and every node is ready.
func (c *cluster) settle(ctx context.Context) error {
	var addresses v1beta1.EgressAddressList
	var tunnels v1beta1.EgressTunnelList
	if err := errors.Join(c.Client.List(ctx, &addresses), c.Client.List(ctx, &tunnels)); err != nil {
		return err
	}
	if len(addresses.Items) > 0 { // the controller would keep them for its grace period
		return errors.Join(errors.New("addresses are left"), c.Client.DeleteAllOf(ctx, &v1beta1.EgressAddress{}))
	}
	for _, tunnel := range tunnels.Items {
		if status := tunnel.Status; status.Phase != v1beta1.TunnelReady {
			return fmt.Errorf("%s is %s: %s", tunnel.Name, status.Phase, status.Message)
		}
	}
	return nil
}

// keyOf takes "NAMESPACE/NAME", or "NAME" for an object of the cluster.
func keyOf(name string) types.NamespacedName {
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Name: name}
}
