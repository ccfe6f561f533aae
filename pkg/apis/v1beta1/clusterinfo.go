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
// +kubebuilder:resource:path=egressclusterinfos,scope=Cluster,shortName=egci,categories=outflow
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'default'",message="there is one EgressClusterInfo: set metadata.name to default"
// +kubebuilder:printcolumn:name="Pods",type=string,JSONPath=`.status.podCIDR`
// +kubebuilder:printcolumn:name="Services",type=string,JSONPath=`.status.clusterIP`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressClusterInfo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the ranges come from.
	//
	// +optional
	Spec ClusterInfoSpec `json:"spec,omitzero"`
	// Status has the ranges.
	//
	// +optional
	Status ClusterInfoStatus `json:"status,omitzero"`
}

// ClusterInfoSpec says where the cluster's ranges come from.
type ClusterInfoSpec struct {
	// AutoDetect says which ranges the controller finds by itself. The default is all.
	//
	// +optional
	AutoDetect AutoDetect `json:"autoDetect,omitzero"`
	// ExtraCIDR lists more ranges that count as inside the cluster.
	//
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self.trim()) || isIP(self.trim())",message="write a CIDR or an address, such as 192.0.2.0/24, fd00::/64 or 192.0.2.1"
	ExtraCIDR []string `json:"extraCidr,omitempty"`
}

// AutoDetect says which ranges the controller finds by itself.
type AutoDetect struct {
	// PodCIDRMode says whose records give the pod network: auto (the default) reads them all; k8s
	// reads the Nodes' podCIDRs; calico, kube-ovn, ovn-kubernetes and cilium read that CNI's. An
	// empty string reads none, and leaves the pod network to extraCidr or to --pod-cidr.
	PodCIDRMode *PodCIDRMode `json:"podCidrMode,omitempty"`
	// ClusterIP finds the ranges of Services. The default is true.
	ClusterIP *bool `json:"clusterIP,omitempty"`
	// NodeIP finds the addresses of nodes. The default is true.
	NodeIP *bool `json:"nodeIP,omitempty"`
}

// PodCIDRMode says whose records give the pod network.
//
// +kubebuilder:validation:Enum="";auto;k8s;calico;kube-ovn;ovn-kubernetes;cilium
type PodCIDRMode string

// The sources of the pod network.
const (
	DetectNone          PodCIDRMode = ""
	DetectAll           PodCIDRMode = "auto"
	DetectKubernetes    PodCIDRMode = "k8s"
	DetectCalico        PodCIDRMode = "calico"
	DetectKubeOVN       PodCIDRMode = "kube-ovn"
	DetectOVNKubernetes PodCIDRMode = "ovn-kubernetes"
	DetectCilium        PodCIDRMode = "cilium"
)

// ClusterInfoStatus has the cluster's ranges as merged CIDRs of both families.
type ClusterInfoStatus struct {
	// PodCIDR is the pod network.
	//
	// +kubebuilder:validation:MaxItems=65536
	// +kubebuilder:validation:items:MaxLength=64
	PodCIDR []string `json:"podCIDR,omitempty"`
	// ClusterIP has the ranges of Services.
	//
	// +kubebuilder:validation:MaxItems=65536
	// +kubebuilder:validation:items:MaxLength=64
	ClusterIP []string `json:"clusterIP,omitempty"`
	// NodeIP has the addresses of nodes.
	//
	// +kubebuilder:validation:MaxItems=65536
	// +kubebuilder:validation:items:MaxLength=64
	NodeIP []string `json:"nodeIP,omitempty"`
	// ExtraCIDR has the ranges that the spec adds.
	//
	// +kubebuilder:validation:MaxItems=65536
	// +kubebuilder:validation:items:MaxLength=64
	ExtraCIDR []string `json:"extraCidr,omitempty"`
	// Conditions has Ready, which is false while the pod network is unknown.
	//
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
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
