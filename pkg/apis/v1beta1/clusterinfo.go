package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterInfoName is the name of the one EgressClusterInfo.
const ClusterInfoName = "default"

// EgressClusterInfo holds the cluster's own ranges, which no policy covers.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=egci
type EgressClusterInfo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the ranges come from.
	Spec ClusterInfoSpec `json:"spec,omitzero"`
	// Status has the ranges.
	Status ClusterInfoStatus `json:"status,omitzero"`
}

// ClusterInfoSpec says where the cluster's ranges come from.
type ClusterInfoSpec struct {
	// ExtraCIDR lists more ranges that count as inside the cluster.
	ExtraCIDR []string `json:"extraCidr,omitempty"`
}

// ClusterInfoStatus has the cluster's ranges as merged CIDRs of both families.
type ClusterInfoStatus struct {
	// PodCIDR is the pod network.
	PodCIDR []string `json:"podCIDR,omitempty"`
	// ClusterIP has the ranges of Services.
	ClusterIP []string `json:"clusterIP,omitempty"`
	// NodeIP has the addresses of nodes.
	NodeIP []string `json:"nodeIP,omitempty"`
	// ExtraCIDR has the ranges that the spec adds.
	ExtraCIDR []string `json:"extraCidr,omitempty"`
	// Conditions has Ready, which is false while the pod network is unknown.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// EgressClusterInfoList is a list of EgressClusterInfo objects.
//
// +kubebuilder:object:root=true
type EgressClusterInfoList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressClusterInfo `json:"items"`
}
