package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/test/lab"
	"github.com/outflow-io/outflow/test/lab/traffic"
)

const tunedInterval = 20 * time.Millisecond

// web is a pod on node1, whose address either gateway can hold.
type web struct {
	cluster
	pod *lab.Pod
}

func newWeb(c cluster) web {
	c.openGateway(gatewayWith("main", v1beta1.PoolRanges{IPv4: []string{"192.0.2.128"}, IPv6: []string{"2001:db8::1:1"}}), gateways...)
	c.create(policyFor("default", "web"))
	return web{c, c.pod("default", "web", "node1", app("web"))}
}

func (w web) part(name string, measure func(web)) {
	w.cluster.part(name, func(c cluster) { measure(web{c, w.pod}) })
}

// holder waits until the address has a standby, and the sessions run at their quick pace.
func (w web) holder() string {
	w.gatewaysUp(gateways...)
	w.awaitLists(func(nodes []string) bool { return len(nodes) == 2 })
	holder := w.ready(policyFor("default", "web")).Node
	w.hold(1200 * time.Millisecond) // A session leaves its slow pace with its next packet.
	return holder
}

// outages returns the longest silence in each family, for n faults of the holder.
func (w web) outages(n int, fault, mend func(holder string)) map[lab.Family]samples[seconds] {
	silences := map[lab.Family]samples[seconds]{}
	for range n {
		holder, streams := w.holder(), map[lab.Family]*traffic.Stream{}
		for _, family := range w.Families {
			streams[family] = w.stream(w.pod, family)
		}
		fault(holder)
		for family, stream := range streams {
			silences[family] = append(silences[family], w.silence(stream))
		}
		mend(holder)
	}
	return silences
}

func (w web) stop(parts ...string) {
	for _, part := range parts {
		w.must(w.Stop(part))
	}
}

func (w web) start(parts ...string) {
	for _, part := range parts {
		w.must(w.Start(w.ctx(), part))
	}
}

func (w web) powerLosses(n int) map[lab.Family]samples[seconds] {
	return w.outages(n, func(holder string) { w.stop(holder) }, func(holder string) { w.must(w.BootNode(w.ctx(), holder, lab.Boot{})) })
}

func (w web) printSilences(measure string, silences map[lab.Family]samples[seconds], peer, limit seconds) {
	for _, family := range w.Families {
		r := row{fmt.Sprintf("%s, %v", measure, family), silences[family], "", "max " + atMost(silences[family].worst(), limit)}
		if peer > 0 {
			r.against = fmt.Sprint("Spidernet, quoted, not measured here: ", peer)
		}
		r.print()
	}
}

// move changes the holder's Node, and lasts until the old holder has stopped translating.
func (w web) move(change func(node string)) func(string) {
	return func(holder string) {
		change(holder)
		w.awaitLists(func(nodes []string) bool { return len(nodes) > 0 && nodes[0] != holder })
		w.hold(plan.Linger + 800*time.Millisecond)
	}
}

func BenchmarkFailover(b *testing.B) {
	w := newWeb(newCluster(b, lab.Options{}))
	table("Failover: the longest silence in a stream of 1 ms")
	w.part("power", func(w web) { w.printSilences("Power loss of the holder", w.powerLosses(4), 49, 350*ms) })
	w.part("drain", func(w web) {
		w.printSilences("Drain of the holder", w.outages(3,
			w.move(func(node string) { w.setDrain(node, "true") }), func(node string) { w.setDrain(node, "") }), 0, 50*ms)
	})
	w.part("label", func(w web) {
		w.printSilences("The holder loses its label", w.outages(3,
			w.move(func(node string) { w.setEgress(node, "") }), func(node string) { w.setEgress(node, "true") }), 0, 50*ms)
	})
	w.part("alone", func(w web) {
		w.printSilences("Power loss, with API server and controller down", w.outages(2,
			func(holder string) { w.stop(lab.Controller, lab.APIServer, holder) },
			func(holder string) { w.start(lab.APIServer, lab.Controller, holder) }), 0, 350*ms)
	})
}

func BenchmarkFailoverTuned(b *testing.B) {
	flag := fmt.Sprint("--bfd-interval=", tunedInterval)
	w := newWeb(newCluster(b, lab.Options{AgentArgs: []string{flag}}))
	table("Failover with `" + flag + "`")
	w.printSilences("Power loss of the holder", w.powerLosses(3), 1.8, 100*ms)
}

// BenchmarkRepair times each damage from before its command until the node lists as it did before.
// That includes one listing, which is printed too.
func BenchmarkRepair(b *testing.B) {
	w := newWeb(newCluster(b, lab.Options{}))
	w.holder()
	table("Repair of what another program changes")
	var intact []string
	listing := timed(func() {
		var err error
		intact, err = w.DatapathOf(w.ctx(), "node1")
		w.must(err)
	})
	for _, damage := range lab.Damages {
		took := timed(func() {
			w.on("node1", damage.Command)
			w.eventually(func(ctx context.Context) error {
				now, err := w.DatapathOf(ctx, "node1")
				if err != nil || slices.Equal(now, intact) {
					return err
				}
				return fmt.Errorf("%s is not repaired:\n%s", damage.Name, cmp.Diff(intact, now))
			})
		})
		row{damage.Name, took, "", atMost(took, 1)}.print()
		w.seenAs(w.pod)
	}
	row{measure: "One listing, which each of these includes", result: listing}.print()
}

// BenchmarkSoak keeps every core busy for ten minutes, and counts the sessions that fail.
func BenchmarkSoak(b *testing.B) {
	if os.Getenv("SOAK") == "" {
		b.Skip("it takes ten minutes; SOAK=1 runs it")
	}
	w := newWeb(newCluster(b, lab.Options{}))
	holder := w.holder()
	flaps := func() (total count) {
		for _, node := range w.NodeNames() {
			for _, field := range strings.Fields(w.on(node, "ovs-vsctl --bare --columns=bfd_status list interface")) {
				var n int
				_, _ = fmt.Sscanf(field, "flap_count=%d", &n) // The other fields count nothing.
				total += count(n)
			}
		}
		return total
	}
	ctx, stop := context.WithCancel(w.ctx())
	defer stop()
	for range runtime.NumCPU() {
		spinner := exec.CommandContext(ctx, "sha256sum", "/dev/zero")
		spinner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		w.must(spinner.Start())
		go spinner.Wait() //nolint:errcheck // It is killed.
	}
	before, stream := flaps(), w.stream(w.pod, lab.IPv4)
	w.hold(10 * time.Minute)
	table("Ten minutes with a busy process for each core")
	flapped := flaps() - before
	row{"Changes of a BFD session's state", flapped, "", atMost(flapped, 0)}.print()
	row{measure: "Longest silence", result: w.silence(stream)}.print()
	if now := w.holder(); now != holder {
		b.Errorf("the address has moved from %s to %s", holder, now)
	}
}
