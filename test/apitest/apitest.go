// Package apitest runs etcd and kube-apiserver on loopback, with Outflow's CRDs, for tests.
package apitest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/outflow-io/outflow/crds"
)

// Server is a running API server.
type Server struct {
	// Config reaches the server as an admin, with no rate limit.
	Config *rest.Config
	// Kubeconfig is the same, as the contents of a file.
	Kubeconfig []byte

	env *envtest.Environment
}

// Tool finds a program in $KUBEBUILDER_ASSETS, on the PATH, or where `make deps` puts it.
// Without the program, the test is skipped, or fails if CI is true.
func Tool(t testing.TB, name string) string {
	t.Helper()
	candidates := []string{name}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		candidates = []string{filepath.Join(assets, name), name}
	}
	if cache, err := os.UserCacheDir(); err == nil {
		candidates = append(candidates, filepath.Join(cache, "outflow", "tools", "bin", name))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: run make deps", name)
	}
	t.Skipf("%s is missing: run make deps", name)
	return ""
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Shared returns the test binary's one server, starting it on first use. The package's TestMain
// must call Main, which stops it.
func Shared(t testing.TB) *Server {
	t.Helper()
	etcd, apiserver, kubectl := Tool(t, "etcd"), Tool(t, "kube-apiserver"), Tool(t, "kubectl")
	shared.once.Do(func() { shared.server, shared.err = start(etcd, apiserver, kubectl) })
	if shared.err != nil {
		t.Fatalf("start the API server: %v", shared.err)
	}
	return shared.server
}

// Main runs a package's tests and then stops the shared server.
func Main(m *testing.M) {
	code := m.Run()
	if shared.server != nil {
		if err := shared.server.env.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stop the API server:", err)
			code = 1
		}
	}
	os.Exit(code)
}

func start(etcd, apiserver, kubectl string) (*Server, error) {
	definitions, err := crds.Definitions()
	if err != nil {
		return nil, err
	}
	env := &envtest.Environment{CRDs: definitions, UseExistingCluster: new(false)}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd}
	env.ControlPlane.KubectlPath = kubectl
	env.ControlPlane.GetAPIServer().Path = apiserver
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "192.0.2.1").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	if err != nil {
		return nil, errors.Join(err, env.Stop())
	}
	config.QPS = -1
	return &Server{Config: config, Kubeconfig: env.KubeConfig, env: env}, nil
}

// User returns a configuration for a user who has no rights until RBAC grants some.
func (s *Server) User(name string) (*rest.Config, error) {
	user, err := s.env.AddUser(envtest.User{Name: name}, s.Config)
	if err != nil {
		return nil, err
	}
	return user.Config(), nil
}
