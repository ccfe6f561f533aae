package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EgressQuery is a question from an operator's command to one node's agent. The command creates
// it, watches the answer pass through its status, and deletes it. Whoever may create these can see
// the flows and connections of every namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,path=egressqueries
// +kubebuilder:selectablefield:JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name="Done",type=boolean,JSONPath=`.status.done`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EgressQuery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the question.
	//
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a query cannot be changed: create another"
	Spec QuerySpec `json:"spec"`
	// Status is the latest page of the answer.
	//
	// +optional
	Status QueryStatus `json:"status,omitzero"`
}

// QuerySpec is one question to one node.
//
// +kubebuilder:validation:XValidation:rule="[has(self.trace), has(self.arrival), has(self.flows), has(self.connections), has(self.senders), has(self.checks)].exists_one(set, set)",message="set exactly one of trace, arrival, flows, connections, senders and checks"
type QuerySpec struct {
	// Node is the node whose agent is asked.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// Trace asks what becomes of a packet from a pod of the node.
	Trace *TraceQuery `json:"trace,omitempty"`
	// Arrival asks what becomes of a packet that another node sends through the tunnel.
	Arrival *ArrivalQuery `json:"arrival,omitempty"`
	// Flows asks for the bridge's flows, groups and meters.
	Flows *FlowsQuery `json:"flows,omitempty"`
	// Connections asks for the connections that the node translates.
	Connections *ConnectionsQuery `json:"connections,omitempty"`
	// Senders asks which pod of the node, under which policy, sends each of these packets.
	//
	// +kubebuilder:validation:MaxItems=4096
	Senders []Packet `json:"senders,omitempty"`
	// Checks asks what is wrong with the node.
	Checks *ChecksQuery `json:"checks,omitempty"`
}

// MaxSenders is how many packets one query can ask about.
const MaxSenders = 4096

// Packet is the first packet of a connection.
type Packet struct {
	// Source is the pod's address. A trace finds it from the pod.
	//
	// +kubebuilder:validation:MaxLength=64
	Source string `json:"source,omitempty"`
	// Destination is the far end's address.
	//
	// +kubebuilder:validation:MaxLength=64
	Destination string `json:"destination"`
	// Protocol is the IP protocol's number.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	Protocol uint8 `json:"protocol"`
	// SourcePort is the pod's port.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	SourcePort uint16 `json:"sourcePort,omitempty"`
	// Port is the far end's port.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port uint16 `json:"port,omitempty"`
}

// ObjectName names a pod or a policy.
type ObjectName struct {
	// Namespace is empty for an EgressClusterPolicy.
	//
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	//
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// TraceQuery is a packet from a pod.
type TraceQuery struct {
	// Pod sends the packet.
	Pod ObjectName `json:"pod"`
	// Packet is what it sends.
	Packet Packet `json:"packet"`
}

// ArrivalQuery is a packet from the tunnel.
type ArrivalQuery struct {
	// From is the node that sends it.
	//
	// +kubebuilder:validation:MaxLength=253
	From string `json:"from"`
	// TunnelID is the Geneve key: the id of an address or a gateway pod.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8388607
	TunnelID uint32 `json:"tunnelID"`
	// Packet is what the tunnel carries.
	Packet Packet `json:"packet"`
}

// FlowsQuery selects entries of the bridge. Each field that is set narrows the selection.
type FlowsQuery struct {
	// Tables selects the flows of these tables, by number.
	//
	// +kubebuilder:validation:MaxItems=254
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=253
	Tables []int32 `json:"tables,omitempty"`
	// Pod selects the entries that a pod's packets can meet.
	Pod *ObjectName `json:"pod,omitempty"`
	// Policy selects the entries of a policy, its pods and its addresses.
	Policy *ObjectName `json:"policy,omitempty"`
	// Address selects the entries of an egress address.
	//
	// +kubebuilder:validation:MaxLength=64
	Address string `json:"address,omitempty"`
	// Active selects the entries that have counted a packet.
	Active bool `json:"active,omitempty"`
}

// ConnectionsQuery selects translated connections. Each field that is set narrows the selection.
type ConnectionsQuery struct {
	// Sources are pods' addresses.
	//
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=64
	Sources []string `json:"sources,omitempty"`
	// TunnelIDs are those of egress addresses. Zero stands for NodeSNAT.
	//
	// +kubebuilder:validation:MaxItems=20000
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=8388607
	TunnelIDs []uint32 `json:"tunnelIDs,omitempty"`
	// SeenAs is the source that the far end sees.
	//
	// +optional
	SeenAs Endpoint `json:"seenAs,omitzero"`
	// Destination is the far end.
	//
	// +optional
	Destination Endpoint `json:"destination,omitzero"`
	// Limit is the most connections to report. Zero means all.
	//
	// +kubebuilder:validation:Minimum=0
	Limit int32 `json:"limit,omitempty"`
}

// Endpoint selects one end of a connection.
type Endpoint struct {
	// Address is its address. Empty means any.
	//
	// +kubebuilder:validation:MaxLength=64
	Address string `json:"address,omitempty"`
	// Port is its port. Zero means any.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port uint16 `json:"port,omitempty"`
}

// ChecksQuery has no parameters.
type ChecksQuery struct{}

// QueryStatus is one page of an answer. Each page replaces the last, so a reader has to watch.
// The pages' data, joined, is a gzip stream of JSON values.
type QueryStatus struct {
	// Page counts from 1. An agent that is still working writes a page every second.
	Page int32 `json:"page,omitempty"`
	// Data is this page's share of the answer.
	Data []byte `json:"data,omitempty"`
	// Done is true on the last page.
	Done bool `json:"done,omitempty"`
	// Error, on the last page, says why the answer is incomplete.
	//
	// +kubebuilder:validation:MaxLength=32768
	Error string `json:"error,omitempty"`
}

// EgressQueryList is a list of EgressQuery objects.
//
// +kubebuilder:object:root=true
type EgressQueryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EgressQuery `json:"items"`
}
