package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// say explains a step.
func say(format string, args ...any) { fmt.Printf("\n# "+format+"\n", args...) }

// show prints a command as one would type it, and its output.
func show(command string, output ...string) {
	fmt.Println("$ outflow-lab", command)
	for line := range strings.Lines(strings.TrimSpace(strings.Join(output, "\n"))) {
		fmt.Println("   ", strings.TrimSpace(line))
	}
}

func (d *demo) showKubectl(ctx context.Context, command string) error {
	out, err := lab.Output(d.Kubectl(ctx, strings.Fields(command)...))
	show("kubectl "+command, out)
	return err
}

func (d *demo) status(ctx context.Context, name string) (v1beta1.PolicyStatus, error) {
	var policy v1beta1.EgressPolicy
	err := d.Client.Get(ctx, lab.PodSpec{Name: name}.Key(), &policy)
	return policy.Status, err
}

func (d *demo) powerOff(node string) error {
	show("stop " + node)
	return d.Stop(node)
}

// curl asks the server, from a pod, which source it sees.
func (d *demo) curl(ctx context.Context, pod string, seconds int) (command, answer string, err error) {
	command = fmt.Sprintf("curl -sm%d %s", seconds*lab.Slowdown(), server)
	answer, err = d.Run(ctx, pod, strings.Fields(command)...)
	return "exec " + pod + " -- " + command, strings.TrimSpace(answer), err
}

func (d *demo) showSource(ctx context.Context, pod string, want netip.Addr) error {
	command, answer, err := d.curl(ctx, pod, 5)
	show(command, answer)
	if err == nil && answer != want.String() {
		return fmt.Errorf("%s leaves as %s, not %s", pod, answer, want)
	}
	return err
}

func (d *demo) showNoAnswer(ctx context.Context, pod string) error {
	const timedOut = 28 // curl's exit status
	command, answer, err := d.curl(ctx, pod, 1)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != timedOut {
		return errors.Join(fmt.Errorf("%s is not dropped: the answer is %q", pod, answer), err)
	}
	show(command, "(no answer)")
	return nil
}

func awaitSource(ctx context.Context, pod string, want netip.Addr) error {
	return lab.Wait(ctx, 20*time.Second, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, lab.Scale(200*time.Millisecond))
		defer cancel()
		got, err := traffic.Probe{From: lab.Netns(pod), To: server, Protocol: traffic.UDP}.Source(ctx)
		if err == nil && got != want {
			return fmt.Errorf("%s leaves as %s, not %s", pod, got, want)
		}
		return err
	})
}

var (
	clutter = regexp.MustCompile(`(duration|n_bytes|idle_age|hard_age)=[^ ]+ |reset_counts `)
	// Flows that have seen no packet, that carry BFD, or that drop the host's own multicast.
	beside = regexp.MustCompile(`n_packets=0,|"wire-|priority=0 actions=drop`)
)

// showUsedFlows waits until a flow that has some text has counted a packet, and prints all that have.
func (d *demo) showUsedFlows(ctx context.Context, node, key string) error {
	const command = "ovs-ofctl -O OpenFlow15 --names dump-flows br-outflow"
	return lab.Wait(ctx, 20*time.Second, func(ctx context.Context) error {
		out, err := d.Run(ctx, node, strings.Fields(command)...)
		if err != nil {
			return err
		}
		used := slices.DeleteFunc(strings.Split(clutter.ReplaceAllString(out, ""), "\n"), beside.MatchString)
		if !strings.Contains(strings.Join(used, "\n"), key) {
			return fmt.Errorf("on %s no flow with %q has counted a packet:\n%s", node, key, out)
		}
		show("exec "+node+" -- "+command+"   # the flows that were used", used...)
		return nil
	})
}
