package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Tunnel ids are random, from 1 to MaxTunnelID. No two in a cluster are equal modulo
// TunnelIDSlots, because that remainder picks the id's conntrack zone.
const (
	MaxTunnelID   = 1<<23 - 1
	TunnelIDSlots = 19999
)

// EgressAddress records one way out of the cluster: an address pair, or a gateway's next hops.
// The controller writes it, and the agents act on its spec.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ega,categories=outflow
// +kubebuilder:printcolumn:name="Gateway",type=string,JSONPath=`.spec.gateway`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="IPv4",type=string,JSONPath=`.spec.ipv4`
// +kubebuilder:printcolumn:name="IPv6",type=string,JSONPath=`.spec.ipv6`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodes[0]`
// +kubebuilder:printcolumn:name="Standby",type=string,JSONPath=`.spec.nodes[1]`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.owners[0].namespace`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.owners[0].name`
// +kubebuilder:printcolumn:name="For",type=string,JSONPath=`.spec.owners[0].forNamespace`
// +kubebuilder:printcolumn:name="Tunnel ID",type=integer,JSONPath=`.spec.tunnelID`,priority=1
// +kubebuilder:printcolumn:name="Owners",type=string,JSONPath=`.spec.owners`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressAddress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the allocation.
	Spec AddressSpec `json:"spec"`
}

// AddressType says who owns an address, and so how traffic comes to bear it.
//
// +kubebuilder:validation:Enum=Pool;Static;NodeIP;NextHops
type AddressType string

// The types of address.
const (
	// PoolAddress is from a gateway's pool. No host owns it; its holder answers for it.
	PoolAddress AddressType = "Pool"
	// StaticAddress is one that an admin put on an interface of a node.
	StaticAddress AddressType = "Static"
	// NodeAddress is the holder's own address, whichever node that is.
	NodeAddress AddressType = "NodeIP"
	// NextHopsAddress is no address: traffic keeps its source and goes to the next hops.
	NextHopsAddress AddressType = "NextHops"
)

// Claim says how an address was asked for, and so who else may use it.
//
// +kubebuilder:validation:Enum=Named;Default;Own
type Claim string

// The ways to claim an address.
const (
	// ClaimNamed addresses were named by a policy. Others may name them, within addressSharing.
	ClaimNamed Claim = "Named"
	// ClaimDefault addresses are a gateway's default, open to all who may use the gateway.
	ClaimDefault Claim = "Default"
	// ClaimOwn addresses have one owner, and nobody can name them.
	ClaimOwn Claim = "Own"
)

// AddressSpec is an allocation: the address, who uses it, and which nodes serve it.
type AddressSpec struct {
	// Gateway is the EgressGateway that the address belongs to.
	//
	// +kubebuilder:validation:MaxLength=253
	Gateway string `json:"gateway"`
	// Type says who owns the address: Pool, Static, NodeIP or NextHops.
	Type AddressType `json:"type"`
	// Claim says how a Pool or Static address was asked for: Named, Default or Own.
	Claim Claim `json:"claim,omitempty"`
	// Pool is the additional pool that the address is from. It is empty for ippools.
	//
	// +kubebuilder:validation:MaxLength=63
	Pool string `json:"pool,omitempty"`

	AddressPair `json:",inline"`

	// Partner is the one address of a Static pair that is from a pool, if either is.
	// +kubebuilder:validation:MaxLength=64
	Partner string `json:"partner,omitempty"`
	// TunnelID is the Geneve key of this address's traffic.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8388607
	TunnelID uint32 `json:"tunnelID"`
	// AllocatedAt is when the address was given out. Of two records that claim one address, one
	// tunnel id or one owner, the earlier counts.
	AllocatedAt metav1.MicroTime `json:"allocatedAt"`
	// Owners are the policies whose traffic leaves with this address.
	//
	// +kubebuilder:validation:MaxItems=20000
	Owners []Owner `json:"owners,omitempty"`
	// Nodes serve the address: the first holds it and the others stand by, in order.
	//
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=253
	Nodes []string `json:"nodes,omitempty"`
	// Route is how traffic leaves the holder, if not by the host's routing.
	Route *Route `json:"route,omitempty"`
	// Hops are where a NextHops address sends traffic.
	//
	// +kubebuilder:validation:MaxItems=1024
	Hops []Hop `json:"hops,omitempty"`
}

// Owner names a policy that uses an address.
type Owner struct {
	// Namespace is the policy's namespace. It is empty for an EgressClusterPolicy.
	//
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace,omitempty"`
	// Name is the policy's name.
	//
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// ForNamespace is the namespace that a perNamespace policy has this address for.
	//
	// +kubebuilder:validation:MaxLength=253
	ForNamespace string `json:"forNamespace,omitempty"`
}

// Hop is a gateway pod or an external next hop.
type Hop struct {
	// TunnelID tells this hop from all others. A pod has the same one in every gateway.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8388607
	TunnelID uint32 `json:"tunnelID"`
	// IP is the address of an external next hop.
	//
	// +kubebuilder:validation:MaxLength=64
	IP string `json:"ip,omitempty"`
	// Pod is a gateway pod.
	Pod *HopPod `json:"pod,omitempty"`
}

// HopPod is a gateway pod. It is listed from the moment it has a node.
type HopPod struct {
	// Namespace is the pod's namespace.
	//
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace"`
	// Name is the pod's name.
	//
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// UID tells the pod from an earlier one of the same name.
	//
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=253
	UID types.UID `json:"uid"`
	// Node is where the pod runs.
	//
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// Ready is true while the pod is Ready and its node's agent has linked it to the bridge.
	Ready bool `json:"ready,omitempty"`
}

// EgressAddressList is a list of EgressAddress objects.
//
// +kubebuilder:object:root=true
type EgressAddressList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressAddress `json:"items"`
}
