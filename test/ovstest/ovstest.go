// Package ovstest gives a test its own Open vSwitch: an ovsdb-server and an
// ovs-vswitchd in a fresh network namespace, with the userspace datapath.
package ovstest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netns"
)

// patience is how long anything may take on a busy machine.
const patience = 60 * time.Second

// A Switch is a running Open vSwitch. Its methods fail the test on any error.
type Switch struct {
	// RunDir holds db.sock, each bridge's management socket, and the logs.
	RunDir string
	// Namespace is the network namespace of the daemons and their ports.
	Namespace netns.NsHandle

	t testing.TB
	// inside runs functions on a thread that is in the namespace.
	inside           chan func()
	database, daemon *exec.Cmd
}

// Start runs a switch with no bridges until the test ends. Without root or
// Open vSwitch it skips the test, or fails it when CI=true.
func Start(t testing.TB) *Switch {
	t.Helper()
	requirePrerequisites(t)
	// The name of t.TempDir can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "ovs")
	if err != nil {
		t.Fatal(err)
	}
	s := &Switch{RunDir: dir, t: t, inside: make(chan func())}
	t.Cleanup(s.close)
	s.createNamespace()
	s.Run("ovsdb-tool", "create")
	s.Resume()
	return s
}

func requirePrerequisites(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("ovs-vswitchd"); err == nil && os.Geteuid() == 0 {
		return
	}
	const reason = "this test needs root and Open vSwitch"
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func (s *Switch) createNamespace() {
	s.t.Helper()
	created := make(chan error)
	go func() {
		// Never unlocked, so the thread ends with this goroutine.
		runtime.LockOSThread()
		var err error
		s.Namespace, err = netns.New()
		created <- err
		for f := range s.inside {
			f()
		}
	}()
	if err := <-created; err != nil {
		s.t.Fatalf("create a network namespace: %v", err)
	}
}

func (s *Switch) close() {
	s.Stop()
	if s.t.Failed() {
		log, _ := os.ReadFile(filepath.Join(s.RunDir, "ovs-vswitchd.log"))
		s.t.Logf("ovs-vswitchd.log ends:\n%s", log[max(0, len(log)-2000):])
	}
	close(s.inside)
	if s.Namespace > 0 {
		_ = s.Namespace.Close()
	}
	_ = os.RemoveAll(s.RunDir)
}

// Do runs a function in the switch's network namespace. Sockets that it opens
// stay there. It must not end the test, and goroutines that it starts are outside.
func (s *Switch) Do(f func() error) error {
	result := make(chan error)
	s.inside <- func() { result <- f() }
	return <-result
}

// Stop kills both daemons. The database survives; flows, groups and meters do not.
func (s *Switch) Stop() {
	for _, cmd := range []*exec.Cmd{s.daemon, s.database} {
		if cmd != nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
	s.daemon, s.database = nil, nil
}

// Resume starts both daemons and waits until the database's bridges exist.
func (s *Switch) Resume() {
	s.t.Helper()
	s.database = s.startDaemon("ovsdb-server", "--remote=punix:"+s.DatabaseSocket())
	Eventually(s.t, "ovsdb-server answers", func() bool {
		_, err := s.Try("ovs-vsctl", "--no-wait", "init")
		return err == nil
	})
	s.daemon = s.startDaemon("ovs-vswitchd", "--disable-system")
	// ovs-vsctl waits for ovs-vswitchd only if it has changed something.
	s.Vsctl("set", "Open_vSwitch", ".", fmt.Sprintf("external_ids:pid=%d", s.daemon.Process.Pid))
}

// Restart is Stop and then Resume.
func (s *Switch) Restart() {
	s.t.Helper()
	s.Stop()
	s.Resume()
}

func (s *Switch) startDaemon(name string, args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := s.command(context.Background(), name, append(args, "--pidfile", "--log-file", "-vconsole:off", "-vsyslog:off")...)
	if err := s.Do(cmd.Start); err != nil {
		s.t.Fatal(err)
	}
	return cmd
}

func (s *Switch) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "OVS_RUNDIR="+s.RunDir, "OVS_DBDIR="+s.RunDir, "OVS_LOGDIR="+s.RunDir, "OVS_SYSCONFDIR="+s.RunDir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// DatabaseSocket returns the path of the OVSDB socket.
func (s *Switch) DatabaseSocket() string { return filepath.Join(s.RunDir, "db.sock") }

// ManagementSocket returns the path of a bridge's OpenFlow socket.
func (s *Switch) ManagementSocket(bridge string) string {
	return filepath.Join(s.RunDir, bridge+".mgmt")
}

// AddBridge creates a bridge with no flows and returns its management socket.
func (s *Switch) AddBridge(name string) string {
	s.t.Helper()
	s.Vsctl("add-br", name, "--", "set", "Bridge", name, "datapath_type=netdev", "fail_mode=secure")
	return s.ManagementSocket(name)
}

// AddPort adds an internal port with an OpenFlow number, and sets it up.
func (s *Switch) AddPort(bridge, name string, number int) {
	s.t.Helper()
	s.Vsctl("add-port", bridge, name, "--", "set", "Interface", name, "type=internal", fmt.Sprintf("ofport_request=%d", number))
	s.Ofctl("mod-port", bridge, name, "up")
}

// Vsctl runs ovs-vsctl and returns its output.
func (s *Switch) Vsctl(args ...string) string {
	s.t.Helper()
	return s.Run("ovs-vsctl", args...)
}

// Ofctl runs ovs-ofctl with OpenFlow 1.5 and returns its output.
func (s *Switch) Ofctl(args ...string) string {
	s.t.Helper()
	return s.Run("ovs-ofctl", append([]string{"-O", "OpenFlow15"}, args...)...)
}

// Appctl runs ovs-appctl against ovs-vswitchd and returns its output.
func (s *Switch) Appctl(args ...string) string {
	s.t.Helper()
	return s.Run("ovs-appctl", args...)
}

// Run runs a program in the namespace and returns its trimmed standard output.
func (s *Switch) Run(name string, args ...string) string {
	s.t.Helper()
	out, err := s.Try(name, args...)
	if err != nil {
		s.t.Fatal(err)
	}
	return out
}

// Try is Run for a program that may fail.
func (s *Switch) Try(name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := s.command(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := s.Do(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return "", fmt.Errorf("%v: %w: %s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Eventually waits for a condition, and fails the test if it does not come.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
