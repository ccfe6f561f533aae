package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// ErrPrerequisite says that the machine lacks something that the lab needs.
var ErrPrerequisite = errors.New("the lab cannot run here")

func cacheDir() string {
	dir, _ := os.UserCacheDir() // without one, nothing is found there
	return filepath.Join(dir, "outflow")
}

// searchPath is the PATH of everything that runs in the lab.
func searchPath() string {
	dirs := []string{os.Getenv("PATH"), "/usr/sbin", "/sbin", filepath.Join(cacheDir(), "tools/bin")}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		dirs = append([]string{assets}, dirs...)
	}
	return strings.Join(dirs, ":")
}

// Tool finds a program in $KUBEBUILDER_ASSETS, in the PATH, or where `make deps` puts it.
func Tool(name string) (string, error) {
	for _, dir := range filepath.SplitList(searchPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", missing(name)
}

func missing(name string) error {
	return fmt.Errorf("%w: %s is missing; `make deps` installs it", ErrPrerequisite, name)
}

const pluginDir = "/usr/lib/cni"

// ovsSchema finds the schema of an installed or an unpacked Open vSwitch.
func ovsSchema() (string, error) {
	for _, root := range []string{"/usr", "/usr/local", filepath.Join(cacheDir(), "ovs/usr")} {
		if path := filepath.Join(root, "share/openvswitch/vswitch.ovsschema"); exists(path) {
			return path, nil
		}
	}
	return "", missing("vswitch.ovsschema")
}

func (o Options) checkMachine() error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("%w: it needs root", ErrPrerequisite)
	}
	tools := []string{"ip", "nft", "ethtool", "ovs-vswitchd", "ovsdb-server", "etcd", "kube-apiserver"}
	if o.KubeProxy != NoProxy {
		tools = append(tools, "kube-proxy")
	}
	for _, name := range tools {
		if _, err := Tool(name); err != nil {
			return err
		}
	}
	if plugin := filepath.Join(pluginDir, "host-local"); !exists(plugin) {
		return missing(plugin)
	}
	return nil
}

func (o *Options) findPrograms() (err error) {
	if o.Programs == "" {
		o.Programs = os.Getenv("OUTFLOW_LAB_PROGRAMS")
	}
	if o.Programs == "" {
		o.Programs, err = buildPrograms()
	}
	return err
}

// buildPrograms does what `make build` does, once in a process.
var buildPrograms = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	build := exec.Command("go", "build", "-o", "bin/", "./cmd/...")
	build.Dir = filepath.Dir(strings.TrimSpace(string(goMod)))
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return filepath.Join(build.Dir, "bin"), nil
})
