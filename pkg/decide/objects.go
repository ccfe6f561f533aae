package decide

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
)

// Version reads an object's resource version as the number that agents acknowledge.
func Version(object metav1.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

// Policy is the part of an EgressPolicy or EgressClusterPolicy that decisions need, parsed.
type Policy struct {
	// Key has no namespace for a cluster policy.
	Key        v1beta1.Owner
	UID        types.UID
	Generation int64
	// Version is the resource version at which this generation was first seen.
	Version uint64
	// Gateway is the gateway that the policy names or has been given.
	Gateway string
	Notes   Notes
	Status  v1beta1.PolicyStatus

	created      time.Time
	namesGateway bool
	named        pair
	useNodeIP    bool
	allocator    v1beta1.AllocatorPolicy
	namespaces   labels.Selector
	invalid      error
}

// NewPolicy reads a policy of either kind.
func NewPolicy(meta *metav1.ObjectMeta, spec *v1beta1.PolicySpec, status v1beta1.PolicyStatus) *Policy {
	p := &Policy{
		Key:        v1beta1.Owner{Namespace: meta.Namespace, Name: meta.Name},
		UID:        meta.UID,
		Generation: meta.Generation,
		Version:    Version(meta),
		Gateway:    cmp.Or(spec.EgressGatewayName, status.Gateway),
		Notes: Notes{
			Gateway:   meta.Annotations[v1beta1.GatewayAnnotation],
			Addresses: meta.Annotations[v1beta1.AddressAnnotation],
		},
		Status:       status,
		created:      meta.CreationTimestamp.Time,
		namesGateway: spec.EgressGatewayName != "",
		useNodeIP:    spec.EgressIP.UseNodeIP,
		allocator:    spec.EgressIP.AllocatorPolicy,
	}
	if p.Gateway == "" && len(validation.IsDNS1123Subdomain(p.Notes.Gateway)) == 0 {
		p.Gateway = p.Notes.Gateway
	}
	var namedErr, namespacesErr error
	p.named, namedErr = parsePair(spec.EgressIP.IPv4, spec.EgressIP.IPv6)
	p.namespaces, namespacesErr = parseSelector("namespaceSelector", spec.AppliedTo.NamespaceSelector)
	_, podsErr := parseSelector("podSelector", spec.AppliedTo.PodSelector)
	p.invalid = errors.Join(namedErr, namespacesErr, podsErr)
	return p
}

// Succeed takes over what was known of an earlier version of the same object.
func (p *Policy) Succeed(previous *Policy) {
	p.Gateway = cmp.Or(previous.Gateway, p.Gateway)
	if p.Generation == previous.Generation {
		p.Version = previous.Version
	}
}

func (p *Policy) perNamespace() bool {
	return p.allocator == v1beta1.AllocatePerNamespace && p.Key.Namespace == ""
}

// parseSelector takes no selector to select everything, and an invalid one nothing.
func parseSelector(field string, selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing(), fmt.Errorf("%s: %w", field, err)
	}
	return parsed, nil
}

// Node is the part of a Node that decisions need, parsed.
type Node struct {
	Name   string
	Labels labels.Set
	// Ready is the status of the Ready condition, if there is one.
	Ready corev1.ConditionStatus
	// Addresses has the internal addresses, then the external ones.
	Addresses []netip.Addr
	Ranges    []Range
	Draining  bool
	// MaxHeld and MaxListed are the annotations, as written.
	MaxHeld, MaxListed string
	// Tainted is true while the node has the start-up taint.
	Tainted bool
}

// NewNode reads a Node.
func NewNode(node *corev1.Node) *Node {
	n := &Node{
		Name:      node.Name,
		Labels:    node.Labels,
		MaxHeld:   node.Annotations[v1beta1.MaxAddressesAnnotation],
		MaxListed: node.Annotations[v1beta1.MaxListedAnnotation],
		Tainted:   slices.ContainsFunc(node.Spec.Taints, IsStartupTaint),
		Ranges: []Range{
			{v1beta1.DetectKubernetes, ParsePrefixes(append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...))},
			{v1beta1.DetectOVNKubernetes, ovnSubnets(node.Annotations["k8s.ovn.org/node-subnets"])},
		},
	}
	n.Draining, _ = strconv.ParseBool(strings.TrimSpace(node.Annotations[v1beta1.DrainAnnotation]))
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready = condition.Status
		}
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range node.Status.Addresses {
			if addr, err := ipset.ParseAddr(address.Address); err == nil && address.Type == kind {
				n.Addresses = append(n.Addresses, addr)
			}
		}
	}
	return n
}

// IsStartupTaint reports whether a taint is the one that waits for a node's agent.
func IsStartupTaint(taint corev1.Taint) bool { return taint.Key == v1beta1.StartupTaint }

// ovnSubnets reads the default network's entry: a list, or one string in older releases.
func ovnSubnets(annotation string) []netip.Prefix {
	var list struct{ Default []string }
	if json.Unmarshal([]byte(annotation), &list) == nil {
		return ParsePrefixes(list.Default)
	}
	var one struct{ Default string }
	if json.Unmarshal([]byte(annotation), &one) == nil {
		return ParsePrefixes([]string{one.Default})
	}
	return nil
}

// ParsePrefixes reads the CIDRs in an object of another program, and skips what is not one.
func ParsePrefixes(texts []string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range texts {
		if prefix, err := ipset.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// NewPod reads a gateway pod.
func NewPod(pod *corev1.Pod) *Pod {
	return &Pod{
		Namespace:   pod.Namespace,
		Name:        pod.Name,
		UID:         pod.UID,
		Node:        pod.Spec.NodeName,
		Finished:    pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		HostNetwork: pod.Spec.HostNetwork,
		Ready: pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
	}
}
