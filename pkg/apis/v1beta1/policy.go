package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Priorities of policies that state none.
const (
	DefaultPriority        = 1000
	DefaultClusterPriority = 32768
)

// EgressPolicy sends the outbound traffic of pods in its namespace through a gateway.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=egp
type EgressPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicySpec   `json:"spec"`
	Status PolicyStatus `json:"status,omitzero"`
}

// EgressClusterPolicy sends the outbound traffic of pods in any namespace through a gateway.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=egcp
type EgressClusterPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicySpec   `json:"spec"`
	Status PolicyStatus `json:"status,omitzero"`
}

// PolicySpec says which connections leave with which address.
type PolicySpec struct {
	EgressGatewayName string        `json:"egressGatewayName,omitempty"`
	EgressIP          EgressIP      `json:"egressIP,omitzero"`
	AppliedTo         AppliedTo     `json:"appliedTo"`
	DestSubnet        []string      `json:"destSubnet,omitempty"`
	ExceptSubnet      []string      `json:"exceptSubnet,omitempty"`
	DestPorts         []PortRange   `json:"destPorts,omitempty"`
	Priority          *int32        `json:"priority,omitempty"`
	FailurePolicy     FailurePolicy `json:"failurePolicy,omitempty"`
	Bandwidth         *Bandwidth    `json:"bandwidth,omitempty"`
}

// EgressIP says which address a policy asks for.
type EgressIP struct {
	IPv4            string          `json:"ipv4,omitempty"`
	IPv6            string          `json:"ipv6,omitempty"`
	UseNodeIP       bool            `json:"useNodeIP,omitempty"`
	AllocatorPolicy AllocatorPolicy `json:"allocatorPolicy,omitempty"`
}

// AllocatorPolicy says how an address is chosen for a policy that names none.
type AllocatorPolicy string

// The ways to choose an address.
const (
	AllocateDefault      AllocatorPolicy = "default"
	AllocateOwn          AllocatorPolicy = "rr"
	AllocatePerNamespace AllocatorPolicy = "perNamespace"
)

// AppliedTo selects a policy's pods.
type AppliedTo struct {
	PodSelector       *metav1.LabelSelector `json:"podSelector,omitempty"`
	PodSubnet         []string              `json:"podSubnet,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// PortRange is a destination port, a range of them, or a whole protocol.
type PortRange struct {
	Protocol corev1.Protocol `json:"protocol,omitempty"`
	Port     int32           `json:"port,omitempty"`
	EndPort  int32           `json:"endPort,omitempty"`
}

// FailurePolicy says what happens to a connection that has no live gateway.
type FailurePolicy string

// The failure policies.
const (
	Drop     FailurePolicy = "Drop"
	NodeSNAT FailurePolicy = "NodeSNAT"
)

// Bandwidth limits a policy's outbound traffic.
type Bandwidth struct {
	Rate  resource.Quantity  `json:"rate"`
	Burst *resource.Quantity `json:"burst,omitempty"`
}

// PolicyStatus says what a policy was given and whether it works.
type PolicyStatus struct {
	EIP        AddressPair        `json:"eip,omitzero"`
	Node       string             `json:"node,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AddressPair is an address in either family or in both.
type AddressPair struct {
	IPv4 string `json:"ipv4,omitempty"`
	IPv6 string `json:"ipv6,omitempty"`
}

// EgressPolicyList is a list of EgressPolicy objects.
//
// +kubebuilder:object:root=true
type EgressPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressPolicy `json:"items"`
}

// EgressClusterPolicyList is a list of EgressClusterPolicy objects.
//
// +kubebuilder:object:root=true
type EgressClusterPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressClusterPolicy `json:"items"`
}
