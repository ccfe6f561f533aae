package bench

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// createPods makes the workload's Pod objects. Their creation is not measured, and would take the
// API server minutes. So only the first goes through it; the rest are copies of what it stored,
// put straight into etcd. The API server serves them, and tells the agents, as it does any others.
func (c cluster) createPods() {
	const pods = size * podsPerPolicy
	c.createNamespaces(size / policiesPerNamespace)
	first := nthPod(0, c.Nodes)
	c.create(first)
	first.Status = nthPod(0, c.Nodes).Status
	first.Status.QOSClass = corev1.PodQOSBestEffort
	c.must(c.Client.Status().Update(c.ctx(), first))

	c.store(pods-1, func(i int) (string, []byte, error) {
		pod, own := first.DeepCopy(), nthPod(i+1, c.Nodes)
		pod.Namespace, pod.Name, pod.Labels, pod.UID, pod.ResourceVersion = own.Namespace, own.Name, own.Labels, uuid.NewUUID(), ""
		pod.Spec.NodeName, pod.Status.PodIP, pod.Status.PodIPs = own.Spec.NodeName, own.Status.PodIP, own.Status.PodIPs
		pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
		value, err := runtime.Encode(protobuf.NewSerializer(nil, nil), pod)
		return path.Join("pods", pod.Namespace, pod.Name), value, err
	})
	for _, node := range c.NodeNames() {
		last := pods - 1
		for nthPod(last, c.Nodes).Spec.NodeName != node {
			last--
		}
		c.must(c.Client.Get(c.ctx(), client.ObjectKeyFromObject(nthPod(last, c.Nodes)), &corev1.Pod{}))
		c.eventually(func(ctx context.Context) error {
			_, err := c.Run(ctx, node, "nft", "get", "element", "inet", "outflow", "pods4", fmt.Sprintf("{ %v }", podAddress(last)))
			return err
		})
	}
}

// storePolicies puts the workload's policies into etcd, with the addresses and statuses that a
// controller would have given them.
func (c cluster) storePolicies(n int) {
	var nodes corev1.NodeList
	c.must(c.Client.List(c.ctx(), &nodes))
	objects := oneNodeCluster(n)
	objects.Nodes = nodes.Items
	for i := range objects.Policies {
		objects.Policies[i].Generation = 1
	}
	objects = allocate(objects)
	encode := func(object client.Object, kind, resource string) (string, []byte, error) {
		object.GetObjectKind().SetGroupVersionKind(v1beta1.GroupVersion.WithKind(kind))
		object.SetUID(uuid.NewUUID())
		object.SetGeneration(1)
		object.SetCreationTimestamp(metav1.Now())
		value, err := json.Marshal(object)
		return path.Join(v1beta1.GroupVersion.Group, resource, object.GetNamespace(), object.GetName()), value, err
	}
	c.store(len(objects.Addresses), func(i int) (string, []byte, error) {
		return encode(&objects.Addresses[i], "EgressAddress", "egressaddresses")
	})
	c.store(n, func(i int) (string, []byte, error) {
		policy := &objects.Policies[i]
		policy.Annotations = map[string]string{v1beta1.AddressAnnotation: policy.Status.EIP.IPv4}
		return encode(policy, "EgressPolicy", "egresspolicies")
	})
}

// store writes n objects through etcd's JSON gateway. A key is the path under the API server's prefix.
func (c cluster) store(n int, object func(i int) (key string, value []byte, err error)) {
	const width = 8
	etcd := &http.Client{Transport: &http.Transport{DialContext: lab.Netns("control").Dial, MaxIdleConnsPerHost: width}}
	defer etcd.CloseIdleConnections()
	c.inParallel(n, width, func(i int) error {
		key, value, err := object(i)
		if err != nil {
			return err
		}
		body := fmt.Sprintf(`{"key": %q, "value": %q}`,
			base64.StdEncoding.EncodeToString([]byte("/registry/"+key)), base64.StdEncoding.EncodeToString(value))
		response, err := etcd.Post("http://127.0.0.1:2379/v3/kv/put", "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("etcd answers %s: %s", response.Status, answer)
		}
		return err
	})
}
