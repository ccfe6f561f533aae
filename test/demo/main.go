// Command demo shows Outflow at work in the lab, and fails if a step is not what it says.
// `make demo` runs it from the module's root.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// Each pod has a policy of the same name in the examples.
const (
	payments = "shop/payments"
	feed     = "shop/feed"
	podNode  = "node1"
)

var (
	server       = lab.Servers[0].IPv4
	egressIP     = netip.MustParseAddr("192.0.2.130")
	gatewayNodes = []string{"node2", "node3"}
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	say("Building three nodes in network namespaces, each with Open vSwitch and an agent.")
	l, giveBack, err := lab.Borrow(ctx, lab.Options{})
	if err != nil {
		return err
	}
	defer func() {
		say("Removing the lab.")
		err = errors.Join(err, giveBack())
	}()

	d := &demo{Lab: l}
	for _, step := range []func(context.Context) error{d.before, d.apply, d.after, d.flows, d.failover, d.noGateway, d.noLeak} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

type demo struct {
	*lab.Lab
	outside         *lab.Recorder
	holder, standby string
}

func (d *demo) before(ctx context.Context) error {
	say("Two pods start on %s. With no policy, a server outside sees their node's address.", podNode)
	for _, name := range []string{payments, feed} {
		spec := lab.PodSpec{Name: name, Node: podNode}
		spec.Labels = map[string]string{"app": spec.Key().Name}
		if _, err := d.AddPod(ctx, spec); err != nil {
			return err
		}
		if err := d.showSource(ctx, name, lab.NodeIP(podNode).IPv4); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) apply(ctx context.Context) error {
	say("Two nodes become gateways, and each pod gets a policy: Drop for one, NodeSNAT for the other.")
	for _, command := range []string{
		"label node node2 node3 egress=true",
		"apply -f examples/gateway.yaml -f examples/policy.yaml -f examples/policy-nodesnat.yaml",
		"wait -n shop egresspolicy --all --for=condition=Ready --timeout=" + lab.Scale(time.Minute).String(),
		"get -n shop egresspolicy",
	} {
		if err := d.showKubectl(ctx, command); err != nil {
			return err
		}
	}
	status, err := d.status(ctx, payments)
	if err != nil {
		return err
	}
	i := slices.Index(gatewayNodes, status.Node)
	if i < 0 {
		return fmt.Errorf("%s is held by %q, which is no gateway node", egressIP, status.Node)
	}
	d.holder, d.standby = gatewayNodes[i], gatewayNodes[1-i]
	d.outside, err = d.Record(payments)
	return err
}

func (d *demo) after(ctx context.Context) error {
	say("Now each pod leaves with its policy's address.")
	status, err := d.status(ctx, feed)
	if err != nil {
		return err
	}
	allocated, err := netip.ParseAddr(status.EIP.IPv4)
	return errors.Join(err, d.showSource(ctx, payments, egressIP), d.showSource(ctx, feed, allocated))
}

func (d *demo) flows(ctx context.Context) error {
	say("On %s, these flows took the packets from pod to policy to tunnel.", podNode)
	if err := d.showUsedFlows(ctx, podNode, "group:"); err != nil {
		return err
	}
	say("On %s, which holds %s, these translated them.", d.holder, egressIP)
	return d.showUsedFlows(ctx, d.holder, "nat(src="+egressIP.String())
}

func (d *demo) failover(ctx context.Context) error {
	say("%s loses power while the pod sends a probe every millisecond and has a TCP connection open.", d.holder)
	ctx, cancel := context.WithTimeout(ctx, lab.Scale(30*time.Second))
	defer cancel()
	probe := traffic.Probe{From: lab.Netns(payments), To: server, Protocol: traffic.TCP}
	conn, err := probe.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Ask(ctx); err != nil {
		return err
	}
	stream, err := probe.Stream(ctx, lab.Scale(time.Millisecond))
	if err != nil {
		return err
	}
	err = errors.Join(stream.Flowing(ctx), d.powerOff(d.holder), stream.Flowing(ctx))
	report := stream.Stop(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(report.Sources, []netip.Addr{egressIP}) {
		return fmt.Errorf("the address has changed: %v", report)
	}
	if _, err := conn.Ask(ctx); err != nil {
		return fmt.Errorf("the TCP connection is lost: %w", err)
	}
	say("%s has taken over after %v of silence. The address is the same, and the TCP connection lives.",
		d.standby, report.Silence.Round(time.Millisecond))
	return d.showSource(ctx, payments, egressIP)
}

func (d *demo) noGateway(ctx context.Context) error {
	say("%s loses power too. With no gateway left, NodeSNAT leaves with the node's address and Drop drops.", d.standby)
	if err := d.powerOff(d.standby); err != nil {
		return err
	}
	node := lab.NodeIP(podNode).IPv4
	if err := awaitSource(ctx, feed, node); err != nil {
		return err
	}
	return errors.Join(d.showSource(ctx, feed, node), d.showNoAnswer(ctx, payments))
}

func (d *demo) noLeak(context.Context) error {
	defer d.outside.Close()
	sources, err := d.outside.Sources(payments)
	if err != nil {
		return err
	}
	if !slices.Equal(sources, []netip.Addr{egressIP}) {
		return fmt.Errorf("the packets of %s have arrived from %v", payments, sources)
	}
	say("The outside recorded every packet. Since its policy was Ready, those of %s all came from %s.", payments, egressIP)
	return nil
}
