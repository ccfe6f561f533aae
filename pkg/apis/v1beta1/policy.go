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
// +kubebuilder:resource:shortName=egp,categories=outflow
// +kubebuilder:printcolumn:name="Gateway",type=string,JSONPath=`.status.gateway`
// +kubebuilder:printcolumn:name="IPv4",type=string,JSONPath=`.status.eip.ipv4`
// +kubebuilder:printcolumn:name="IPv6",type=string,JSONPath=`.status.eip.ipv6`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.node`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Failure",type=string,JSONPath=`.spec.failurePolicy`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which connections leave with which address.
	//
	// +kubebuilder:validation:XValidation:rule="!has(self.appliedTo.namespaceSelector)",fieldPath=".appliedTo.namespaceSelector",message="an EgressPolicy covers only its own namespace: remove namespaceSelector, or use an EgressClusterPolicy"
	// +kubebuilder:validation:XValidation:rule="!has(self.egressIP) || !has(self.egressIP.allocatorPolicy) || self.egressIP.allocatorPolicy != 'perNamespace'",fieldPath=".egressIP.allocatorPolicy",message="perNamespace is for an EgressClusterPolicy: use rr to give this policy an address of its own"
	// +kubebuilder:validation:XValidation:rule="!has(self.priority) || self.priority > 0",fieldPath=".priority",message="priority 0 is for an EgressClusterPolicy: use 1 to 65536, or leave it out for 1000"
	Spec PolicySpec `json:"spec"`
	// Status says what the policy was given and whether it works.
	//
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// EgressClusterPolicy sends the outbound traffic of pods in any namespace through a gateway.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=egcp,categories=outflow
// +kubebuilder:printcolumn:name="Gateway",type=string,JSONPath=`.status.gateway`
// +kubebuilder:printcolumn:name="IPv4",type=string,JSONPath=`.status.eip.ipv4`
// +kubebuilder:printcolumn:name="IPv6",type=string,JSONPath=`.status.eip.ipv6`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.node`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Failure",type=string,JSONPath=`.spec.failurePolicy`,priority=1
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces.selected`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressClusterPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which connections leave with which address.
	Spec PolicySpec `json:"spec"`
	// Status says what the policy was given and whether it works.
	//
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// PolicySpec says which connections leave with which address.
//
// +kubebuilder:validation:XValidation:rule="(has(self.egressGatewayName) ? self.egressGatewayName : \"\") == (has(oldSelf.egressGatewayName) ? oldSelf.egressGatewayName : \"\")",fieldPath=".egressGatewayName",message="egressGatewayName is immutable: delete the policy and create it again"
// +kubebuilder:validation:XValidation:rule="(has(self.egressIP) && has(self.egressIP.ipv4) ? self.egressIP.ipv4 : \"\") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.ipv4) ? oldSelf.egressIP.ipv4 : \"\")",fieldPath=".egressIP.ipv4",message="egressIP.ipv4 is immutable: delete the policy and create it again"
// +kubebuilder:validation:XValidation:rule="(has(self.egressIP) && has(self.egressIP.ipv6) ? self.egressIP.ipv6 : \"\") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.ipv6) ? oldSelf.egressIP.ipv6 : \"\")",fieldPath=".egressIP.ipv6",message="egressIP.ipv6 is immutable: delete the policy and create it again"
// +kubebuilder:validation:XValidation:rule="(has(self.egressIP) && has(self.egressIP.useNodeIP) ? self.egressIP.useNodeIP : false) == (has(oldSelf.egressIP) && has(oldSelf.egressIP.useNodeIP) ? oldSelf.egressIP.useNodeIP : false)",fieldPath=".egressIP.useNodeIP",message="egressIP.useNodeIP is immutable: delete the policy and create it again"
// +kubebuilder:validation:XValidation:rule="(has(self.egressIP) && has(self.egressIP.allocatorPolicy) ? self.egressIP.allocatorPolicy : \"\") == (has(oldSelf.egressIP) && has(oldSelf.egressIP.allocatorPolicy) ? oldSelf.egressIP.allocatorPolicy : \"\")",fieldPath=".egressIP.allocatorPolicy",message="egressIP.allocatorPolicy is immutable: delete the policy and create it again"
// +kubebuilder:validation:XValidation:rule="self.failurePolicy == oldSelf.failurePolicy",fieldPath=".failurePolicy",message="failurePolicy is immutable: delete the policy and create it again"
type PolicySpec struct {
	// EgressGatewayName is the gateway to leave by. With no name, the namespace's label
	// spidernet.io/egressgateway-default decides, then the gateway with clusterDefault; that
	// choice does not follow later changes. Immutable.
	//
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$`
	// +optional
	EgressGatewayName string `json:"egressGatewayName,omitempty"`
	// EgressIP says which address to leave with. With nothing set, the policy gets the gateway's
	// default address if the gateway names one, else an address of its own. Immutable.
	//
	// +optional
	EgressIP EgressIP `json:"egressIP,omitzero"`
	// AppliedTo selects the pods. Host-network and finished pods are never covered.
	AppliedTo AppliedTo `json:"appliedTo"`
	// DestSubnet lists the destinations, as CIDRs or addresses. None means everything outside the
	// cluster. Pods, Services, nodes, link-local and multicast addresses are never covered.
	//
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self.trim()) || isIP(self.trim())",message="write a CIDR or an address, such as 192.0.2.0/24, fd00::/64 or 192.0.2.1"
	DestSubnet []string `json:"destSubnet,omitempty"`
	// ExceptSubnet lists destinations that the policy does not cover, as CIDRs or addresses.
	//
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self.trim()) || isIP(self.trim())",message="write a CIDR or an address, such as 192.0.2.0/24, fd00::/64 or 192.0.2.1"
	ExceptSubnet []string `json:"exceptSubnet,omitempty"`
	// DestPorts narrows the policy to these ports. None means every port and protocol.
	//
	// +kubebuilder:validation:MaxItems=256
	DestPorts []PortRange `json:"destPorts,omitempty"`
	// Priority decides between policies that cover a connection: the lowest number wins, then a
	// cluster policy, then the older, then the first by name. The default is 1000 for an
	// EgressPolicy and 32768 for an EgressClusterPolicy. Only a cluster policy may take 0.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65536
	Priority *int32 `json:"priority,omitempty"`
	// FailurePolicy says what happens to a connection that has no live gateway. Drop drops it.
	// NodeSNAT sends it from the pod's own node, with that node's address. Immutable.
	//
	// +kubebuilder:default=Drop
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`
	// Bandwidth limits the policy's outbound traffic.
	Bandwidth *Bandwidth `json:"bandwidth,omitempty"`
}

// EgressIP says which address a policy asks for.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.useNodeIP) && self.useNodeIP) || !((has(self.ipv4) && self.ipv4 != \"\") || (has(self.ipv6) && self.ipv6 != \"\"))",message="useNodeIP cannot go with ipv4 or ipv6: remove one of them"
// +kubebuilder:validation:XValidation:rule="!has(self.allocatorPolicy) || self.allocatorPolicy in [\"\", 'default'] || !((has(self.useNodeIP) && self.useNodeIP) || (has(self.ipv4) && self.ipv4 != \"\") || (has(self.ipv6) && self.ipv6 != \"\"))",message="allocatorPolicy rr and perNamespace choose the address: remove allocatorPolicy, or remove ipv4, ipv6 and useNodeIP"
type EgressIP struct {
	// IPv4 names the address. It must be in a pool of the gateway, or on an interface of one of
	// the gateway's nodes.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == '' || (isIP(self.trim()) && ip(self.trim()).family() == 4)",message="write one IPv4 address with no prefix length, such as 192.0.2.130"
	IPv4 string `json:"ipv4,omitempty"`
	// IPv6 names the address, as ipv4 does. With one family named, the other is allocated where
	// the gateway has a pool for it.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == '' || (isIP(self.trim()) && ip(self.trim()).family() == 6)",message="write one IPv6 address with no prefix length, such as 2001:db8::1:1"
	IPv6 string `json:"ipv6,omitempty"`
	// UseNodeIP leaves with the gateway node's own address, which changes on failover.
	UseNodeIP bool `json:"useNodeIP,omitempty"`
	// AllocatorPolicy chooses an address when none is named. With default, the policy shares the
	// gateway's default address. With rr, it gets one of its own. With perNamespace, a cluster
	// policy gets one for each namespace that it selects.
	AllocatorPolicy AllocatorPolicy `json:"allocatorPolicy,omitempty"`
}

// AllocatorPolicy says how an address is chosen for a policy that names none.
//
// +kubebuilder:validation:Enum="";default;rr;perNamespace
// +kubebuilder:validation:MaxLength=16
type AllocatorPolicy string

// The ways to choose an address.
const (
	AllocateDefault      AllocatorPolicy = "default"
	AllocateOwn          AllocatorPolicy = "rr"
	AllocatePerNamespace AllocatorPolicy = "perNamespace"
)

// AppliedTo selects a policy's pods.
//
// +kubebuilder:validation:XValidation:rule="has(self.podSelector) || has(self.namespaceSelector) || (has(self.podSubnet) && size(self.podSubnet) > 0)",message="appliedTo selects nothing: set podSelector ({} selects every pod), podSubnet or, in a cluster policy, namespaceSelector"
// +kubebuilder:validation:XValidation:rule="!(has(self.podSubnet) && size(self.podSubnet) > 0) || !(has(self.podSelector) || has(self.namespaceSelector))",message="podSubnet cannot go with podSelector or namespaceSelector: remove one of them"
type AppliedTo struct {
	// PodSelector selects pods by label. An empty selector selects every pod.
	PodSelector *metav1.LabelSelector `json:"podSelector,omitempty"`
	// PodSubnet selects pods by address, as CIDRs or addresses. An EgressPolicy still covers only
	// the pods of its own namespace.
	//
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self.trim()) || isIP(self.trim())",message="write a CIDR or an address, such as 192.0.2.0/24, fd00::/64 or 192.0.2.1"
	PodSubnet []string `json:"podSubnet,omitempty"`
	// NamespaceSelector selects namespaces by label, in an EgressClusterPolicy. Alone, it selects
	// every pod of those namespaces.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// PortRange is a destination port, a range of them, or a whole protocol.
//
// +kubebuilder:validation:XValidation:rule="!has(self.endPort) || self.endPort == 0 || (has(self.port) && self.port > 0 && self.port <= self.endPort)",message="endPort ends a range that starts at port: set port, from 1 to endPort"
type PortRange struct {
	// Protocol is TCP, UDP or SCTP.
	//
	// +kubebuilder:default=TCP
	// +kubebuilder:validation:Enum=TCP;UDP;SCTP
	Protocol corev1.Protocol `json:"protocol,omitempty"`
	// Port is the port, or the first of the range. None, or 0, means every port.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// EndPort is the last port of the range. None, or 0, means port alone.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	EndPort int32 `json:"endPort,omitempty"`
}

// FailurePolicy says what happens to a connection that has no live gateway.
//
// +kubebuilder:validation:Enum=Drop;NodeSNAT
// +kubebuilder:validation:MaxLength=16
type FailurePolicy string

// The failure policies.
const (
	Drop     FailurePolicy = "Drop"
	NodeSNAT FailurePolicy = "NodeSNAT"
)

// Bandwidth limits a policy's outbound traffic.
type Bandwidth struct {
	// Rate is in bits per second, such as 100M.
	//
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^[0-9]+([.][0-9]+)?([kMGT]|[KMGT]i|e[0-9])?$') && !quantity(self).isLessThan(quantity('1k')) && !quantity(self).isGreaterThan(quantity('1T')) : self >= 1000 && self <= 1000000000000",message="write a number from 1k to 1T, plain or with the suffix k, M, G or T and no unit, such as 100M"
	Rate resource.Quantity `json:"rate"`
	// Burst is how many bits may pass at once above the rate, such as 10M.
	//
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('^[0-9]+([.][0-9]+)?([kMGT]|[KMGT]i|e[0-9])?$') && !quantity(self).isLessThan(quantity('1k')) && !quantity(self).isGreaterThan(quantity('1T')) : self >= 1000 && self <= 1000000000000",message="write a number from 1k to 1T, plain or with the suffix k, M, G or T and no unit, such as 100M"
	Burst *resource.Quantity `json:"burst,omitempty"`
}

// PolicyStatus says what a policy was given and whether it works.
type PolicyStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// AppliedGeneration is the newest generation that was Ready.
	AppliedGeneration int64 `json:"appliedGeneration,omitempty"`
	// Gateway is the gateway that the policy names or was given.
	//
	// +kubebuilder:validation:MaxLength=253
	Gateway string `json:"gateway,omitempty"`
	// EIP is the address that the policy's traffic leaves with.
	//
	// +optional
	EIP AddressPair `json:"eip,omitzero"`
	// Node holds the address.
	//
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node,omitempty"`
	// Namespaces counts the namespaces of a perNamespace policy. Their addresses are in
	// EgressAddress objects.
	Namespaces *NamespaceCounts `json:"namespaces,omitempty"`
	// Conditions has Ready, which is true when packets flow, and warnings while they apply.
	//
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NamespaceCounts counts the namespaces of a perNamespace policy.
type NamespaceCounts struct {
	// Selected is how many namespaces the policy selects.
	Selected int32 `json:"selected"`
	// WithoutAddress is how many of them have no address.
	WithoutAddress int32 `json:"withoutAddress"`
}

// AddressPair is an address in either family or in both.
type AddressPair struct {
	// IPv4 is the IPv4 address.
	//
	// +kubebuilder:validation:MaxLength=64
	IPv4 string `json:"ipv4,omitempty"`
	// IPv6 is the IPv6 address.
	//
	// +kubebuilder:validation:MaxLength=64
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
