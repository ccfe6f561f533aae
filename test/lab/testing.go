package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

const queueFile = "/run/outflow-lab.lock"

// Borrow builds a lab for this process alone, and returns the function that removes it. It waits
// for other borrowers, such as the tests of another package. If this process dies first, the next
// lab to be built clears this one away.
func Borrow(ctx context.Context, options Options) (l *Lab, giveBack func() error, err error) {
	if err := options.checkMachine(); err != nil {
		return nil, nil, err
	}
	held, err := lock(queueFile)
	if err != nil {
		return nil, nil, err
	}
	if l, err = up(ctx, options, identify(os.Getpid())); err != nil {
		return nil, nil, errors.Join(err, held.Close())
	}
	return l, func() error { return errors.Join(Down(), held.Close()) }, nil
}

// ForTest borrows a lab until the test ends, and logs its state if the test fails.
func ForTest(t testing.TB, options Options) *Lab {
	t.Helper()
	l, giveBack, err := Borrow(t.Context(), options)
	Require(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(l.Describe(context.Background()))
		}
		if err := giveBack(); err != nil {
			t.Error(err)
		}
	})
	return l
}

// Require ends a test on an error. A missing prerequisite skips it, except in CI.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrPrerequisite) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Describe returns what helps to find a fault: Outflow's objects, the ends of the logs, and each
// node's flows and rules.
func (l *Lab) Describe(ctx context.Context) string {
	var text strings.Builder
	section := func(title, body string, err error) {
		if err != nil {
			body += err.Error()
		}
		fmt.Fprintf(&text, "\n==== %s\n%s\n", title, tail(body, 250))
	}
	objects, err := Output(l.Kubectl(ctx, "get", "egw,egp,egcp,ega,egt", "--all-namespaces", "-o", "wide", "--request-timeout=10s"))
	section("objects", objects, err)
	section(Controller, logTail(Controller, 25), nil)
	for _, node := range l.NodeNames() {
		section(node+"/agent", logTail(node+"/agent", 25), nil)
		section(node+"/"+vswitchd, logTail(node+"/"+vswitchd, 8), nil)
		if !Netns(node).Exists() {
			continue
		}
		for _, command := range []string{
			"ovs-ofctl -O OpenFlow15 --timeout=10 --names dump-flows br-outflow",
			"ovs-ofctl -O OpenFlow15 --timeout=10 --names dump-groups br-outflow",
			"nft list table inet outflow",
		} {
			out, err := l.Run(ctx, node, strings.Fields(command)...)
			section(node+": "+command, out, err)
		}
	}
	return text.String()
}

func logTail(name string, lines int) string {
	log, _ := os.ReadFile(LogFile(name)) // it has never run
	return tail(string(log), lines)
}

func tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
