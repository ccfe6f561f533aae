package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

const (
	// pendingDelay spares the write of a Pending status, which is usually over in milliseconds.
	pendingDelay = 2 * time.Second
	// gatewayDelay merges changes to a gateway's status, which is large and follows every policy.
	// The API server's work for it grows with the addresses that it lists, and so does the delay.
	gatewayDelay    = 250 * time.Millisecond
	delayPerAddress = 2 * time.Millisecond
)

// policyWrites returns the writes of statuses and of annotations.
func (l *loop) policyWrites() (statuses, notes []*write) {
	counts := map[string]int{}
	for outcome := range l.decision.Policies {
		policy := outcome.Policy
		policy.Gateway = outcome.Status.Gateway
		reason := meta.FindStatusCondition(outcome.Status.Conditions, v1beta1.ConditionReady).Reason
		counts[reason]++
		if !decide.SameStatus(&policy.Status, &outcome.Status) {
			w := l.statusWrite(policy, outcome.Status)
			if reason == v1beta1.ReasonPending {
				w.delay = pendingDelay
			}
			statuses = append(statuses, w)
		}
		if outcome.Notes != policy.Notes {
			notes = append(notes, l.notesWrite(policy, outcome.Notes))
		}
	}
	countPolicies(counts)
	return statuses, notes
}

func (l *loop) statusWrite(policy *decide.Policy, status v1beta1.PolicyStatus) *write {
	w := l.policyWrite("a policy's status", policy, func(object client.Object) request { return l.settingStatus(object, status) })
	w.done = func() { l.announceReadiness(policyReference(policy), policy.Status.Conditions, status.Conditions) }
	return w
}

func (l *loop) notesWrite(policy *decide.Policy, notes decide.Notes) *write {
	return l.policyWrite("a policy's annotations", policy, func(object client.Object) request {
		return l.annotating(object, map[string]string{v1beta1.GatewayAnnotation: notes.Gateway, v1beta1.AddressAnnotation: notes.Addresses})
	})
}

// policyWrite builds its request only when it is sent, as most are overtaken by the next decision.
func (l *loop) policyWrite(what string, policy *decide.Policy, build func(client.Object) request) *write {
	name := types.NamespacedName{Namespace: policy.Key.Namespace, Name: policy.Key.Name}
	w := &write{target: target{what, name}, feed: l.feeds.policies}
	if name.Namespace == "" {
		w.feed = l.feeds.clusterPolicies
	}
	w.send = func(ctx context.Context) (client.Object, error) {
		id := metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, UID: policy.UID}
		if name.Namespace == "" {
			return build(&v1beta1.EgressClusterPolicy{ObjectMeta: id})(ctx)
		}
		return build(&v1beta1.EgressPolicy{ObjectMeta: id})(ctx)
	}
	return w
}

func (l *loop) gatewayWrites() []*write {
	var writes []*write
	for gateway, status := range l.decision.Gateways {
		countPools(gateway.Name, status.IPUsage)
		if decide.SameGatewayStatus(&gateway.Status, &status) {
			continue
		}
		writes = append(writes, &write{
			target: target{"a gateway's status", types.NamespacedName{Name: gateway.Name}},
			feed:   l.feeds.gateways,
			delay:  gatewayDelay + time.Duration(min(status.Addresses, v1beta1.MaxListedPolicies))*delayPerAddress,
			send:   l.settingStatus(&v1beta1.EgressGateway{ObjectMeta: metav1.ObjectMeta{Name: gateway.Name, UID: gateway.UID}}, status),
			done:   func() { l.announceGateway(gateway, status.Conditions) },
		})
	}
	return writes
}

func (l *loop) taintWrites() []*write {
	var writes []*write
	for _, name := range l.decision.Untaint() {
		path := fmt.Sprintf("/spec/taints/%d", l.taints[name])
		patch := jsonPatch{{"test", path + "/key", v1beta1.StartupTaint}, {Op: "remove", Path: path}}
		writes = append(writes, &write{
			target: target{"a node's taints", types.NamespacedName{Name: name}},
			feed:   l.feeds.nodes,
			send: func(ctx context.Context) (client.Object, error) {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
				return node, l.api.Patch(ctx, node, patch)
			},
		})
	}
	return writes
}
