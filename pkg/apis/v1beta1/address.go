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
// +kubebuilder:resource:scope=Cluster,shortName=ega
type EgressAddress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the allocation.
	Spec AddressSpec `json:"spec"`
}

// AddressType says who owns an address, and so how traffic comes to bear it.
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

// AddressSpec is an allocation: the address, who uses it, and which nodes serve it.
type AddressSpec struct {
	// Gateway is the EgressGateway that the address belongs to.
	Gateway string `json:"gateway"`
	// Type says who owns the address: Pool, Static, NodeIP or NextHops.
	Type AddressType `json:"type"`

	AddressPair `json:",inline"`

	// TunnelID is the Geneve key of this address's traffic.
	TunnelID uint32 `json:"tunnelID"`
	// AllocatedAt is when the address was given out. Of two records that claim one address, one
	// tunnel id or one owner, the earlier counts.
	AllocatedAt metav1.MicroTime `json:"allocatedAt"`
	// Owners are the policies whose traffic leaves with this address.
	Owners []Owner `json:"owners,omitempty"`
	// Nodes serve the address: the first holds it and the others stand by, in order.
	Nodes []string `json:"nodes,omitempty"`
	// Route is how traffic leaves the holder, if not by the host's routing.
	Route *Route `json:"route,omitempty"`
	// Hops are where a NextHops address sends traffic.
	Hops []Hop `json:"hops,omitempty"`
}

// Owner names a policy that uses an address.
type Owner struct {
	// Namespace is the policy's namespace. It is empty for an EgressClusterPolicy.
	Namespace string `json:"namespace,omitempty"`
	// Name is the policy's name.
	Name string `json:"name"`
	// ForNamespace is the namespace that a perNamespace policy has this address for.
	ForNamespace string `json:"forNamespace,omitempty"`
}

// Hop is a gateway pod or an external next hop.
type Hop struct {
	// TunnelID tells this hop from all others. A pod has the same one in every gateway.
	TunnelID uint32 `json:"tunnelID"`
	// IP is the address of an external next hop.
	IP string `json:"ip,omitempty"`
	// Pod is a gateway pod.
	Pod *HopPod `json:"pod,omitempty"`
}

// HopPod is a gateway pod. It is listed from the moment it has a node.
type HopPod struct {
	// Namespace is the pod's namespace.
	Namespace string `json:"namespace"`
	// Name is the pod's name.
	Name string `json:"name"`
	// UID tells the pod from an earlier one of the same name.
	UID types.UID `json:"uid"`
	// Node is where the pod runs.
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
