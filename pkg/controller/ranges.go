package controller

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

// rangeSource is a kind whose objects name some of the cluster's ranges. A cluster may have none
// of these kinds, or get one at any time.
type rangeSource struct {
	kind  schema.GroupVersionKind
	pods  v1beta1.PodCIDRMode
	cidrs func(spec) []string
}

var rangeSources = []rangeSource{
	{
		schema.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "ServiceCIDR"}, v1beta1.DetectNone,
		func(s spec) []string { return s.list("cidrs") },
	},
	{schema.GroupVersionKind{Group: "crd.projectcalico.org", Version: "v1", Kind: "IPPool"}, v1beta1.DetectCalico, calicoCIDRs},
	{schema.GroupVersionKind{Group: "kubeovn.io", Version: "v1", Kind: "Subnet"}, v1beta1.DetectKubeOVN, kubeOVNCIDRs},
	{
		schema.GroupVersionKind{Group: "cilium.io", Version: "v2", Kind: "CiliumNode"}, v1beta1.DetectCilium,
		func(s spec) []string { return s.list("ipam", "podCIDRs") },
	},
}

// calicoCIDRs skips a pool that is only for load balancers.
func calicoCIDRs(s spec) []string {
	if slices.Equal(s.list("allowedUses"), []string{"LoadBalancer"}) {
		return nil
	}
	return []string{s.text("cidr")}
}

// kubeOVNCIDRs skips the subnets of other VPCs and of other CNIs' attachments. Those are not the
// pod network, and may well be a network that policies name as a destination.
func kubeOVNCIDRs(s spec) []string {
	if !slices.Contains([]string{"", "ovn-cluster"}, s.text("vpc")) || !slices.Contains([]string{"", "ovn"}, s.text("provider")) {
		return nil
	}
	return strings.Split(s.text("cidrBlock"), ",")
}

// spec reads the spec of another program's object. A field of the wrong type reads as empty.
type spec struct{ *unstructured.Unstructured }

func (s spec) text(field string) string {
	text, _, _ := unstructured.NestedString(s.Object, "spec", field)
	return text
}

func (s spec) list(path ...string) []string {
	list, _, _ := unstructured.NestedStringSlice(s.Object, append([]string{"spec"}, path...)...)
	return list
}

type rangeKey struct{ kind, name string }

func (l *loop) watchRanges(source rangeSource) {
	f := newFeed(func(object *unstructured.Unstructured) {
		key := rangeKey{source.kind.Kind, object.GetName()}
		found := decide.Range{Pods: source.pods, Prefixes: decide.ParsePrefixes(source.cidrs(spec{object}))}
		if !reflect.DeepEqual(found, l.ranges[key]) {
			l.ranges[key] = found
			l.pace.hurry()
		}
	}, func(key types.NamespacedName) {
		delete(l.ranges, rangeKey{source.kind.Kind, key.Name})
		l.pace.hurry()
	})
	f.optional = true
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(source.kind.GroupVersion().WithKind(source.kind.Kind + "List"))
	l.require(f, l.source(list, "", ""))
}
