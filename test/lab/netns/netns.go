// Package netns runs code and programs inside named network namespaces.
package netns

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const dir = "/run/netns"

// A process is in the namespace of its first thread. Keeping that thread for the main goroutine
// means that Do never makes the whole process look like a member of a namespace.
func init() { runtime.LockOSThread() }

// Namespace is a network namespace, by the name that `ip netns` lists.
type Namespace string

// List returns the namespaces whose names start with prefix.
func List(prefix string) []Namespace {
	entries, _ := os.ReadDir(dir) // no directory, no namespaces
	var all []Namespace
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			all = append(all, Namespace(entry.Name()))
		}
	}
	return all
}

// Path is the file that holds the namespace.
func (ns Namespace) Path() string { return filepath.Join(dir, string(ns)) }

// Exists reports whether the namespace is there.
func (ns Namespace) Exists() bool {
	_, err := os.Stat(ns.Path())
	return err == nil
}

// Create makes the namespace. Its IPv6 addresses will be usable at once, with no duplicate detection.
func (ns Namespace) Create() error {
	if out, err := exec.Command("ip", "netns", "add", string(ns)).CombinedOutput(); err != nil {
		return fmt.Errorf("create namespace %s: %w: %s", ns, err, out)
	}
	return ns.Sysctl("ipv6/conf/all/accept_dad=0", "ipv6/conf/default/accept_dad=0")
}

// Delete removes the namespace's name, if it has one. The kernel frees it when its last user goes.
func (ns Namespace) Delete() error {
	_ = unix.Unmount(ns.Path(), unix.MNT_DETACH) // if it stays mounted, removing fails
	return os.RemoveAll(ns.Path())
}

// Do calls f on a thread inside the namespace. Sockets that f opens and programs that it starts
// stay there. Goroutines that it starts are outside.
func (ns Namespace) Do(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		if err := ns.enter(); err != nil {
			result <- fmt.Errorf("enter namespace %s: %w", ns, err)
			return
		}
		result <- f()
	}()
	return <-result
}

func (ns Namespace) enter() error {
	fd, err := unix.Open(ns.Path(), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Setns(fd, unix.CLONE_NEWNET)
}

// Get is Do for a function with a result.
func Get[T any](ns Namespace, f func() (T, error)) (result T, err error) {
	err = ns.Do(func() error {
		result, err = f()
		return err
	})
	return result, err
}

// Dial connects from inside the namespace. The address must be numeric.
func (ns Namespace) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return Get(ns, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// Sysctl applies settings such as "ipv4/ip_forward=1". Their names are under /proc/sys/net.
func (ns Namespace) Sysctl(settings ...string) error {
	return ns.Do(func() error {
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			if err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0); err != nil {
				return err
			}
		}
		return nil
	})
}

// Processes returns the ids of the processes that are in any of the namespaces.
func Processes(namespaces ...Namespace) []int {
	links := map[string]bool{}
	for _, ns := range namespaces {
		var stat unix.Stat_t
		var fs unix.Statfs_t
		if unix.Stat(ns.Path(), &stat) == nil && unix.Statfs(ns.Path(), &fs) == nil && fs.Type == unix.NSFS_MAGIC {
			links[fmt.Sprintf("net:[%d]", stat.Ino)] = true
		}
	}
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if link, _ := os.Readlink("/proc/" + entry.Name() + "/ns/net"); links[link] {
			pids = append(pids, pid)
		}
	}
	return pids
}
