// Package decide is the controller's judgement: from a plain description of the cluster it works
// out the allocations, their nodes, the tunnels, the cluster's ranges and every status. It has no
// client and no clock.
//
// Decide takes a Cluster, which the controller keeps up to date from its watches. Offline takes
// API objects, such as those read from files.
package decide

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// Settings are the controller's own configuration.
type Settings struct {
	// MaxAddresses is the cap of a node with no annotation. Zero means no cap.
	MaxAddresses int
	// PodCIDRs and ServiceCIDRs add to the ranges that are found in the cluster.
	PodCIDRs, ServiceCIDRs []netip.Prefix
}

// Cluster is everything that a decision depends on. Decide changes none of it.
type Cluster struct {
	Settings
	// Now stamps new allocations and conditions.
	Now time.Time
	// Seed makes the random tunnel ids.
	Seed uint64

	Gateways   []*Gateway
	Policies   map[v1beta1.Owner]*Policy
	Namespaces map[string]labels.Set
	Nodes      []*Node
	// Tunnels and Agents are by node name.
	Tunnels map[string]Tunnel
	Agents  map[string]Agent
	// HopPods has the pods that each gateway selects. A gateway whose pods are not known yet has
	// no entry.
	HopPods map[string][]*Pod

	// Records are the allocations, as last decided or, failing that, as found.
	Records []*Record
	// Leaving are the records that were given up and are not yet deleted. Their addresses and
	// tunnel ids cannot be used.
	Leaving []*Record
	// Released lists the addresses that were freed, oldest first.
	Released []netip.Addr
	// Gone has the owners that were seen deleted or have outstayed the grace period. A deleted
	// namespace is an Owner with only ForNamespace set.
	Gone map[v1beta1.Owner]bool

	// Info is the EgressClusterInfo, if there is one, and InfoVersion its resource version.
	Info        *v1beta1.EgressClusterInfo
	InfoVersion uint64
	// Ranges are from ServiceCIDRs and the records of CNIs.
	Ranges []Range
}

// Record is an EgressAddress.
type Record struct {
	Name string
	Spec v1beta1.AddressSpec
	// Version is the resource version at which the API server had this spec, or 0 if it has not.
	Version uint64
}

// Tunnel is the controller's half of an EgressTunnel.
type Tunnel struct {
	Spec v1beta1.TunnelSpec
	// Gateway is true if the tunnel has the gateway label.
	Gateway bool
}

// Agent is what is known of a node's agent. The zero value is an agent that was never seen.
type Agent struct {
	// Live is true while the agent's lease is fresh.
	Live bool
	// Renewed is the time in the agent's lease, by the agent's clock.
	Renewed time.Time
	Report  v1beta1.TunnelStatus
	// Recovered lists the nodes that left Report.Down a moment ago.
	Recovered []string
}

// Pod is a gateway pod.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Node            string
	Ready           bool
	Finished        bool
	HostNetwork     bool
}

// Range is the prefixes that one foreign object contributes to the cluster's own.
type Range struct {
	// Pods names the CNI whose pods the prefixes are for. With DetectNone they are for Services.
	Pods     v1beta1.PodCIDRMode
	Prefixes []netip.Prefix
}
