// Package v1beta1 holds Outflow's Kubernetes resources.
//
// Users write EgressGateway, EgressPolicy and EgressClusterPolicy. Outflow writes EgressAddress,
// EgressTunnel and EgressClusterInfo, which are also how the controller and the agents talk.
//
// +kubebuilder:object:generate=true
// +groupName=egressgateway.spidernet.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "egressgateway.spidernet.io", Version: "v1beta1"}

// AddToScheme registers every kind of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&EgressGateway{}, &EgressGatewayList{},
		&EgressPolicy{}, &EgressPolicyList{},
		&EgressClusterPolicy{}, &EgressClusterPolicyList{},
		&EgressAddress{}, &EgressAddressList{},
		&EgressTunnel{}, &EgressTunnelList{},
		&EgressClusterInfo{}, &EgressClusterInfoList{},
		&EgressQuery{}, &EgressQueryList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
