package controller

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// newMapper knows every kind that the controller uses, so that it needs no discovery.
func newMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	add := func(scope meta.RESTScope, version schema.GroupVersion, kinds ...string) {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), scope)
		}
	}
	add(meta.RESTScopeRoot, corev1.SchemeGroupVersion, "Node", "Namespace")
	add(meta.RESTScopeNamespace, corev1.SchemeGroupVersion, "Pod", "Event")
	add(meta.RESTScopeNamespace, coordinationv1.SchemeGroupVersion, "Lease")
	add(meta.RESTScopeNamespace, v1beta1.GroupVersion, "EgressPolicy")
	add(meta.RESTScopeRoot, v1beta1.GroupVersion, "EgressClusterPolicy", "EgressAddress", "EgressTunnel", "EgressClusterInfo")
	// The mapper would guess "egressgatewaies".
	mapper.AddSpecific(v1beta1.GroupVersion.WithKind("EgressGateway"),
		v1beta1.GroupVersion.WithResource("egressgateways"), v1beta1.GroupVersion.WithResource("egressgateway"), meta.RESTScopeRoot)
	for _, source := range rangeSources {
		mapper.Add(source.kind, meta.RESTScopeRoot)
	}
	return mapper
}
