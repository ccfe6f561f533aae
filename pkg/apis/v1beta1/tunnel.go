package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// GatewayLabel is "true" on the EgressTunnel of a node that serves, or may serve, an address
	// or a gateway pod. Other nodes watch only those.
	GatewayLabel = "egressgateway.spidernet.io/gateway"
	// AgentLeasePrefix and a node's name make the name of its agent's Lease.
	AgentLeasePrefix = "outflow-agent-"
	// MaxNodeID is the largest id that a node can have.
	MaxNodeID = 30000
)

// EgressTunnel is one node's end of the tunnels, and is named after the node. The controller
// writes the spec and the node's agent writes the status.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=egt,categories=outflow
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.endpoint`
// +kubebuilder:printcolumn:name="Gateway",type=string,JSONPath=`.metadata.labels.egressgateway\.spidernet\.io/gateway`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Down",type=string,JSONPath=`.status.down`
// +kubebuilder:printcolumn:name="Away",type=date,JSONPath=`.spec.awaySince`
// +kubebuilder:printcolumn:name="ID",type=integer,JSONPath=`.spec.id`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressTunnel struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the controller knows of the node.
	Spec TunnelSpec `json:"spec"`
	// Status is what the agent has applied, and what it sees.
	//
	// +optional
	// +kubebuilder:default={phase: Pending}
	Status TunnelStatus `json:"status,omitzero"`
}

// TunnelSpec is what the controller knows of a node.
type TunnelSpec struct {
	// ID numbers the node in OpenFlow. It is unique and lasts as long as the node.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=30000
	ID uint16 `json:"id"`
	// Endpoint is the address that the node's tunnels use: its first internal address.
	//
	// +kubebuilder:validation:MaxLength=64
	Endpoint string `json:"endpoint,omitempty"`
	// NodeIP is what useNodeIP traffic leaves this node with.
	//
	// +optional
	NodeIP AddressPair `json:"nodeIP,omitzero"`
	// Routes are those of the pools that this node may serve. The agent keeps testing them.
	//
	// +kubebuilder:validation:MaxItems=1024
	Routes []Route `json:"routes,omitempty"`
	// AwaySince is the last renewal of the agent's Lease, set while that Lease has lapsed. The
	// status is then out of date.
	AwaySince *metav1.MicroTime `json:"awaySince,omitempty"`
}

// TunnelPhase says whether a node can carry traffic.
type TunnelPhase string

// The phases of a node.
const (
	// TunnelPending is the phase until an agent has reported.
	TunnelPending TunnelPhase = "Pending"
	// TunnelReady nodes send traffic to gateways, and serve the addresses that list them.
	TunnelReady TunnelPhase = "Ready"
	// TunnelWithdrawn nodes work but serve no address. They have started or been cut off, and
	// wait until no list has them ahead of its holder.
	TunnelWithdrawn TunnelPhase = "Withdrawn"
	// TunnelFailed nodes have lost Open vSwitch or their uplink, or could not apply their rules.
	TunnelFailed TunnelPhase = "Failed"
)

// TunnelStatus is an agent's report.
type TunnelStatus struct {
	// Phase is Pending, Ready, Withdrawn or Failed.
	//
	// +kubebuilder:validation:Enum=Pending;Ready;Withdrawn;Failed
	Phase TunnelPhase `json:"phase,omitempty"`
	// Message says why the phase is not Ready.
	//
	// +kubebuilder:validation:MaxLength=1000
	Message string `json:"message,omitempty"`
	// Applied says how far the node's rules have followed the API.
	//
	// +optional
	Applied Applied `json:"applied,omitzero"`
	// Up lists the other gateway nodes whose BFD sessions forward.
	//
	// +kubebuilder:validation:MaxItems=30000
	// +kubebuilder:validation:items:MaxLength=253
	Up []string `json:"up,omitempty"`
	// Down lists the other gateway nodes that are dead, cut off from this node, or withdrawn.
	// A gateway in neither list has a session that is still starting.
	//
	// +kubebuilder:validation:MaxItems=30000
	// +kubebuilder:validation:items:MaxLength=253
	Down []string `json:"down,omitempty"`
	// Addresses are on the node's interfaces, and so can be static addresses.
	//
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=64
	Addresses []string `json:"addresses,omitempty"`
	// Routes has the state of each route of the spec.
	//
	// +kubebuilder:validation:MaxItems=200
	Routes []RouteState `json:"routes,omitempty"`
	// Linked has the tunnel ids of the gateway pods that have their link to the bridge.
	//
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=8388607
	// +kubebuilder:validation:MaxItems=1000
	Linked []uint32 `json:"linked,omitempty"`
	// Problems are what the agent cannot do.
	//
	// +kubebuilder:validation:MaxItems=64
	Problems []Problem `json:"problems,omitempty"`
}

// Applied holds, for each kind, the newest resource version whose effects are in the datapath.
type Applied struct {
	// Policies is the version for EgressPolicy objects.
	//
	// +kubebuilder:validation:Minimum=0
	Policies uint64 `json:"policies,omitempty"`
	// ClusterPolicies is the version for EgressClusterPolicy objects.
	//
	// +kubebuilder:validation:Minimum=0
	ClusterPolicies uint64 `json:"clusterPolicies,omitempty"`
	// Addresses is the version for EgressAddress objects.
	//
	// +kubebuilder:validation:Minimum=0
	Addresses uint64 `json:"addresses,omitempty"`
	// ClusterInfo is the version of the EgressClusterInfo.
	//
	// +kubebuilder:validation:Minimum=0
	ClusterInfo uint64 `json:"clusterInfo,omitempty"`
}

// RouteState says whether a node can use a route.
type RouteState struct {
	// Route is the route, as text.
	//
	// +kubebuilder:validation:MaxLength=1000
	Route string `json:"route"`
	// Fault says why the node cannot use the route. It is empty if the node can.
	//
	// +kubebuilder:validation:MaxLength=1000
	Fault string `json:"fault,omitempty"`
}

// Problem is something that an agent cannot do. It concerns one policy or one hop, or, naming
// neither, every policy.
type Problem struct {
	// Policy is the policy that does not work on this node.
	Policy *Owner `json:"policy,omitempty"`
	// Hop is the tunnel id of the next hop that this node cannot reach or link.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=8388607
	Hop uint32 `json:"hop,omitempty"`
	// Reason is the cause in one word, for a condition.
	//
	// +kubebuilder:validation:MaxLength=128
	Reason string `json:"reason"`
	// Message gives the cause and the cure.
	//
	// +kubebuilder:validation:MaxLength=1000
	Message string `json:"message"`
}

// EgressTunnelList is a list of EgressTunnel objects.
//
// +kubebuilder:object:root=true
type EgressTunnelList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressTunnel `json:"items"`
}
