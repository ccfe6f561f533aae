// Package render works out what a node would be given for some manifests, with no cluster. It runs
// the controller's decisions and the agent's planner, and the same manifests give the same bytes.
package render

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/host/nft"
	"github.com/outflow-io/outflow/pkg/manifest"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Options are what the manifests do not say.
type Options struct {
	Node string
	// Namespace is for objects that name none.
	Namespace  string
	Agent      settings.Settings
	Controller decide.Settings
}

// Result is all that a node would be given.
type Result struct {
	Node     string          `json:"node"`
	Bridge   string          `json:"bridge"`
	Entries  []explain.Entry `json:"entries"`
	NFTables string          `json:"nftables"`
	Routing  string          `json:"routing"`
	// Warnings are about the manifests, and Notes about what was assumed.
	Warnings []string `json:"warnings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// cluster is the manifests' objects, on their way to being a whole cluster.
type cluster struct {
	decide.Objects
	Options
	// workloads has a pod of each Deployment and the like.
	workloads       []corev1.Pod
	warnings, notes []string
}

func (c *cluster) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *cluster) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// uplinkMTU is assumed. It shows only in the MTU of the bridge's ports.
const uplinkMTU = 1500

// Render checks the documents, and plans the node as if every node were healthy.
func Render(ctx context.Context, documents []manifest.Document, options Options) (*Result, error) {
	objects, err := decodeAll(ctx, documents, options.Namespace)
	if err != nil {
		return nil, err
	}
	c := &cluster{Options: options}
	c.take(objects)
	if len(c.Gateways)+len(c.Policies)+len(c.ClusterPolicies) == 0 {
		return nil, errors.New("the manifests have no EgressGateway, EgressPolicy or EgressClusterPolicy")
	}
	if err := c.standInNodes(); err != nil {
		return nil, err
	}
	samples := c.standInPods()
	c.standInRanges()
	c.Objects = decide.Offline(c.Objects, c.Controller)
	c.warnOfStatuses()
	c.warnOfShadows(samples)

	planner := c.planner(c.Namespaces, slices.DeleteFunc(c.Pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != c.Node }))
	for _, problem := range planner.Problems() {
		c.warn("%s", strings.TrimPrefix(fmt.Sprintf("%s: %s", problem.Policy, problem.Message), ": "))
	}
	var table nft.Ruleset
	for _, part := range planner.Parts() {
		table.Add(host.Firewall(c.Agent, part))
	}
	return &Result{
		Node:     c.Node,
		Bridge:   host.Bridge(c.Agent, planner, host.Switch{Datapath: "system", MTU: host.TunnelMTU(uplinkMTU, planner.Node().Endpoint)}).String(),
		Entries:  explain.Snapshot(c.Agent, planner).Entries(),
		NFTables: table.Listing(c.Agent.Table),
		Routing:  host.Routing(c.Agent, planner, func(*plan.Exit, netip.Addr) bool { return false }).String(),
		Warnings: c.warnings, Notes: c.notes,
	}, nil
}

// planner plans the node with the given pods on it.
func (c *cluster) planner(namespaces []corev1.Namespace, pods []corev1.Pod) *plan.Planner {
	planner := plan.New(c.Node)
	planner.SetLocal(plan.Local{Serving: true})
	setAll(planner, []v1beta1.EgressClusterInfo{c.Info})
	setAll(planner, c.Tunnels)
	setAll(planner, c.Addresses)
	setAll(planner, c.Policies)
	setAll(planner, c.ClusterPolicies)
	setAll(planner, namespaces)
	for _, pod := range pods {
		// The CNI plugin would have told of the pod, which a gateway pod's link depends on.
		o := plan.ObjectOf(&pod).(*plan.PodObject)
		planner.Set(o)
		planner.Set(&plan.SandboxObject{ID: o.String(), Pod: o.Name, UID: o.UID, Addrs: o.Addrs, Created: pod.CreationTimestamp.Time})
	}
	planner.Update(time.Time{})
	return planner
}

func setAll[T any, P interface {
	*T
	metav1.Object
}](planner *plan.Planner, objects []T) {
	for i := range objects {
		if object := plan.ObjectOf(P(&objects[i])); object != nil {
			planner.Set(object)
		}
	}
}

// policy is either kind of policy.
type policy struct {
	plan.Name
	v1beta1.AppliedTo
	conditions []metav1.Condition
}

func (c *cluster) policies() (all []policy) {
	for _, p := range c.ClusterPolicies {
		all = append(all, policy{plan.Name{Name: p.Name}, p.Spec.AppliedTo, p.Status.Conditions})
	}
	for _, p := range c.Policies {
		all = append(all, policy{plan.Name{Namespace: p.Namespace, Name: p.Name}, p.Spec.AppliedTo, p.Status.Conditions})
	}
	return all
}

func (c *cluster) warnOfStatuses() {
	report := func(subject string, conditions []metav1.Condition) {
		for _, condition := range conditions {
			if condition.Type != v1beta1.ConditionReady {
				c.warn("%s: %s: %s", subject, condition.Type, condition.Message)
			} else if condition.Status != metav1.ConditionTrue {
				c.warn("%s would not be Ready: %s: %s", subject, condition.Reason, condition.Message)
			}
		}
	}
	for _, gateway := range c.Gateways {
		report("gateway "+gateway.Name, gateway.Status.Conditions)
	}
	for _, policy := range c.policies() {
		report("policy "+policy.String(), policy.conditions)
	}
}
