// Package lab builds a cluster network on one machine, out of network namespaces.
//
// etcd, kube-apiserver, Open vSwitch, the CNI plugins and Outflow's programs are real. The lab plays
// the kubelet and the cables. A host is named "nodeN", "outside" or, for a pod, "NAMESPACE/NAME".
//
// All state is on disk, so one process can bring a lab up and another Open it. A machine has room
// for one lab at a time.
package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/test/lab/netns"
)

const (
	// Dir has the lab's state. It is a tmpfs of its own, since /run may be small or forbid programs.
	Dir = "/run/outflow-lab"
	// Outside is the nodes' router, and the world behind it.
	Outside = "outside"
	// SystemNamespace is where Outflow is installed.
	SystemNamespace = "outflow-system"

	control = "control" // the host of etcd, the API server and the controller
	fabric  = "switch"  // the host whose bridges are the networks

	namespacePrefix = "outflow-lab-"
	recordFile      = Dir + "/lab.json"
)

// Lab is a running lab. Its Options have their defaults filled in.
type Lab struct {
	Options
	// Client is the cluster's administrator. It knows the built-in kinds and Outflow's.
	Client client.WithWatch

	core kubernetes.Interface
}

type record struct {
	Options Options
	// Owner is the process that the lab lives no longer than, if any.
	Owner process
}

// Up builds a lab that stays until Down, and returns when its agents are ready.
func Up(ctx context.Context, options Options) (*Lab, error) {
	return up(ctx, options, process{})
}

func up(ctx context.Context, options Options, owner process) (*Lab, error) {
	l := &Lab{Options: options.withDefaults()}
	if err := errors.Join(l.check(), l.checkMachine()); err != nil {
		return nil, err
	}
	if err := l.findPrograms(); err != nil {
		return nil, err
	}
	if err := claimDir(); err != nil {
		return nil, err
	}
	if err := l.build(ctx, owner); err != nil {
		return nil, errors.Join(err, Down())
	}
	return l, nil
}

// claimDir makes the lab's directory, after clearing away a lab whose owner has died.
func claimDir() error {
	var old record
	if readJSON(recordFile, &old) == nil && old.Owner.PID != 0 && !old.Owner.alive() {
		if err := Down(); err != nil {
			return err
		}
	}
	err := os.Mkdir(Dir, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return errors.New("a lab is already up; `outflow-lab down` removes it")
	}
	return err
}

func (l *Lab) build(ctx context.Context, owner process) error {
	if err := unix.Mount("outflow-lab", Dir, "tmpfs", 0, "mode=0700"); err != nil {
		return fmt.Errorf("mount %s: %w", Dir, err)
	}
	if err := writeJSON(recordFile, record{l.Options, owner}); err != nil {
		return err
	}
	if err := errors.Join(l.writeCredentials(), l.buildFabric()); err != nil {
		return err
	}
	if err := errors.Join(l.connect(), l.bootHost(control)); err != nil {
		return err
	}

	var group errgroup.Group
	group.Go(func() error { return l.buildCluster(ctx) })
	for _, host := range l.machines() {
		group.Go(func() error { return l.bootMachine(ctx, host) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return l.startPrograms(ctx)
}

// startPrograms starts what runs on a built lab, and waits until it is ready.
func (l *Lab) startPrograms(ctx context.Context) error {
	programs := []program{l.daemon()}
	if !l.WithoutOutflow {
		programs = append(programs, l.controller())
	}
	for _, node := range l.NodeNames() {
		programs = append(programs, l.nodePrograms(node, l.WithoutOutflow)...)
	}
	return l.launch(ctx, programs...)
}

// Open returns the lab that is up.
func Open() (*Lab, error) {
	var r record
	if err := readJSON(recordFile, &r); errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no lab is up; `outflow-lab up` builds one")
	} else if err != nil {
		return nil, err
	}
	l := &Lab{Options: r.Options}
	return l, l.connect()
}

// Down removes the lab, or whatever a crash has left of one.
func Down() error {
	if err := destroy(netns.List(namespacePrefix)...); err != nil {
		return err
	}
	_ = unix.Unmount(Dir, unix.MNT_DETACH) // if it stays mounted, removing fails
	return os.RemoveAll(Dir)
}

// NodeNames returns the names of the nodes, in order.
func (l *Lab) NodeNames() []string {
	var names []string
	for n := 1; n <= l.Nodes; n++ {
		names = append(names, NodeName(n))
	}
	return names
}

func (l *Lab) isNode(name string) bool { return slices.Contains(l.NodeNames(), name) }

// machines returns the hosts that have cables, but for the control plane's.
func (l *Lab) machines() []string {
	names := append(l.NodeNames(), Outside)
	for _, host := range l.Hosts {
		names = append(names, host.Name)
	}
	return names
}

// Netns returns the network namespace of a host.
func Netns(host string) netns.Namespace {
	return netns.Namespace(namespacePrefix + fileName(host))
}

// fileName flattens a name. No name in Kubernetes has an underscore.
func fileName(name string) string { return strings.ReplaceAll(name, "/", "_") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// writeFile replaces a file in one step, and makes its directory.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(Dir, "draft")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func writeJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

func readJSON[T any](path string, value *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// lock waits for a lock that all processes share. Closing the file releases it.
func lock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return file, nil
}
