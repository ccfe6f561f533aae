package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EgressGateway is a way out of the cluster: nodes with pools of addresses, or next hops that do
// their own NAT.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=egw,categories=outflow
// +kubebuilder:printcolumn:name="Default",type=boolean,JSONPath=`.spec.clusterDefault`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.readyNodes`
// +kubebuilder:printcolumn:name="Addresses",type=integer,JSONPath=`.status.addresses`
// +kubebuilder:printcolumn:name="IPv4 Free",type=integer,JSONPath=`.status.ipUsage.ipv4Free`
// +kubebuilder:printcolumn:name="IPv6 Free",type=integer,JSONPath=`.status.ipUsage.ipv6Free`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressGateway struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where traffic leaves, and who may use the gateway.
	Spec GatewaySpec `json:"spec"`
	// Status says how the pools and nodes are used.
	//
	// +optional
	Status GatewayStatus `json:"status,omitzero"`
}

// GatewaySpec says where traffic leaves, and who may use the gateway.
//
// +kubebuilder:validation:XValidation:rule="has(self.nextHops) || has(self.nodeSelector)",message="set nodeSelector.selector to choose the gateway's nodes, or set nextHops"
// +kubebuilder:validation:XValidation:rule="!has(self.nextHops) || !(has(self.nodeSelector) || has(self.ippools) || has(self.additionalPools))",message="nextHops cannot go with nodeSelector, ippools or additionalPools: remove one side, or use two gateways"
type GatewaySpec struct {
	// ClusterDefault makes this the gateway of policies that name none and whose namespace names
	// none. Of several such gateways, the oldest counts.
	ClusterDefault bool `json:"clusterDefault,omitempty"`
	// NodeSelector chooses the nodes that hold the gateway's addresses.
	//
	// +optional
	NodeSelector NodeSelector `json:"nodeSelector,omitzero"`
	// IPPools has the addresses that are handed out first.
	//
	// +optional
	IPPools IPPools `json:"ippools,omitzero"`
	// AdditionalPools are used in order, once ippools has no address or no node with room.
	//
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	AdditionalPools []AdditionalPool `json:"additionalPools,omitempty"`
	// NextHops hands traffic, with the pod's own source, to something that does its own NAT. It
	// takes the place of nodes and pools.
	NextHops *NextHops `json:"nextHops,omitempty"`
	// AllowedNamespaces selects the namespaces whose own policies may use the gateway. The
	// default is all. Cluster policies may always use it.
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`
	// AddressSharing says who may name an address that another policy named first: policies of
	// the same Namespace, or of the whole Cluster.
	//
	// +kubebuilder:default=Namespace
	AddressSharing AddressSharing `json:"addressSharing,omitempty"`
}

// AddressSharing says who may name an address that another policy named first.
//
// +kubebuilder:validation:Enum=Namespace;Cluster
type AddressSharing string

// The scopes of sharing.
const (
	ShareInNamespace AddressSharing = "Namespace"
	ShareInCluster   AddressSharing = "Cluster"
)

// NodeSelector chooses a gateway's nodes.
type NodeSelector struct {
	// Selector selects nodes by label. An empty selector selects every node.
	//
	// +required
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Policy has no effect. It is accepted so that manifests for Spidernet's EgressGateway apply.
	//
	// +kubebuilder:validation:MaxLength=64
	Policy string `json:"policy,omitempty"`
}

// PoolRanges has the addresses of a pool.
type PoolRanges struct {
	// IPv4 lists addresses, ranges (first-last) and CIDRs. A CIDR wider than /31 loses its first
	// and last address.
	//
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=100
	// +kubebuilder:validation:items:XValidation:rule="self == '' || (!self.contains(':') && (self.contains('-') ? isIP(self.substring(0, self.indexOf('-')).trim()) && isIP(self.substring(self.indexOf('-') + 1).trim()) : isIP(self.trim()) || isCIDR(self.trim())))",message="write an IPv4 address, range or CIDR, such as 192.0.2.170, 192.0.2.150-192.0.2.159 or 192.0.2.128/28"
	IPv4 []string `json:"ipv4,omitempty"`
	// IPv6 lists addresses, ranges (first-last) and CIDRs. A /64 is fine.
	//
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=100
	// +kubebuilder:validation:items:XValidation:rule="self == '' || (self.matches('^[^-]*:[^-]*(-.*:.*)?$') && (self.contains('-') ? isIP(self.substring(0, self.indexOf('-')).trim()) && isIP(self.substring(self.indexOf('-') + 1).trim()) : isIP(self.trim()) || isCIDR(self.trim())))",message="write an IPv6 address, range or CIDR, such as 2001:db8::1, 2001:db8::1-2001:db8::9 or 2001:db8::/112"
	IPv6 []string `json:"ipv6,omitempty"`
}

// IPPools is a gateway's first pool.
type IPPools struct {
	PoolRanges `json:",inline"`

	// IPv4DefaultEIP is the address that policies share when they ask for nothing, or for the
	// default. It must be in a pool.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == '' || (isIP(self.trim()) && ip(self.trim()).family() == 4)",message="write one IPv4 address with no prefix length, such as 192.0.2.130"
	IPv4DefaultEIP string `json:"ipv4DefaultEIP,omitempty"`
	// IPv6DefaultEIP is the IPv6 partner of ipv4DefaultEIP. It must be in a pool.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == '' || (isIP(self.trim()) && ip(self.trim()).family() == 6)",message="write one IPv6 address with no prefix length, such as 2001:db8::1:1"
	IPv6DefaultEIP string `json:"ipv6DefaultEIP,omitempty"`
}

// AdditionalPool is a further pool, which may lie on another network.
//
// +kubebuilder:validation:XValidation:rule="(has(self.ipv4) && size(self.ipv4) > 0) || (has(self.ipv6) && size(self.ipv6) > 0)",message="the pool has no addresses: set ipv4 or ipv6"
type AdditionalPool struct {
	// Name tells the pool from the gateway's others.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	PoolRanges `json:",inline"`

	// NodeSelector narrows the gateway's nodes to those that reach this pool's network.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Route says how the pool's traffic leaves a node. The default is the host's routing.
	Route *Route `json:"route,omitempty"`
}

// NextHops are gateway pods or external routers.
//
// +kubebuilder:validation:XValidation:rule="has(self.pods) != (has(self.static) && size(self.static) > 0)",message="set exactly one of pods and static"
type NextHops struct {
	// Pods selects gateway pods. Those that are Ready share the load by connection.
	Pods *PodHops `json:"pods,omitempty"`
	// Static lists routers or VMs on the nodes' network. They share the load by connection.
	//
	// +kubebuilder:validation:MaxItems=64
	Static []StaticHop `json:"static,omitempty"`
}

// PodHops selects gateway pods.
type PodHops struct {
	// Namespace is where the gateway pods run.
	//
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// Selector selects the gateway pods by label.
	Selector metav1.LabelSelector `json:"selector"`
}

// StaticHop is an external next hop.
type StaticHop struct {
	// IP is the hop's address. It carries the connections of that address family.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="isIP(self.trim()) && ip(self.trim()).isGlobalUnicast()",message="write one unicast address on the nodes' network, with no prefix length, such as 192.0.2.80"
	IP string `json:"ip"`
}

// GatewayStatus says how a gateway's pools and nodes are used.
type GatewayStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// IPUsage counts the addresses of all pools.
	//
	// +optional
	IPUsage IPUsage `json:"ipUsage"`
	// Addresses is how many address pairs are in use.
	//
	// +optional
	Addresses int32 `json:"addresses"`
	// ReadyNodes is how many of the gateway's nodes are Ready.
	//
	// +optional
	ReadyNodes int32 `json:"readyNodes"`
	// NodeList has the gateway's nodes and what they hold.
	//
	// +kubebuilder:validation:MaxItems=5000
	NodeList []GatewayNode `json:"nodeList,omitempty"`
	// Released lists the addresses that were freed last, oldest first. They are reused in this
	// order, once the pool has no others.
	//
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=128
	Released []string `json:"released,omitempty"`
	// Conditions has Ready, which is true when the gateway can carry traffic, and warnings while
	// they apply.
	//
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// IPUsage counts the addresses of a gateway's pools. Counts stop at 2147483647.
type IPUsage struct {
	// IPv4Total is how many IPv4 addresses can be handed out.
	IPv4Total int32 `json:"ipv4Total"`
	// IPv4Free is how many of them are not in use.
	IPv4Free int32 `json:"ipv4Free"`
	// IPv6Total is how many IPv6 addresses can be handed out.
	IPv6Total int32 `json:"ipv6Total"`
	// IPv6Free is how many of them are not in use.
	IPv6Free int32 `json:"ipv6Free"`
}

// MaxListedPolicies is how many policies a gateway's status names. EgressAddress has them all.
const MaxListedPolicies = 1024

// GatewayNode is one of a gateway's nodes.
type GatewayNode struct {
	// Name is the node's name.
	//
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Status is Ready, Pending, Withdrawn, Failed, Draining or Unreachable.
	//
	// +kubebuilder:validation:MaxLength=32
	Status string `json:"status"`
	// Addresses is how many of the gateway's address pairs the node holds.
	Addresses int32 `json:"addresses,omitempty"`
	// EIPs lists them, until the status has named 1,024 policies. EgressAddress has them all.
	//
	// +kubebuilder:validation:MaxItems=1024
	EIPs []HeldAddress `json:"eips,omitempty"`
}

// HeldAddress is an address pair and the policies that use it.
type HeldAddress struct {
	AddressPair `json:",inline"`

	// Policies use the address.
	//
	// +kubebuilder:validation:MaxItems=1024
	Policies []Owner `json:"policies,omitempty"`
}

// EgressGatewayList is a list of EgressGateway objects.
//
// +kubebuilder:object:root=true
type EgressGatewayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressGateway `json:"items"`
}
