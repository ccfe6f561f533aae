// Package uninstall takes Outflow off a cluster, by having each agent clean its node.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// The names that the chart gives.
const (
	agents     = "outflow-agent"
	controller = "outflow-controller"
	// retireFlag makes an agent clean its node instead of running it.
	retireFlag = "--cleanup"
)

// Cluster is an installation of Outflow.
type Cluster struct {
	api       client.Client
	namespace string
}

// NewCluster returns the installation in a namespace.
func NewCluster(config *rest.Config, namespace string) (*Cluster, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(appsv1.AddToScheme(scheme), corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	api, err := client.New(config, client.Options{Scheme: scheme})
	return &Cluster{api, namespace}, err
}

// Uninstall cleans every node, stops the controller, and leaves no status that claims otherwise.
// It can be run again.
//
// The agents' own DaemonSet does the cleaning. So no agent runs beside it, it has the agent's
// paths and flags, and a node that is away is cleaned when it returns.
func (c *Cluster) Uninstall(ctx context.Context, patience time.Duration, out io.Writer) error {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: agents}}
	if err := c.retireAgents(ctx, set); err != nil {
		return fmt.Errorf("tell the agents in namespace %s to clean their nodes: %w", c.namespace, err)
	}
	err := await(ctx, patience, func(ctx context.Context) (bool, error) {
		err := c.api.Get(ctx, client.ObjectKeyFromObject(set), set)
		return rolledOut(set), err
	})
	if err != nil {
		return fmt.Errorf("not every node is clean: %w%s", err, c.laggards(ctx))
	}
	fmt.Fprintf(out, "Nodes cleaned: %d\n", set.Status.DesiredNumberScheduled)
	if err := c.stopController(ctx, patience); err != nil {
		return fmt.Errorf("stop the controller: %w", err)
	}
	if err := errors.Join(c.deleteNodeRecords(ctx), c.markUninstalled(ctx)); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "Outflow has stopped. Gateways, policies and their addresses remain, with no effect.")
	return err
}

// await outlasts an API server's passing faults, and reports the last if it gives up.
func await(ctx context.Context, patience time.Duration, done wait.ConditionWithContextFunc) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		ok, err := done(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return ok && err == nil, nil
	})
	if err != nil {
		return errors.Join(fmt.Errorf("gave up waiting after %s", patience), last)
	}
	return nil
}

func (c *Cluster) retireAgents(ctx context.Context, set *appsv1.DaemonSet) error {
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(set), set); err != nil {
		return err
	}
	patch := client.StrategicMergeFrom(set.DeepCopy())
	if !retiring(&set.Spec.Template.Spec) {
		agent := &set.Spec.Template.Spec.Containers[0]
		agent.Args = append(agent.Args, retireFlag)
	}
	set.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{
		Type:          appsv1.RollingUpdateDaemonSetStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("100%")), MaxSurge: new(intstr.FromInt32(0))},
	}
	return c.api.Patch(ctx, set, patch)
}

func retiring(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return slices.Contains(c.Args, retireFlag) })
}

func rolledOut(set *appsv1.DaemonSet) bool {
	s := set.Status
	return s.ObservedGeneration >= set.Generation &&
		s.UpdatedNumberScheduled == s.DesiredNumberScheduled && s.NumberReady == s.DesiredNumberScheduled
}

func (c *Cluster) pods(ctx context.Context, component string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.api.List(ctx, &pods, client.InNamespace(c.namespace),
		client.MatchingLabels{"app.kubernetes.io/name": "outflow", "app.kubernetes.io/component": component})
	return pods.Items, err
}

// laggards has a line for each node that is not clean.
func (c *Cluster) laggards(ctx context.Context) string {
	pods, _ := c.pods(ctx, "agent") // They only add detail to an error.
	var lines strings.Builder
	for _, pod := range pods {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if !retiring(&pod.Spec) {
			fmt.Fprintf(&lines, "\n%s has not stopped its agent: bring the node back, or delete it", pod.Spec.NodeName)
		} else if !ready {
			fmt.Fprintf(&lines, "\n%s has not finished: see kubectl logs -n %s %s", pod.Spec.NodeName, c.namespace, pod.Name)
		}
	}
	return lines.String()
}

func (c *Cluster) stopController(ctx context.Context, patience time.Duration) error {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: controller}}
	err := c.api.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`)))
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return await(ctx, patience, func(ctx context.Context) (bool, error) {
		pods, err := c.pods(ctx, "controller")
		return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }), err
	})
}

// deleteNodeRecords goes by the leases' names, since the namespace may be shared.
func (c *Cluster) deleteNodeRecords(ctx context.Context) error {
	var leases coordinationv1.LeaseList
	errs := []error{c.api.DeleteAllOf(ctx, &v1beta1.EgressTunnel{}), c.api.List(ctx, &leases, client.InNamespace(c.namespace))}
	for _, lease := range leases.Items {
		if lease.Name == controller || strings.HasPrefix(lease.Name, v1beta1.AgentLeasePrefix) {
			errs = append(errs, client.IgnoreNotFound(c.api.Delete(ctx, &lease)))
		}
	}
	return errors.Join(errs...)
}

func (c *Cluster) markUninstalled(ctx context.Context) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
		`{"status": {"conditions": [{"type": %q, "status": "False", "reason": "Uninstalled", "message": "Outflow is not installed", "lastTransitionTime": %q}]}}`,
		v1beta1.ConditionReady, time.Now().UTC().Format(time.RFC3339)))
	var errs []error
	for _, kind := range []string{"EgressGateway", "EgressPolicy", "EgressClusterPolicy"} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(v1beta1.GroupVersion.WithKind(kind + "List"))
		errs = append(errs, c.api.List(ctx, &list))
		for _, object := range list.Items {
			errs = append(errs, client.IgnoreNotFound(c.api.Status().Patch(ctx, &object, patch)))
		}
	}
	return errors.Join(errs...)
}
