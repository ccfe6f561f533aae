package plan

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// An Object is one input of the plan: the little that a node needs of a Kubernetes object.
// Agents save objects as JSON, so their field names are a stored format.
type Object interface{ Ref() Ref }

// ObjectKind names a type of Object.
type ObjectKind string

// The kinds of Object.
const (
	PolicyObjects        ObjectKind = "EgressPolicy"
	ClusterPolicyObjects ObjectKind = "EgressClusterPolicy"
	AddressObjects       ObjectKind = "EgressAddress"
	TunnelObjects        ObjectKind = "EgressTunnel"
	ClusterInfoObjects   ObjectKind = "EgressClusterInfo"
	NamespaceObjects     ObjectKind = "Namespace"
	PodObjects           ObjectKind = "Pod"
	SandboxObjects       ObjectKind = "Sandbox"
)

// Ref identifies an Object.
type Ref struct {
	Kind ObjectKind `json:"kind"`
	Name Name       `json:"name"`
}

// Name is an object's name. The namespace is empty for a cluster-scoped one.
type Name struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (n Name) String() string {
	if n.Namespace == "" {
		return n.Name
	}
	return n.Namespace + "/" + n.Name
}

// PolicyObject is an EgressPolicy or, without a namespace, an EgressClusterPolicy.
type PolicyObject struct {
	Name
	UID     types.UID          `json:"uid,omitempty"`
	Created int64              `json:"created"`
	Spec    v1beta1.PolicySpec `json:"spec"`
}

// AddressObject is an EgressAddress.
type AddressObject struct {
	Name string              `json:"name"`
	Spec v1beta1.AddressSpec `json:"spec"`
}

// TunnelObject is an EgressTunnel.
type TunnelObject struct {
	Name    string             `json:"name"`
	Gateway bool               `json:"gateway,omitempty"`
	Spec    v1beta1.TunnelSpec `json:"spec"`
}

// ClusterInfoObject has the ranges of the EgressClusterInfo.
type ClusterInfoObject struct {
	Pods   []string `json:"pods,omitempty"`
	Nodes  []string `json:"nodes,omitempty"`
	Others []string `json:"others,omitempty"`
}

// NamespaceObject is a Namespace.
type NamespaceObject struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// PodObject is a pod of this node.
type PodObject struct {
	Name
	UID types.UID `json:"uid,omitempty"`
	// StaticUID is what the kubelet calls a static pod, of which the API has only a mirror.
	StaticUID types.UID         `json:"staticUID,omitempty"`
	Created   int64             `json:"created"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Addrs are from the pod's status. A host-network or finished pod has none.
	Addrs    []netip.Addr `json:"addrs,omitempty"`
	Finished bool         `json:"finished,omitempty"`
}

// SandboxObject is a pod's network as the CNI made it. It is known before the pod's status,
// and is right where a status is stale.
type SandboxObject struct {
	ID      string
	Pod     Name
	UID     types.UID
	Addrs   []netip.Addr
	Netns   string
	Created time.Time
}

// Ref implements Object.
func (o *PolicyObject) Ref() Ref {
	if o.Namespace == "" {
		return Ref{ClusterPolicyObjects, o.Name}
	}
	return Ref{PolicyObjects, o.Name}
}

// Ref implements Object.
func (o *AddressObject) Ref() Ref { return Ref{AddressObjects, Name{Name: o.Name}} }

// Ref implements Object.
func (o *TunnelObject) Ref() Ref { return Ref{TunnelObjects, Name{Name: o.Name}} }

// Ref implements Object.
func (o *ClusterInfoObject) Ref() Ref {
	return Ref{ClusterInfoObjects, Name{Name: v1beta1.ClusterInfoName}}
}

// Ref implements Object.
func (o *NamespaceObject) Ref() Ref { return Ref{NamespaceObjects, Name{Name: o.Name}} }

// Ref implements Object.
func (o *PodObject) Ref() Ref { return Ref{PodObjects, o.Name} }

// Ref implements Object.
func (o *SandboxObject) Ref() Ref { return Ref{SandboxObjects, Name{Name: o.ID}} }

// NewObject returns an empty object of a kind that is saved, or nil.
func NewObject(kind ObjectKind) Object {
	switch kind {
	case PolicyObjects, ClusterPolicyObjects:
		return &PolicyObject{}
	case AddressObjects:
		return &AddressObject{}
	case TunnelObjects:
		return &TunnelObject{}
	case ClusterInfoObjects:
		return &ClusterInfoObject{}
	case NamespaceObjects:
		return &NamespaceObject{}
	case PodObjects:
		return &PodObject{}
	default:
		return nil
	}
}

// ObjectOf reduces a Kubernetes object to an Object. It returns nil for one that no plan reads.
func ObjectOf(object metav1.Object) Object {
	name, created := Name{object.GetNamespace(), object.GetName()}, object.GetCreationTimestamp().Unix()
	switch o := object.(type) {
	case *v1beta1.EgressPolicy:
		return &PolicyObject{name, o.UID, created, o.Spec}
	case *v1beta1.EgressClusterPolicy:
		return &PolicyObject{Name{Name: o.Name}, o.UID, created, o.Spec}
	case *v1beta1.EgressAddress:
		return &AddressObject{o.Name, o.Spec}
	case *v1beta1.EgressTunnel:
		return &TunnelObject{o.Name, o.Labels[v1beta1.GatewayLabel] == "true", o.Spec}
	case *v1beta1.EgressClusterInfo:
		others := slices.Concat(o.Status.ClusterIP, o.Status.ExtraCIDR)
		unwritten := len(o.Status.Conditions)+len(o.Status.PodCIDR)+len(o.Status.NodeIP)+len(others) == 0
		if o.Name != v1beta1.ClusterInfoName || unwritten {
			return nil
		}
		return &ClusterInfoObject{o.Status.PodCIDR, o.Status.NodeIP, others}
	case *corev1.Namespace:
		return &NamespaceObject{o.Name, o.Labels}
	case *corev1.Pod:
		return podObject(o)
	default:
		return nil
	}
}

func podObject(pod *corev1.Pod) *PodObject {
	o := &PodObject{
		Name:      Name{pod.Namespace, pod.Name},
		UID:       pod.UID,
		StaticUID: types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey]),
		Created:   pod.CreationTimestamp.Unix(),
		Labels:    pod.Labels,
		Finished:  pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
	}
	if o.Finished || pod.Spec.HostNetwork {
		return o
	}
	for _, ip := range pod.Status.PodIPs {
		if addr, err := netip.ParseAddr(ip.IP); err == nil {
			o.Addrs = append(o.Addrs, addr)
		}
	}
	return o
}
