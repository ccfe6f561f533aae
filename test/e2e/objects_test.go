package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/examples"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// pod starts a pod, "NAMESPACE/NAME". Labels are "KEY=VALUE".
func (c *cluster) pod(name, node string, labels ...string) *lab.Pod {
	c.t.Helper()
	spec := lab.PodSpec{Name: name, Node: node, Labels: map[string]string{}}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		spec.Labels[key] = value
	}
	return c.podWith(spec)
}

func (c *cluster) podWith(spec lab.PodSpec) *lab.Pod {
	c.t.Helper()
	pod, err := c.AddPod(c.t.Context(), spec)
	c.must(err)
	return pod
}

// namespace makes a namespace if need be, and labels it.
func (c *cluster) namespace(name string, labels ...string) {
	c.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	c.must(client.IgnoreAlreadyExists(c.Client.Create(c.t.Context(), namespace)))
	c.patchMetadata(namespace, name, "labels", labels)
}

// labelPod, labelNode and annotateNode take "KEY=VALUE" and "KEY-", as kubectl does.
func (c *cluster) labelPod(name string, changes ...string) {
	c.t.Helper()
	c.patchMetadata(&corev1.Pod{}, name, "labels", changes)
}

func (c *cluster) labelNode(name string, changes ...string) {
	c.t.Helper()
	c.patchMetadata(&corev1.Node{}, name, "labels", changes)
}

func (c *cluster) annotateNode(name string, changes ...string) {
	c.t.Helper()
	c.patchMetadata(&corev1.Node{}, name, "annotations", changes)
}

func (c *cluster) patchMetadata(object client.Object, name, field string, changes []string) {
	c.t.Helper()
	values := map[string]*string{}
	for _, change := range changes {
		if key, value, ok := strings.Cut(change, "="); ok {
			values[key] = &value
		} else {
			values[strings.TrimSuffix(change, "-")] = nil
		}
	}
	text, err := json.Marshal(values)
	c.must(err)
	patch := fmt.Appendf(nil, `{"metadata": {%q: %s}}`, field, text)
	c.must(c.Client.Patch(c.t.Context(), named(object, name), client.RawPatch(types.MergePatchType, patch)))
}

func named(object client.Object, name string) client.Object {
	object.SetNamespace(keyOf(name).Namespace)
	object.SetName(keyOf(name).Name)
	return object
}

// example applies files of the examples directory.
func (c *cluster) example(files ...string) {
	c.t.Helper()
	for _, file := range files {
		manifest, err := examples.Files.ReadFile(file)
		c.must(err)
		c.must(c.Apply(c.t.Context(), string(manifest)))
	}
}

// manifest writes one of Outflow's objects. Each field is a line of the spec, in YAML.
func manifest(kind, name string, fields ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: %q, name: %q}\nspec:\n  %s\n",
		v1beta1.GroupVersion, kind, keyOf(name).Namespace, keyOf(name).Name, strings.Join(fields, "\n  "))
}

// Fields that most specs have.
const (
	onEgressNodes = `nodeSelector: {selector: {matchLabels: {egress: "true"}}}`
	mainPools     = `ippools: {ipv4: [192.0.2.128-192.0.2.159], ipv6: ["2001:db8::1:0/120"]}`
	viaMain       = `egressGatewayName: main`
	allPods       = `appliedTo: {podSelector: {}}`
	orNodeSNAT    = `failurePolicy: NodeSNAT`
)

// app selects the pods that have the label app=name.
func app(name string) string {
	return fmt.Sprintf("appliedTo: {podSelector: {matchLabels: {app: %s}}}", name)
}

// inNamespace makes a cluster policy select the pods of one namespace.
func inNamespace(name string) string {
	return fmt.Sprintf("appliedTo: {namespaceSelector: {matchLabels: {%s: %s}}}", corev1.LabelMetadataName, name)
}

// egressIP asks for an address pair.
func egressIP(a lab.Addrs) string {
	return fmt.Sprintf("egressIP: {ipv4: %q, ipv6: %q}", a.IPv4, a.IPv6)
}

// poolAddress is a pair on the nodes' network. From 128 to 159 it is in mainPools.
func poolAddress(n int) lab.Addrs {
	return lab.MustAddrs(fmt.Sprintf("192.0.2.%d", n), fmt.Sprintf("2001:db8::1:%x", n))
}

// subnets fills a field, such as destSubnet, with single addresses.
func subnets(field string, pairs ...lab.Addrs) string {
	var list []string
	for _, pair := range pairs {
		list = append(list, fmt.Sprintf(`"%s/32", "%s/128"`, pair.IPv4, pair.IPv6))
	}
	return fmt.Sprintf("%s: [%s]", field, strings.Join(list, ", "))
}

// gateway creates or replaces an EgressGateway.
func (c *cluster) gateway(name string, fields ...string) {
	c.t.Helper()
	c.must(c.Apply(c.t.Context(), manifest("EgressGateway", name, fields...)))
}

// egressNodes gives nodes the label that onEgressNodes selects.
func (c *cluster) egressNodes(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.labelNode(node, "egress=true")
	}
}

// mainGateway puts the gateway "main", with mainPools, on some nodes.
func (c *cluster) mainGateway(nodes ...string) {
	c.t.Helper()
	c.egressNodes(nodes...)
	c.gateway("main", onEgressNodes, mainPools)
}

// policy creates or replaces the EgressPolicy "NAMESPACE/NAME", or the EgressClusterPolicy "NAME".
func (c *cluster) policy(name string, fields ...string) {
	c.t.Helper()
	kind := "EgressClusterPolicy"
	if namespace := keyOf(name).Namespace; namespace != "" {
		kind = "EgressPolicy"
		c.namespace(namespace)
	}
	c.must(c.Apply(c.t.Context(), manifest(kind, name, fields...)))
}

// readyPolicy is policy and then ready.
func (c *cluster) readyPolicy(name string, fields ...string) grant {
	c.t.Helper()
	c.policy(name, fields...)
	return c.ready(name)
}

func policyObject(name string) (client.Object, *v1beta1.PolicyStatus) {
	if keyOf(name).Namespace == "" {
		policy := &v1beta1.EgressClusterPolicy{}
		return named(policy, name), &policy.Status
	}
	policy := &v1beta1.EgressPolicy{}
	return named(policy, name), &policy.Status
}

func (c *cluster) deletePolicy(name string) {
	c.t.Helper()
	policy, _ := policyObject(name)
	c.must(c.Client.Delete(c.t.Context(), policy))
}

// grant is what a policy's status says that it has.
type grant struct {
	ip     lab.Addrs
	holder string
}

// awaitPolicy waits until a policy has a Ready condition for its present spec that satisfies wanted.
func (c *cluster) awaitPolicy(name string, wanted func(metav1.Condition, v1beta1.PolicyStatus) bool) (g grant) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		policy, status := policyObject(name)
		if err := c.Client.Get(ctx, keyOf(name), policy); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionReady)
		if ready == nil || ready.ObservedGeneration != policy.GetGeneration() || !wanted(*ready, *status) {
			return fmt.Errorf("policy %s, at generation %d, has the status %+v", name, policy.GetGeneration(), *status)
		}
		g = grant{addrsOf(status.EIP), status.Node}
		return nil
	})
	return g
}

func addrsOf(pair v1beta1.AddressPair) lab.Addrs { return lab.MustAddrs(pair.IPv4, pair.IPv6) }

// ready waits until a policy is Ready.
func (c *cluster) ready(name string) grant {
	c.t.Helper()
	return c.awaitPolicy(name, func(ready metav1.Condition, _ v1beta1.PolicyStatus) bool {
		return ready.Status == metav1.ConditionTrue
	})
}

// readyOn waits until a policy is Ready with a node as its holder.
func (c *cluster) readyOn(name, node string) grant {
	c.t.Helper()
	return c.awaitPolicy(name, func(ready metav1.Condition, status v1beta1.PolicyStatus) bool {
		return ready.Status == metav1.ConditionTrue && status.Node == node
	})
}

// notReady waits until a policy is not Ready, with a reason or message that has some text.
func (c *cluster) notReady(name, because string) {
	c.t.Helper()
	c.awaitPolicy(name, func(ready metav1.Condition, _ v1beta1.PolicyStatus) bool {
		return ready.Status == metav1.ConditionFalse && strings.Contains(ready.Reason+": "+ready.Message, because)
	})
}

// addresses lists the allocations.
func (c *cluster) addresses() []v1beta1.EgressAddress {
	c.t.Helper()
	var list v1beta1.EgressAddressList
	c.must(c.Client.List(c.t.Context(), &list))
	return list.Items
}

// awaitNamespaces waits until a perNamespace policy is Ready for a number of namespaces, and returns
// what each has.
func (c *cluster) awaitNamespaces(policy string, count int) map[string]grant {
	c.t.Helper()
	c.awaitPolicy(policy, func(ready metav1.Condition, status v1beta1.PolicyStatus) bool {
		return ready.Status == metav1.ConditionTrue && status.Namespaces != nil &&
			*status.Namespaces == v1beta1.NamespaceCounts{Selected: int32(count)}
	})
	grants := map[string]grant{}
	for _, address := range c.addresses() {
		for _, owner := range address.Spec.Owners {
			if owner.Name == policy && len(address.Spec.Nodes) > 0 {
				grants[owner.ForNamespace] = grant{addrsOf(address.Spec.AddressPair), address.Spec.Nodes[0]}
			}
		}
	}
	return grants
}

// otherOf returns the one of two nodes that is not the given one.
func otherOf(node, a, b string) string {
	if node == a {
		return b
	}
	return a
}
