package crds_test

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/outflow-io/outflow/crds"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/apitest"
)

func TestMain(m *testing.M) { apitest.Main(m) }

const (
	policy        = "EgressPolicy"
	clusterPolicy = "EgressClusterPolicy"
	gateway       = "EgressGateway"
	allPods       = "appliedTo: {podSelector: {}}, "
	allNodes      = "nodeSelector: {selector: {}}, "
)

func TestCreate(t *testing.T) {
	tests := []struct{ kind, spec, refusal string }{
		{policy, allPods, ""},
		{policy, allPods + `egressGatewayName: "", egressIP: {ipv4: "", ipv6: "", useNodeIP: false, allocatorPolicy: ""}`, ""},
		{policy, `appliedTo: {podSelector: {}, podSubnet: []}`, ""},
		{policy, `appliedTo: {}`, "spec.appliedTo: .*selects nothing"},
		{policy, `appliedTo: {podSubnet: []}`, "selects nothing"},
		{policy, `appliedTo: {podSelector: {}, podSubnet: [172.29.16.0/24]}`, "podSubnet cannot go with podSelector"},
		{policy, `appliedTo: {podSubnet: [172.29.16.0/24, "fd00:1/126"]}`, "podSubnet[1]: .*write a CIDR"},
		{policy, `appliedTo: {podSubnet: [172.29.16.0/24, "fd00::1/126"]}`, ""},
		{policy, `appliedTo: {namespaceSelector: {}}`, "use an EgressClusterPolicy"},
		{clusterPolicy, `appliedTo: {namespaceSelector: {}}`, ""},
		{clusterPolicy, `appliedTo: {namespaceSelector: {}, podSubnet: [10.0.0.0/8]}`, "podSubnet cannot go with"},
		{policy, `appliedTo: {podSelector: {matchLabels: {app.kubernetes.io/name: a_b, empty: ""}}}`, ""},
		{policy, `appliedTo: {podSelector: {matchLabels: {"a b": c}}}`, "matchLabels: .*a label key is"},
		{policy, `appliedTo: {podSelector: {matchLabels: {a: "b c"}}}`, "matchLabels.a"},
		{policy, `appliedTo: {podSelector: {matchExpressions: [{key: a, operator: In}]}}`, "give values"},
		{policy, `appliedTo: {podSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}`, "give values"},
		{policy, `appliedTo: {podSelector: {matchExpressions: [{key: a, operator: in, values: [b]}]}}`, `supported values: "In"`},
		{policy, allPods + `destSubnet: [10.0.0.1, 10.0.0.1, 10.1.2.3/8, " 2001:DB8:0:0:0:0:0:1/64 ", 0.0.0.0/0]`, ""},
		{policy, allPods + `destSubnet: [example.com]`, "destSubnet[0]: .*write a CIDR"},
		{policy, allPods + `destSubnet: [""]`, "write a CIDR"},
		{policy, allPods + `exceptSubnet: [10.0.0.0/33]`, "exceptSubnet[0]"},
		{policy, allPods + `destSubnet: ["::ffff:10.0.0.1"]`, "write a CIDR"},
		{policy, allPods + "destSubnet: " + prefixes(4096) + ", exceptSubnet: " + prefixes(4096), ""},
		{policy, allPods + "destSubnet: " + prefixes(4097), "at most 4096"},
		{policy, allPods + `destPorts: [{port: 443, endPort: 0}, {protocol: UDP}, {port: 1, endPort: 9}]`, ""},
		{policy, allPods + `destPorts: [{port: 443, endPort: 80}]`, "destPorts[0]: .*set port"},
		{policy, allPods + `destPorts: [{endPort: 80}]`, "set port"},
		{policy, allPods + `destPorts: [{port: 65536}]`, "65535"},
		{policy, allPods + `priority: 0`, "spec.priority: .*use 1 to 65536"},
		{clusterPolicy, allPods + `priority: 0`, ""},
		{clusterPolicy, allPods + `priority: 65537`, "65536"},
		{policy, allPods + `failurePolicy: drop`, `"Drop", "NodeSNAT"`},
		{policy, allPods + `egressIP: {ipv4: 192.0.2.1, ipv6: "2001:DB8::1", allocatorPolicy: default}`, ""},
		{policy, allPods + `egressIP: {ipv4: "2001:db8::1"}`, "egressIP.ipv4: .*one IPv4 address"},
		{policy, allPods + `egressIP: {ipv6: "2001:db8::1/128"}`, "no prefix length"},
		{policy, allPods + `egressIP: {ipv4: 192.0.2.1, useNodeIP: true}`, "useNodeIP cannot go with"},
		{policy, allPods + `egressIP: {useNodeIP: true, allocatorPolicy: default}`, ""},
		{policy, allPods + `egressIP: {ipv4: 192.0.2.1, allocatorPolicy: rr}`, "remove allocatorPolicy"},
		{policy, allPods + `egressIP: {allocatorPolicy: perNamespace}`, "use rr"},
		{clusterPolicy, allPods + `egressIP: {allocatorPolicy: perNamespace}`, ""},
		{policy, allPods + `bandwidth: {rate: 100M, burst: 1.5Mi}`, ""},
		{policy, allPods + `bandwidth: {rate: 10000000000}`, ""},
		{policy, allPods + `bandwidth: {rate: 100m}`, "bandwidth.rate: .*such as 100M"},
		{policy, allPods + `bandwidth: {rate: 100Mbps}`, "no unit"},
		{policy, allPods + `bandwidth: {rate: "1e999999999"}`, "from 1k to 1T"},
		{policy, allPods + `bandwidth: {rate: 0}`, "from 1k to 1T"},
		{policy, allPods + `bandwidth: {burst: 1M}`, "rate: Required"},

		{gateway, `nodeSelector: {selector: {}, policy: ""}, ippools: {ipv6: [""], ipv4DefaultEIP: ""}`, ""},
		{gateway, allNodes + `ippools: {ipv4: [192.0.2.130/28, 192.0.2.150 - 192.0.2.159, 192.0.2.1], ipv6: ["2001:DB8::/64", "fd00::1-fd00::9"]}`, ""},
		{gateway, allNodes + `ippools: {ipv4: [192.0.2.150-159]}`, "ippools.ipv4[0]: .*192.0.2.150-192.0.2.159"},
		{gateway, allNodes + `ippools: {ipv4: ["fd00::/64"]}`, "write an IPv4 address"},
		{gateway, allNodes + `ippools: {ipv6: ["fd00::1-192.0.2.1"]}`, "write an IPv6 address"},
		{gateway, allNodes + "ippools: {ipv6: " + prefixes(256) + "}", ""},
		{gateway, allNodes + `additionalPools: [{name: a, ipv4: [10.0.0.0/8], route: {interface: eth1, vlan: 20, via: [10.0.0.1, "fe80::1"]}}]`, ""},
		{gateway, allNodes + `additionalPools: [{name: a}]`, "set ipv4 or ipv6"},
		{gateway, allNodes + `additionalPools: [{name: a, ipv4: [10.0.0.1]}, {name: a, ipv4: [10.0.0.2]}]`, "Duplicate"},
		{gateway, allNodes + `additionalPools: [{name: a, ipv4: [10.0.0.1], route: {interface: "eth 1"}}]`, "such as eth1"},
		{gateway, allNodes + `additionalPools: [{name: a, ipv4: [10.0.0.1], route: {via: [10.0.0.1/24]}}]`, "via[0]: .*no prefix length"},
		{gateway, `ippools: {ipv4: [10.0.0.1]}`, "set nodeSelector.selector"},
		{gateway, `nodeSelector: {}`, "selector: Required"},
		{gateway, `nextHops: {static: [{ip: 192.0.2.80}]}`, ""},
		{gateway, `nextHops: {static: [{ip: 224.0.0.1}]}`, "unicast"},
		{gateway, `nextHops: {pods: {namespace: a, selector: {}}}`, ""},
		{gateway, `nextHops: {}`, "exactly one of pods and static"},
		{gateway, `nextHops: {static: [{ip: 192.0.2.80}], pods: {namespace: a, selector: {}}}`, "exactly one"},
		{gateway, allNodes + `nextHops: {static: [{ip: 192.0.2.80}]}`, "nextHops cannot go with"},
		{"EgressClusterInfo", `extraCidr: [10.0.0.1]`, "set metadata.name to default"},
	}
	api := connect(t)
	for _, test := range tests {
		object := manifest(t, test.kind, test.spec)
		err := api.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
		expect(t, test.spec, err, test.refusal)
		if err != nil {
			continue
		}
		// An object that the Go types cannot decode would break every watch of its kind.
		typed, _ := api.Scheme().New(object.GroupVersionKind())
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
			t.Errorf("%.200s: accepted, but not decoded: %v", test.spec, err)
		}
	}
}

func TestImmutability(t *testing.T) {
	tests := []struct{ spec, patch, refusal string }{
		{``, `"failurePolicy": "NodeSNAT"`, "failurePolicy is immutable"},
		{``, `"failurePolicy": "Drop"`, ""},
		{`failurePolicy: NodeSNAT`, `"failurePolicy": null`, "failurePolicy is immutable"},
		{``, `"egressGatewayName": "a"`, "egressGatewayName is immutable"},
		{`egressGatewayName: a`, `"egressGatewayName": null`, "egressGatewayName is immutable"},
		{``, `"egressIP": {"ipv6": "fd00::1"}`, "egressIP.ipv6 is immutable"},
		{``, `"egressIP": {"useNodeIP": true}`, "egressIP.useNodeIP is immutable"},
		{`egressIP: {ipv4: 192.0.2.1}`, `"egressIP": null`, "egressIP.ipv4 is immutable"},
		{`egressIP: {allocatorPolicy: rr}`, `"egressIP": null`, "egressIP.allocatorPolicy is immutable"},
		{`egressGatewayName: "", egressIP: {ipv4: "", useNodeIP: false}`, `"egressGatewayName": null, "egressIP": null`, ""},
		{``, `"priority": 5, "destSubnet": ["10.0.0.0/8"]`, ""},
	}
	api := connect(t)
	for _, kind := range []string{policy, clusterPolicy} {
		for _, test := range tests {
			object := manifest(t, kind, allPods+test.spec)
			if err := api.Create(t.Context(), object); err != nil {
				t.Fatal(err)
			}
			patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {`+test.patch+`}}`))
			expect(t, test.patch, api.Patch(t.Context(), object, patch), test.refusal)
		}
	}
}

func TestEveryFieldHasADescription(t *testing.T) {
	definitions, err := crds.Definitions()
	if err != nil {
		t.Fatal(err)
	}
	var visit func(path string, schema *apiextensionsv1.JSONSchemaProps)
	visit = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		if schema.Items != nil {
			visit(path, schema.Items.Schema)
		}
		for name, field := range schema.Properties {
			if field.Description == "" && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			visit(path+"."+name, &field)
		}
	}
	for _, crd := range definitions {
		visit(crd.Spec.Names.Kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}

func connect(t *testing.T) client.Client {
	scheme := runtime.NewScheme()
	if err := v1beta1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	api, err := client.New(apitest.Shared(t).Config, client.Options{Scheme: scheme})
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func manifest(t *testing.T, kind, spec string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {generateName: test-, namespace: default}, spec: {%s}}",
		v1beta1.GroupVersion, kind, spec)
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

// expect checks that err has every part of the refusal, which ".*" separates, or that there is
// neither.
func expect(t *testing.T, input string, err error, refusal string) {
	t.Helper()
	for part := range strings.SplitSeq(refusal, ".*") {
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), part) {
			t.Errorf("%.200s: got %.400v, want refusal %q", input, err, refusal)
			return
		}
	}
}

func prefixes(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf(`"2001:0db8:0000:%04x:0000:0000:0000:0000/64"`, i)
	}
	return "[" + strings.Join(list, ",") + "]"
}

func TestEveryListAndStringHasALimit(t *testing.T) {
	definitions, err := crds.Definitions()
	if err != nil {
		t.Fatal(err)
	}
	var check func(path string, schema *apiextensionsv1.JSONSchemaProps)
	check = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		switch {
		case strings.HasSuffix(path, ".conditions[]"): // Kubernetes's own type
		case schema.Format == "byte": // a page of an answer, which the agent cuts to fit etcd
		case schema.Type == "string" && schema.MaxLength == nil && schema.Enum == nil && schema.Format != "date-time",
			schema.Type == "array" && schema.MaxItems == nil:
			t.Errorf("%s has no limit", path)
		case schema.Type == "array":
			check(path+"[]", schema.Items.Schema)
		default:
			for name, field := range schema.Properties {
				check(path+"."+name, &field)
			}
		}
	}
	for _, definition := range definitions {
		for _, part := range []string{"spec", "status"} {
			schema := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties[part]
			check(definition.Spec.Names.Kind+"."+part, &schema)
		}
	}
}
