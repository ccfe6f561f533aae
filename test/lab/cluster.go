package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/outflow-io/outflow/build"
	"github.com/outflow-io/outflow/crds"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// connect makes the clients. It does not need the API server to be up.
func (l *Lab) connect() error {
	config, err := ConfigOf("admin")
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return err
	}
	log.SetLogger(logr.Discard()) // it complains of having none
	if l.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	l.core, err = kubernetes.NewForConfig(config)
	return err
}

const etcdURL = "http://127.0.0.1:2379"

func etcd() program {
	args := []string{"etcd", "--data-dir=" + Dir + "/etcd", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL, "--listen-peer-urls=http://127.0.0.1:2380",
		"--heartbeat-interval=40", "--election-timeout=200", // a lone member still waits for an election
	}
	return program{"etcd", control, args, answers(control, etcdURL+"/version")}
}

func (l *Lab) apiServer() program {
	args := []string{"kube-apiserver",
		"--etcd-servers=" + etcdURL,
		"--advertise-address=" + l.apiAddr().String(),
		"--bind-address=" + l.apiAddr().String(),
		fmt.Sprint("--secure-port=", apiPort),
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile,
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		"--service-cluster-ip-range=" + strings.Join(texts(ServiceNetwork.Each(l.Families)), ","),
		"--allow-privileged",
		// These two count on kube-controller-manager.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}
	return program{APIServer, control, args, func(ctx context.Context) error {
		return l.core.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	}}
}

// buildCluster starts the API server, installs Outflow's resources and registers the nodes.
func (l *Lab) buildCluster(ctx context.Context) error {
	if err := l.launch(ctx, etcd(), l.apiServer()); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return l.installCRDs(ctx) })
	group.Go(func() error {
		if err := l.installAccessRules(ctx); err != nil {
			return err
		}
		for _, node := range l.NodeNames() {
			if err := errors.Join(l.RegisterNode(ctx, node), l.issueAgentToken(ctx, node)); err != nil {
				return err
			}
		}
		return l.issueToken(ctx, Controller, "outflow-controller", nil)
	})
	return group.Wait()
}

func (l *Lab) installCRDs(ctx context.Context) error {
	files, err := fs.Glob(crds.Files, "*.yaml")
	if err != nil {
		return err
	}
	for _, file := range files {
		manifest, err := fs.ReadFile(crds.Files, file)
		if err != nil {
			return err
		}
		if err := l.Apply(ctx, string(manifest)); err != nil {
			return err
		}
	}
	return Wait(ctx, 30*time.Second, func(context.Context) error {
		served, err := l.core.Discovery().ServerResourcesForGroupVersion(v1beta1.GroupVersion.String())
		if err != nil {
			return err
		}
		kinds := slices.DeleteFunc(served.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") })
		if len(kinds) < len(files) {
			return fmt.Errorf("%d of %d CRDs are served", len(kinds), len(files))
		}
		return nil
	})
}

// installAccessRules applies the part of the shipped manifest that says what the programs may do.
func (l *Lab) installAccessRules(ctx context.Context) error {
	objects, err := Decode(build.Manifest)
	if err != nil {
		return err
	}
	kinds := []string{"Namespace", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
	return l.apply(ctx, slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return !slices.Contains(kinds, o.GetKind())
	}))
}

// RegisterNode creates a node's Node object, as its kubelet does when it starts.
func (l *Lab) RegisterNode(ctx context.Context, name string) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: NodeLabels(name)}, Status: l.nodeStatus(name, true)}
	if !l.NoPodCIDRs {
		node.Spec.PodCIDRs = texts(PodRange(name).Each(l.Families))
		node.Spec.PodCIDR = node.Spec.PodCIDRs[0]
	}
	_, err := l.core.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// NodeLabels returns the labels that a node starts with.
func NodeLabels(node string) map[string]string {
	return map[string]string{corev1.LabelHostname: node, corev1.LabelOSStable: "linux"}
}

// Decode splits YAML documents into objects.
func Decode(manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply does what `kubectl apply --server-side` does.
func (l *Lab) Apply(ctx context.Context, manifest string) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	return l.apply(ctx, objects)
}

func (l *Lab) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if namespaced, _ := l.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
			object.SetNamespace(metav1.NamespaceDefault)
		}
		err := l.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("lab"), client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
