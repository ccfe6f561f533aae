package lab

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/test/lab/traffic"
)

func (l *Lab) daemon() program {
	args := []string{filepath.Join(l.Programs, "outflow-lab"), "daemon"}
	server := Servers[len(Servers)-1].In(l.Families[len(l.Families)-1]) // the last to start
	return program{"daemon", fabric, args, func(ctx context.Context) error {
		_, err := traffic.Probe{From: Netns(Outside), To: server, Protocol: traffic.TCP}.Source(ctx)
		return err
	}}
}

// RunDaemon does the lab's background work: it runs the servers on Outside, writes status that is
// late, and stops pods that are deleted through the API. `outflow-lab daemon` calls it.
func (l *Lab) RunDaemon(ctx context.Context) error {
	server, err := traffic.Serve(Netns(Outside), l.serverAddresses()...)
	if err != nil {
		return err
	}
	defer server.Close()
	go l.watchDeletions(ctx)
	wait.UntilWithContext(ctx, l.reportPending, Scale(50*time.Millisecond))
	return nil
}

func (l *Lab) watchDeletions(ctx context.Context) {
	reap := func(object any) {
		name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
		if err := l.reapPod(ctx, name); err != nil {
			slog.Error("cannot stop a deleted pod", "pod", name, "err", err)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(l.core.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
			fields.OneTermEqualSelector("spec.schedulerName", schedulerName)),
		ObjectType: &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			DeleteFunc: reap,
			UpdateFunc: func(_, object any) {
				if object.(*corev1.Pod).DeletionTimestamp != nil {
					reap(object)
				}
			},
		},
	})
	informer.RunWithContext(ctx)
}

// A status that is still to be written is a file that holds the time when it is due.
const pendingDir = Dir + "/pending"

func pendingFile(host string) string { return filepath.Join(pendingDir, fileName(host)) }

func reportLater(host string, delay time.Duration) error {
	return writeJSON(pendingFile(host), time.Now().Add(delay))
}

func (l *Lab) reportPending(ctx context.Context) {
	entries, _ := os.ReadDir(pendingDir) // there has been none yet
	for _, entry := range entries {
		var due time.Time
		host := strings.ReplaceAll(entry.Name(), "_", "/")
		if readJSON(pendingFile(host), &due) != nil || time.Now().Before(due) {
			continue
		}
		if err := l.report(ctx, host); err != nil {
			slog.Error("cannot write a status", "of", host, "err", err)
		}
	}
}

// ReportPod writes a pod's status now, however long its spec would delay it.
func (l *Lab) ReportPod(ctx context.Context, name string) error { return l.report(ctx, name) }

// report writes the present status of a node or a pod. While the API server is down it leaves that
// to the daemon.
func (l *Lab) report(ctx context.Context, host string) error {
	held, err := lockHost(host)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := os.RemoveAll(pendingFile(host)); err != nil {
		return err
	}
	write := l.writePodStatus
	if l.isNode(host) {
		write = l.writeNodeStatus
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return write(ctx, host) })
	if err == nil || apierrors.IsNotFound(err) || errors.Is(err, errNoPod) {
		return nil
	}
	if apierrors.IsInvalid(err) {
		return err
	}
	return reportLater(host, 200*time.Millisecond)
}

func (l *Lab) writeNodeStatus(ctx context.Context, name string) error {
	node, err := l.core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	node.Status = l.nodeStatus(name, Netns(name).Exists())
	if _, err := l.core.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil || Netns(name).Exists() {
		return err
	}
	var errs []error
	for _, pod := range l.podsOn(name) {
		errs = append(errs, l.report(ctx, pod.Name))
	}
	return errors.Join(errs...)
}

func (l *Lab) nodeStatus(name string, ready bool) corev1.NodeStatus {
	status := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: conditionStatus(ready),
		LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}}}
	for _, addr := range NodeIP(name).Each(l.Families) {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: addr.String()})
	}
	status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: name})
	return status
}

func (l *Lab) writePodStatus(ctx context.Context, name string) error {
	pod, err := l.Pod(name)
	if err != nil {
		return err
	}
	pods := l.core.CoreV1().Pods(pod.Key().Namespace)
	object, err := pods.Get(ctx, pod.Key().Name, metav1.GetOptions{})
	if err != nil || object.UID != pod.UID {
		return err
	}
	pod.NotReady = pod.NotReady || !pod.Netns().Exists()
	object.Status = l.podStatus(pod)
	_, err = pods.UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return err
}

func (l *Lab) podStatus(pod *Pod) corev1.PodStatus {
	ready := !pod.NotReady && !pod.Finished
	status := corev1.PodStatus{
		Phase:      corev1.PodRunning,
		QOSClass:   corev1.PodQOSBestEffort,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: conditionStatus(ready), LastTransitionTime: metav1.Now()}},
	}
	if pod.Finished {
		status.Phase = corev1.PodSucceeded
	}
	for _, family := range l.Families {
		status.PodIPs = append(status.PodIPs, corev1.PodIP{IP: pod.IP.In(family).String()})
		status.HostIPs = append(status.HostIPs, corev1.HostIP{IP: NodeIP(pod.Node).In(family).String()})
	}
	status.PodIP, status.HostIP = status.PodIPs[0].IP, status.HostIPs[0].IP
	return status
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

// ignoreGone forgives a deletion whose object is gone, or has given way to another of its name.
func ignoreGone(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func raiseLoopback() error {
	return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}})
}
