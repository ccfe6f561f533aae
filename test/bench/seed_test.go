package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

	etcd := &http.Client{Transport: &http.Transport{DialContext: lab.Netns("control").Dial, MaxIdleConnsPerHost: 8}}
	defer etcd.CloseIdleConnections()
	c.inParallel(pods-1, 8, func(i int) error {
		pod, own := first.DeepCopy(), nthPod(i+1, c.Nodes)
		pod.Namespace, pod.Name, pod.Labels, pod.UID, pod.ResourceVersion = own.Namespace, own.Name, own.Labels, uuid.NewUUID(), ""
		pod.Spec.NodeName, pod.Status.PodIP, pod.Status.PodIPs = own.Spec.NodeName, own.Status.PodIP, own.Status.PodIPs
		return store(etcd, pod)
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

// store writes a pod through etcd's JSON gateway.
func store(etcd *http.Client, pod *corev1.Pod) error {
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	value, err := runtime.Encode(protobuf.NewSerializer(nil, nil), pod)
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string][]byte{"key": fmt.Appendf(nil, "/registry/pods/%s/%s", pod.Namespace, pod.Name), "value": value})
	if err != nil {
		return err
	}
	response, err := etcd.Post("http://127.0.0.1:2379/v3/kv/put", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answers %s: %s", response.Status, answer)
	}
	return err
}
