// Package nettest runs tests in network namespaces of their own, against the real kernel.
package nettest

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netns"
)

const (
	insideVariable = "NETTEST_INSIDE"
	patience       = 30 * time.Second
)

// Isolate runs a top-level test again, in parallel with others, as a process with new network and
// mount namespaces. It returns true in that process, where /run is empty and "ip netns" is private.
//
//	if !nettest.Isolate(t) {
//		return
//	}
//
// Without root, ip or one of the tools, it skips the test, or fails it when CI=true.
func Isolate(t *testing.T, tools ...string) bool {
	t.Helper()
	if os.Getenv(insideVariable) == t.Name() {
		if err := syscall.Mount("none", "/run", "tmpfs", 0, ""); err != nil {
			t.Fatalf("mount /run: %v", err)
		}
		Sh(t, noDAD+"; ip link set lo up")
		return true
	}
	require(t, os.Geteuid() == 0, "root")
	for _, tool := range append(tools, "ip") {
		_, err := exec.LookPath(tool)
		require(t, err == nil, tool)
	}
	t.Parallel()
	args := []string{"-test.v", "-test.timeout=4m", "-test.run=^" + regexp.QuoteMeta(t.Name()) + "$"}
	for _, arg := range os.Args[1:] {
		if strings.HasPrefix(arg, "-test.gocoverdir=") {
			args = append(args, arg)
		}
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), insideVariable+"="+t.Name())
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(out), "--- SKIP: "+t.Name()+" ") {
		t.SkipNow()
	}
	return false
}

func require(t *testing.T, have bool, what string) {
	t.Helper()
	if have {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// noDAD makes IPv6 addresses usable at once.
const noDAD = "echo 0 | tee /proc/sys/net/ipv6/conf/{all,default}/accept_dad >/dev/null"

// functions are for the scripts of Sh.
const functions = `
on() { ip netns exec "$@"; }
host() { ip netns add $1; on $1 bash -c '` + noDAD + `; ip link set lo up'; }
wire() { ip link add $1 type veth peer name $3 netns $2; ip link set $1 up; ip -n $2 link set $3 up; }
`

// Sh runs a bash script, which must succeed, and returns its output. The script may use
// "host NAME" to make a namespace, "wire LINK NAME PEER" to connect to one, and "on NAME COMMAND".
func Sh(t testing.TB, script string) string {
	t.Helper()
	if os.Getenv(insideVariable) == "" {
		t.Fatal("nettest.Sh would run on the machine itself: call Isolate first")
	}
	out, err := exec.CommandContext(t.Context(), "bash", "-euc", functions+script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// In runs f in a namespace that "host" made. Sockets that it opens stay there.
func In(t testing.TB, host string, f func() error) {
	t.Helper()
	home, err := netns.Get()
	if err != nil {
		t.Fatal(err)
	}
	defer home.Close()
	there, err := netns.GetFromName(host)
	if err != nil {
		t.Fatal(err)
	}
	defer there.Close()
	runtime.LockOSThread()
	if err = netns.Set(there); err == nil {
		err = f()
	}
	if netns.Set(home) == nil {
		runtime.UnlockOSThread()
	}
	if err != nil {
		t.Fatalf("in %s: %v", host, err)
	}
}

// Echo answers each UDP datagram to an address and port of host with the address that it came from.
func Echo(t testing.TB, host, address string) {
	t.Helper()
	var conn *net.UDPConn
	In(t, host, func() (err error) {
		conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
		return err
	})
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for {
			_, from, err := conn.ReadFromUDPAddrPort(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = conn.WriteToUDPAddrPort([]byte(from.Addr().String()), from)
		}
	}()
}

// Ask sends one datagram from host to an Echo, and returns its answer, or "" after 200 ms.
func Ask(t testing.TB, host, address string) string {
	t.Helper()
	var conn *net.UDPConn
	In(t, host, func() (err error) {
		conn, err = net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
		return err
	})
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(200 * time.Millisecond))
	_, _ = conn.Write([]byte("?"))
	answer := make([]byte, 64)
	n, _ := conn.Read(answer)
	return string(answer[:n])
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

// Alarm stands in for the loop that an applier wakes.
type Alarm chan struct{}

// NewAlarm returns an Alarm that has not rung.
func NewAlarm() Alarm { return make(Alarm, 1) }

// Ring is the wake function.
func (a Alarm) Ring() {
	select {
	case a <- struct{}{}:
	default:
	}
}

// Wait fails the test unless the alarm rings.
func (a Alarm) Wait(t testing.TB, why string) {
	t.Helper()
	select {
	case <-a:
	case <-time.After(patience):
		t.Fatalf("no wake-up after: %s", why)
	}
}

// Settle waits until the alarm has been still for a while, and reports whether it had rung.
func (a Alarm) Settle() (rang bool) {
	for {
		select {
		case <-a:
			rang = true
		case <-time.After(30 * time.Millisecond):
			return rang
		}
	}
}
