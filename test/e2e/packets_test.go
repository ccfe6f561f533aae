package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

// Waits for an answer, before scaling: one that must come, and one that may not.
const (
	answerTimeout  = 5 * time.Second
	silenceTimeout = 150 * time.Millisecond
)

// path is a set of probes from one host to one server: by default TCP, UDP and ICMP, in each of the
// cluster's families, to the first server outside. Its checks end the test when they fail.
//
//	c.from("shop/web").to(lab.Servers[1]).by(traffic.UDP).seenAs(address)
type path struct {
	c         *cluster
	host      string
	server    lab.Addrs
	families  []lab.Family
	protocols []traffic.Protocol
	template  traffic.Probe
}

func (c *cluster) from(host string) path {
	return path{c: c, host: host, server: lab.Servers[0], families: c.Families, protocols: traffic.Protocols}
}

func (p path) to(server lab.Addrs) path              { p.server = server; return p }
func (p path) in(families ...lab.Family) path        { p.families = families; return p }
func (p path) by(protocols ...traffic.Protocol) path { p.protocols = protocols; return p }
func (p path) port(port uint16) path                 { p.template.Port = port; return p }
func (p path) size(bytes int) path                   { p.template.Size = bytes; return p }

func (p path) probes() []traffic.Probe {
	var probes []traffic.Probe
	for _, family := range p.families {
		for _, protocol := range p.protocols {
			probe := p.template
			probe.From, probe.To, probe.Protocol = lab.Netns(p.host), p.server.In(family), protocol
			probes = append(probes, probe)
		}
	}
	return probes
}

// check sends all probes at once. For a family that want has no address in, no answer must come.
func (p path) check(ctx context.Context, timeout time.Duration, want lab.Addrs) error {
	ctx, cancel := context.WithTimeout(ctx, lab.Scale(timeout))
	defer cancel()
	probes := p.probes()
	errs := make([]error, len(probes))
	var group sync.WaitGroup
	for i, probe := range probes {
		group.Go(func() {
			got, err := probe.Source(ctx)
			switch want := want.In(lab.FamilyOf(probe.To)); {
			case got == want:
			case err != nil:
				errs[i] = fmt.Errorf("%s, %v: %w; want to be seen as %v", p.host, probe, err, want)
			case !want.IsValid():
				errs[i] = fmt.Errorf("%s, %v: seen as %v; want no answer", p.host, probe, got)
			default:
				errs[i] = fmt.Errorf("%s, %v: seen as %v, want %v", p.host, probe, got, want)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// seenAs checks, with one try, the source that the server sees.
func (p path) seenAs(want lab.Addrs) {
	p.c.t.Helper()
	p.c.must(p.check(p.c.t.Context(), answerTimeout, want))
}

// soonSeenAs waits until the server sees a source.
func (p path) soonSeenAs(want lab.Addrs) {
	p.c.t.Helper()
	timeout := silenceTimeout
	p.c.eventually(func(ctx context.Context) error {
		defer func() { timeout = min(timeout*3/2, answerTimeout) }()
		return p.check(ctx, timeout, want)
	})
}

// dropped checks, with one try, that no probe of a pod is answered or even arrives outside.
func (p path) dropped() {
	p.c.t.Helper()
	p.c.must(p.checkDropped(p.c.t.Context()))
}

// soonDropped waits until dropped holds.
func (p path) soonDropped() {
	p.c.t.Helper()
	p.c.eventually(p.checkDropped)
}

func (p path) checkDropped(ctx context.Context) error {
	r, err := p.c.Record(p.host)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := p.check(ctx, silenceTimeout, lab.Addrs{}); err != nil {
		return err
	}
	sources, err := r.Sources(p.host)
	sources = slices.DeleteFunc(sources, func(a netip.Addr) bool { return !slices.Contains(p.families, lab.FamilyOf(a)) })
	if len(sources) > 0 {
		return fmt.Errorf("%s: packets arrive from %v; want none", p.host, sources)
	}
	return err
}

// connect opens a lasting connection for each probe, and makes one round trip on it.
func (p path) connect() []*traffic.Conn {
	p.c.t.Helper()
	ctx, cancel := context.WithTimeout(p.c.t.Context(), lab.Scale(answerTimeout))
	defer cancel()
	var conns []*traffic.Conn
	for _, probe := range p.probes() {
		conn, err := probe.Dial(ctx)
		p.c.must(err)
		p.c.t.Cleanup(func() { conn.Close() })
		_, err = conn.Ask(ctx)
		p.c.must(err)
		conns = append(conns, conn)
	}
	return conns
}

// stillSeenAs makes one more round trip on each connection.
func (c *cluster) stillSeenAs(conns []*traffic.Conn, want lab.Addrs) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), lab.Scale(patience))
	defer cancel()
	for _, conn := range conns {
		source, err := conn.Ask(ctx)
		c.must(err)
		if got := source.Addr(); got != want.In(lab.FamilyOf(got)) {
			c.t.Errorf("the connection to %v is seen as %v, want %v", conn.RemoteAddr(), got, want)
		}
	}
}

// streams starts a UDP stream in each family, and waits until all flow. They end with the test.
func (p path) streams(interval time.Duration) []*traffic.Stream {
	p.c.t.Helper()
	ctx, cancel := context.WithTimeout(p.c.t.Context(), lab.Scale(patience))
	defer cancel()
	var streams []*traffic.Stream
	for _, probe := range p.by(traffic.UDP).probes() {
		stream, err := probe.Stream(p.c.t.Context(), lab.Scale(interval))
		p.c.must(err)
		p.c.t.Cleanup(func() { stream.Stop(p.c.t.Context()) })
		p.c.must(stream.Flowing(ctx))
		streams = append(streams, stream)
	}
	return streams
}

// serve answers probes on a host's addresses until the test ends.
func (c *cluster) serve(host string, at lab.Addrs) {
	c.t.Helper()
	server, err := traffic.Serve(lab.Netns(host), at.Each(c.Families)...)
	c.must(err)
	c.t.Cleanup(server.Close)
}

// recording has every packet that has reached the outside since it began.
type recording struct {
	*lab.Recorder
	c *cluster
}

// record starts a recording that follows some pods.
func (c *cluster) record(pods ...string) recording {
	c.t.Helper()
	r, err := c.Record(pods...)
	c.must(err)
	c.t.Cleanup(r.Close)
	return recording{r, c}
}

// sawOnly checks that no packet of a pod has arrived with any other source than these.
func (r recording) sawOnly(pod string, allowed ...lab.Addrs) {
	r.c.t.Helper()
	sources, err := r.Sources(pod)
	r.c.must(err)
	for _, source := range sources {
		if !slices.ContainsFunc(allowed, func(a lab.Addrs) bool { return a.In(lab.FamilyOf(source)) == source }) {
			r.c.t.Errorf("%s has leaked: its packets arrived from %v, and only %v may", pod, source, allowed)
		}
	}
}

// watchBridge returns a function that says whether a pod's node has since sent any packet from or
// to that pod into Outflow's bridge.
func (c *cluster) watchBridge(pod *lab.Pod) (entered func() bool) {
	c.t.Helper()
	table := "inet watch_" + pod.Sandbox
	c.must(lab.NFT(pod.Node, fmt.Sprintf(`
		table %s {
			chain postrouting {
				type filter hook postrouting priority 0
				oifname != "outflow*" return
				ip saddr %s counter
				ip daddr %[2]s counter
				ip6 saddr %s counter
				ip6 daddr %[3]s counter
			}
		}`, table, pod.IP.IPv4, pod.IP.IPv6)))
	c.t.Cleanup(func() { _ = lab.NFT(pod.Node, "delete table "+table) }) // a reboot may have done it
	return func() bool {
		c.t.Helper()
		rules := c.on(pod.Node, "nft list table "+table)
		return strings.Count(rules, "packets 0 ") != strings.Count(rules, "packets ")
	}
}
