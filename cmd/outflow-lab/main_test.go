package main

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outflow-io/outflow/test/lab"
)

// Each call is a process of its own, as it is for a user.
func TestCommands(t *testing.T) {
	// Borrowing a lab builds the programs, and keeps the tests of other packages waiting.
	programs := lab.ForTest(t, lab.Options{WithoutOutflow: true, Nodes: 1}).Programs
	command := func(line string, more ...string) *exec.Cmd {
		return exec.Command(filepath.Join(programs, "outflow-lab"), append(strings.Fields(line), more...)...)
	}
	check := func(cmd *exec.Cmd, status int, text string) error {
		out, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(string(out), text) {
			return fmt.Errorf("%v: status %d and %q, want %d and %q", cmd.Args[1:], got, out, status, text)
		}
		return nil
	}
	expect := func(line string, status int, text string) {
		t.Helper()
		lab.Require(t, check(command(line), status, text))
	}

	expect("up", 1, "already up")
	expect("down", 0, "")
	expect("down", 0, "")
	expect("stop node1", 1, "no lab is up")
	expect("up --nodes 0", 1, "1 to 63")
	expect("up --datapath dpdk", 1, "auto, system or netdev")
	expect("up --kube-proxy ipvs", 1, "iptables or nftables")
	expect("up --nodes 2 --without-outflow", 0, "node1, node2")

	expect("pod add shop/web --node node2 --labels app=web,tier=1 --status-delay 100ms", 0, "198.18.2.2\nfd00:2::2\n")
	expect("pod add shop/web --node node2", 1, "already exists")
	expect("pod add shop/db --node 1", 0, "198.18.1.2")
	expect("pod add shop/lost --node node3", 1, "no node")
	expect("pod add web --node node1", 1, "NAMESPACE/NAME")
	lab.Require(t, lab.Wait(t.Context(), 20*time.Second, func(context.Context) error {
		return check(command("kubectl get pod -n shop -l app=web,tier=1 -o wide"), 0, "198.18.2.2")
	}))

	expect("exec shop/web -- curl -s 203.0.113.10", 0, "192.0.2.2")
	expect("exec node1 -- ovs-vsctl get-ssl", 0, "")
	expect("exec node3 -- true", 1, "no host")
	lab.Require(t, check(command("exec outside -- sh -c", "exit 7"), 7, ""))
	expect("kubectl get node node3", 1, "NotFound")
	apply := command("kubectl apply -f -")
	apply.Stdin = strings.NewReader("apiVersion: v1\nkind: Namespace\nmetadata: {name: piped}")
	lab.Require(t, check(apply, 0, "namespace/piped created"))

	expect("pid node1/agent", 1, "not a running program")
	expect("stop node1/disk", 1, "nodeN/link")

	sleeper := command("exec shop/web -- sh -c", "echo started; exec sleep 600")
	out, err := sleeper.StdoutPipe()
	lab.Require(t, err)
	lab.Require(t, sleeper.Start())
	bufio.NewScanner(out).Scan()
	expect("stop node2", 0, "")
	if err := sleeper.Wait(); sleeper.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Errorf("a power loss ends a pod's process with %v", err)
	}
	expect("pod del shop/web", 0, "")
	expect("start node2", 0, "")
	expect("pod del shop/web", 1, "no pod")
}
