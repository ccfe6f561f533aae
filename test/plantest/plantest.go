// Package plantest makes plans for tests: from manifests, or at random.
package plantest

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
)

var update = flag.Bool("update", false, "write golden files anew")

// Objects returns what a node's agent would make of some manifests. Each of its pods has a sandbox.
func Objects(t testing.TB, node, manifests string) (objects []plan.Object) {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifests))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		decoded, _, failure := decoder.Decode(document, nil, nil)
		if err := errors.Join(err, failure); err != nil {
			t.Fatalf("%v\n%s", err, document)
		}
		if pod, ok := decoded.(*corev1.Pod); ok && pod.Spec.NodeName != node {
			continue
		}
		object := plan.ObjectOf(decoded.(metav1.Object))
		objects = append(objects, object)
		if pod, ok := object.(*plan.PodObject); ok {
			objects = append(objects, &plan.SandboxObject{ID: pod.Name.String(), Pod: pod.Name, UID: pod.UID, Addrs: pod.Addrs, Netns: "/run/netns/" + pod.Name.Name})
		}
	}
}

// Plan returns the plan of a serving node that has these objects.
func Plan(node string, objects ...plan.Object) *plan.Planner {
	planner := plan.New(node)
	planner.SetLocal(plan.Local{Serving: true})
	for _, object := range objects {
		planner.Set(object)
	}
	planner.Update(time.Time{})
	return planner
}

// Golden compares text with a file, which -update writes anew.
func Golden(t testing.TB, path, text string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(text, "\n")); diff != "" {
		t.Errorf("%s differs; if the change is right, run the test with -update (-want +got):\n%s", path, diff)
	}
}
