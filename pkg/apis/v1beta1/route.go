package v1beta1

import (
	"strconv"
	"strings"
)

// Route says how a pool's traffic leaves a gateway node.
type Route struct {
	// Interface is the node's interface to leave by. The default is the one that reaches the
	// first via address, else the one that has the node's own address.
	//
	// +kubebuilder:validation:MaxLength=15
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^/:[:space:][:cntrl:]]*$')",message="write an interface's name as ip link shows it, such as eth1"
	Interface string `json:"interface,omitempty"`
	// VLAN is the 802.1Q tag to use on that interface.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4094
	VLAN int32 `json:"vlan,omitempty"`
	// Via lists the routers to send through, of either family.
	//
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:XValidation:rule="isIP(self.trim()) && (ip(self.trim()).isGlobalUnicast() || ip(self.trim()).isLinkLocalUnicast())",message="write a router's address, with no prefix length, such as 198.51.100.254"
	Via []string `json:"via,omitempty"`
}

// String identifies the route, much as ip-route would print it.
func (r Route) String() string {
	var words []string
	if r.Interface != "" {
		words = append(words, "dev", r.Interface)
	}
	if r.VLAN != 0 {
		words = append(words, "vlan", strconv.Itoa(int(r.VLAN)))
	}
	for _, via := range r.Via {
		words = append(words, "via", via)
	}
	return strings.Join(words, " ")
}
