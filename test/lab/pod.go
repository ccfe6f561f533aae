package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// PodSpec describes a pod.
type PodSpec struct {
	// Name is "NAMESPACE/NAME".
	Name   string
	Node   string
	Labels map[string]string
	// Ports are the container's. Host ports work with Options.Portmap.
	Ports []corev1.ContainerPort
	// ForceIP asks the CNI for these addresses.
	ForceIP Addrs
	// StatusDelay is how long after CNI ADD the API shows the pod's addresses.
	StatusDelay time.Duration
}

// Pod is the kubelet's record of a pod.
type Pod struct {
	PodSpec
	UID types.UID
	// Sandbox is the container id that the CNI knows, or is empty while it knows none.
	Sandbox string
	IP      Addrs
	// PluginTimes has how long each CNI plugin took to add the sandbox.
	PluginTimes map[string]time.Duration
	// Tag is what a Recorder knows the pod's packets by, or 0.
	Tag                             uint8
	NotReady, Finished, Terminating bool
}

// Key returns the name of the Pod object.
func (p PodSpec) Key() types.NamespacedName {
	namespace, name, _ := strings.Cut(p.Name, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// Netns returns the pod's network namespace.
func (p PodSpec) Netns() netns.Namespace { return Netns(p.Name) }

// schedulerName marks the Pod objects that have a namespace. The kubelet ignores all others.
const schedulerName = "outflow-lab"

const podDir = Dir + "/pods"

func podFile(name string) string { return filepath.Join(podDir, fileName(name)) }

var errNoPod = errors.New("the lab has no pod")

// Pod returns a pod as it is now. Its addresses change when its node reboots.
func (l *Lab) Pod(name string) (*Pod, error) {
	pod := &Pod{}
	err := readJSON(podFile(name), pod)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w %q", errNoPod, name)
	}
	return pod, err
}

// Pods returns all pods.
func (l *Lab) Pods() []*Pod {
	entries, _ := os.ReadDir(podDir) // there has been none yet
	var pods []*Pod
	for _, entry := range entries {
		if pod, err := l.Pod(entry.Name()); err == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (l *Lab) podsOn(node string) []*Pod {
	return slices.DeleteFunc(l.Pods(), func(pod *Pod) bool { return pod.Node != node })
}

// AddPod creates a pod, and its namespace if need be. It returns when CNI ADD has, and, unless
// the spec delays it, the status is written.
func (l *Lab) AddPod(ctx context.Context, spec PodSpec) (*Pod, error) {
	if err := l.checkPod(spec); err != nil {
		return nil, err
	}
	// A pod of this name may have been deleted through the API a moment ago.
	if err := l.reapPod(ctx, spec.Name); err != nil {
		return nil, err
	}
	object, err := l.createPodObject(ctx, spec)
	if err != nil {
		return nil, err
	}
	pod := &Pod{PodSpec: spec, UID: object.UID}
	if err := l.startSandbox(ctx, pod); err != nil {
		return nil, errors.Join(err, l.removePod(ctx, pod))
	}
	if err := writeJSON(podFile(pod.Name), pod); err != nil {
		return nil, err
	}
	return pod, l.reportStart(ctx, pod)
}

func (l *Lab) checkPod(spec PodSpec) error {
	switch key := spec.Key(); {
	case key.Namespace == "" || key.Name == "":
		return fmt.Errorf("a pod is named NAMESPACE/NAME, not %q", spec.Name)
	case !l.isNode(spec.Node):
		return fmt.Errorf("the lab has no node %q", spec.Node)
	case !Netns(spec.Node).Exists():
		return fmt.Errorf("%s has no power", spec.Node)
	}
	return nil
}

func (l *Lab) createPodObject(ctx context.Context, spec PodSpec) (*corev1.Pod, error) {
	key := spec.Key()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key.Namespace}}
	if _, err := l.core.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return nil, err
	}
	return l.core.CoreV1().Pods(key.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: key.Name, Labels: spec.Labels},
		Spec: corev1.PodSpec{
			NodeName: spec.Node, SchedulerName: schedulerName,
			Containers: []corev1.Container{{Name: "main", Image: "none", Ports: spec.Ports}},
		},
	}, metav1.CreateOptions{})
}

func (l *Lab) reportStart(ctx context.Context, pod *Pod) error {
	if pod.StatusDelay > 0 {
		return reportLater(pod.Name, pod.StatusDelay)
	}
	return l.report(ctx, pod.Name)
}

func (l *Lab) startSandbox(ctx context.Context, pod *Pod) error {
	network, err := firstNetwork(pod.Node)
	if err != nil {
		return err
	}
	if err := pod.Netns().Create(); err != nil {
		return err
	}
	if err := errors.Join(pod.Netns().Do(raiseLoopback), applyTag(pod), silence(pod, netlink.RuleAdd)); err != nil {
		return err
	}
	pod.Sandbox = strings.ToLower(rand.Text())
	pod.IP, err = network.add(ctx, pod)
	pod.PluginTimes = network.timer.took
	return errors.Join(err, silence(pod, netlink.RuleDel))
}

// silence adds or deletes the rules that keep a pod from sending to the Servers. A real pod has
// no process until CNI ADD has returned, but a test's traffic may run on across a restart.
func silence(pod *Pod, change func(*netlink.Rule) error) error {
	return pod.Netns().Do(func() (err error) {
		for _, addr := range []netip.Addr{Servers[0].IPv4, Servers[0].IPv6} {
			rule := netlink.NewRule()
			rule.Type, rule.Dst = unix.RTN_PROHIBIT, netipx.PrefixIPNet(netip.PrefixFrom(addr, addr.BitLen()-8).Masked())
			err = errors.Join(err, change(rule))
		}
		return err
	})
}

// stopSandbox ends a pod's processes and frees its addresses. A node with no power cannot tell its CNI.
func (l *Lab) stopSandbox(ctx context.Context, pod *Pod) error {
	if err := kill(netns.Processes(pod.Netns())); err != nil {
		return err
	}
	if pod.Sandbox != "" && Netns(pod.Node).Exists() {
		network, err := firstNetwork(pod.Node)
		if err != nil {
			return err
		}
		if err := network.del(ctx, pod); err != nil {
			return err
		}
		pod.Sandbox = ""
	}
	return destroy(pod.Netns())
}

// editPod changes a pod's record, under a lock that keeps the kubelet's daemon away.
func (l *Lab) editPod(name string, edit func(*Pod) error) error {
	held, err := lockHost(name)
	if err != nil {
		return err
	}
	defer held.Close()
	pod, err := l.Pod(name)
	if err != nil {
		return err
	}
	err = edit(pod)
	if !exists(podFile(name)) {
		return err
	}
	return errors.Join(err, writeJSON(podFile(name), pod))
}

func lockHost(name string) (*os.File, error) { return lock(filepath.Join(Dir, fileName(name)+".lock")) }

// RestartPod gives a pod a new sandbox, and so as a rule new addresses.
func (l *Lab) RestartPod(ctx context.Context, name string) (restarted *Pod, err error) {
	err = l.editPod(name, func(pod *Pod) error {
		restarted = pod
		if err := l.stopSandbox(ctx, pod); err != nil || pod.Finished {
			return err
		}
		return l.startSandbox(ctx, pod)
	})
	if err != nil {
		return nil, err
	}
	return restarted, l.reportStart(ctx, restarted)
}

func (l *Lab) restartPods(ctx context.Context, node string) error {
	var errs []error
	for _, pod := range l.podsOn(node) {
		_, err := l.RestartPod(ctx, pod.Name)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// SetPodReady writes the result of a pod's readiness probe.
func (l *Lab) SetPodReady(ctx context.Context, name string, ready bool) error {
	if err := l.editPod(name, func(pod *Pod) error { pod.NotReady = !ready; return nil }); err != nil {
		return err
	}
	return l.report(ctx, name)
}

// FinishPod ends a pod as a job ends. Its addresses are free again, yet its status still shows them.
func (l *Lab) FinishPod(ctx context.Context, name string) error {
	if err := l.editPod(name, func(pod *Pod) error { pod.Finished = true; return l.stopSandbox(ctx, pod) }); err != nil {
		return err
	}
	return l.report(ctx, name)
}

// TerminatePod starts a pod's graceful deletion. The pod runs on until DeletePod.
func (l *Lab) TerminatePod(ctx context.Context, name string) error {
	return l.editPod(name, func(pod *Pod) error {
		pod.Terminating = true
		return l.core.CoreV1().Pods(pod.Key().Namespace).Delete(ctx, pod.Key().Name, *metav1.NewDeleteOptions(3600))
	})
}

// DeletePod stops a pod and deletes its object.
func (l *Lab) DeletePod(ctx context.Context, name string) error {
	return l.editPod(name, func(pod *Pod) error { return l.removePod(ctx, pod) })
}

func (l *Lab) removePod(ctx context.Context, pod *Pod) error {
	if err := l.stopSandbox(ctx, pod); err != nil {
		return err
	}
	now := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	now.GracePeriodSeconds = new(int64(0))
	if err := l.core.CoreV1().Pods(pod.Key().Namespace).Delete(ctx, pod.Key().Name, *now); ignoreGone(err) != nil {
		return err
	}
	return errors.Join(os.RemoveAll(podFile(pod.Name)), os.RemoveAll(pendingFile(pod.Name)))
}

// reapPod removes a pod whose object someone has deleted.
func (l *Lab) reapPod(ctx context.Context, name string) error {
	err := l.editPod(name, func(pod *Pod) error {
		object, err := l.core.CoreV1().Pods(pod.Key().Namespace).Get(ctx, pod.Key().Name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && object.UID == pod.UID && (object.DeletionTimestamp == nil || pod.Terminating) {
			return nil
		}
		return l.removePod(ctx, pod)
	})
	if errors.Is(err, errNoPod) {
		return nil
	}
	return err
}
