package controller

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

// maxQueuedEvents bounds the backlog. Later events are dropped; statuses have the same facts.
const maxQueuedEvents = 4096

func policyReference(policy *decide.Policy) corev1.ObjectReference {
	kind := "EgressPolicy"
	if policy.Key.Namespace == "" {
		kind = "EgressClusterPolicy"
	}
	return corev1.ObjectReference{Kind: kind, Namespace: policy.Key.Namespace, Name: policy.Key.Name, UID: policy.UID}
}

// announce queues an event. Events go through the outbox, and not client-go's recorder, so that
// they never compete with the writes that traffic waits for.
func (l *loop) announce(about corev1.ObjectReference, kind, reason, message string) {
	if len(l.outbox.events.latest) >= maxQueuedEvents {
		return
	}
	now := metav1.Now()
	about.APIVersion = v1beta1.GroupVersion.String()
	name := types.NamespacedName{
		Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault),
		Name:      fmt.Sprintf("%s.%x", strings.TrimRight(about.Name[:min(len(about.Name), 200)], ".-"), rand.Uint64()),
	}
	l.outbox.events.add(&write{target: target{"an event", name}, send: func(ctx context.Context) (client.Object, error) {
		return l.save(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
			InvolvedObject: about, Type: kind, Reason: reason, Message: message,
			FirstTimestamp: now, LastTimestamp: now, Count: 1,
			Source: corev1.EventSource{Component: controllerName},
		})
	}}, now.Time)
}

// announceRecord tells a record's owners that they got it, or that it moved.
func (l *loop) announceRecord(before *v1beta1.AddressSpec, record *decide.Record) {
	after := &record.Spec
	if after.Type == v1beta1.NextHopsAddress {
		return
	}
	address := cmp.Or(decide.Addresses(after.AddressPair), "the gateway node's own address")
	from, to := holderOf(before), holderOf(after)
	moved := len(before.Nodes) > 0 && from != to
	if moved {
		moves.WithLabelValues(after.Gateway).Inc()
		l.Log.Info("moved", "address", record.Name, "from", from, "to", to)
	}
	had := make(map[v1beta1.Owner]bool, len(before.Owners))
	for _, owner := range before.Owners {
		had[owner] = true
	}
	for _, owner := range after.Owners {
		policy := l.cluster.Policies[v1beta1.Owner{Namespace: owner.Namespace, Name: owner.Name}]
		subject := address
		if owner.ForNamespace != "" {
			subject += ", for namespace " + owner.ForNamespace
		}
		switch {
		case policy == nil:
		case !had[owner]:
			l.announce(policyReference(policy), corev1.EventTypeNormal, "Allocated", fmt.Sprintf("%s, on %s", subject, to))
		case moved:
			l.announce(policyReference(policy), corev1.EventTypeNormal, "Moved", fmt.Sprintf("%s, from %s to %s", subject, from, to))
		}
	}
}

func holderOf(spec *v1beta1.AddressSpec) string {
	if len(spec.Nodes) == 0 {
		return "no node"
	}
	return spec.Nodes[0]
}

// announceReadiness tells of a new reason why an object does not work, and of its recovery.
func (l *loop) announceReadiness(about corev1.ObjectReference, before, after []metav1.Condition) {
	was, is := meta.FindStatusCondition(before, v1beta1.ConditionReady), meta.FindStatusCondition(after, v1beta1.ConditionReady)
	switch {
	case is.Reason == v1beta1.ReasonPending || was != nil && was.Reason == is.Reason:
	case is.Status != metav1.ConditionTrue:
		l.announce(about, corev1.EventTypeWarning, is.Reason, is.Message)
	case was != nil && was.Reason != v1beta1.ReasonPending:
		l.announce(about, corev1.EventTypeNormal, is.Reason, is.Message)
	}
}

// announceGateway also tells of new warnings.
func (l *loop) announceGateway(gateway *decide.Gateway, after []metav1.Condition) {
	about := corev1.ObjectReference{Kind: "EgressGateway", Name: gateway.Name, UID: gateway.UID}
	before := gateway.Status.Conditions
	l.announceReadiness(about, before, after)
	for _, condition := range after {
		if condition.Type != v1beta1.ConditionReady && meta.FindStatusCondition(before, condition.Type) == nil {
			l.announce(about, corev1.EventTypeWarning, condition.Type, condition.Message)
		}
	}
}
