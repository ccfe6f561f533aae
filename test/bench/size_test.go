package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/test/lab"
)

// BenchmarkCluster grows one cluster from nothing to size.
func BenchmarkCluster(b *testing.B) {
	c := newBigCluster(b)
	table("An empty cluster")
	var empty cost
	c.part("policy", func(c cluster) {
		empty = c.oneMorePolicy("empty", 21)
		row{"Policy created → first packet with its address", empty.latency,
			spidernet(empty.latency.median(), 67*ms), atMost(empty.latency.median(), 30*ms)}.print()
		row{measure: "Agent CPU for one more policy", result: empty.cpu}.print()
	})
	row{measure: "Agent memory", result: c.largest(c.perNode("agent")...)}.print()
	c.part("pods", func(c cluster) { c.podAfterPod(100) })
	c.part("burst", cluster.burstOfPods)

	table("At size")
	c.createPods()
	everyPolicy := c.standIn(size)
	c.createAllPolicies(everyPolicy)
	c.quiet()
	c.part("idle", cluster.idle)
	c.part("memory", cluster.memories)
	c.part("policy", func(c cluster) { c.oneMorePolicy("size", 21).compare(empty) })
	c.part("pods", func(c cluster) { c.podAfterPod(21) })

	table("Width, at size")
	c.part("commands", cluster.commands)
	c.part("restart", cluster.restarts)
	c.part("relabel", cluster.relabelling)
	c.part("hops", cluster.gatewayPods)
	c.part("move", func(c cluster) { c.moveEveryAddress(everyPolicy) })
	c.part("namespaces", cluster.addressPerNamespace)
}

// BenchmarkTenfold compares 10,000 policies with 1,000. It has no pods but those that it probes from.
func BenchmarkTenfold(b *testing.B) {
	type figures struct {
		controllerStart, agentStart, latency, cpu seconds
		controller, agent                         memory
	}
	measure := func(policies int) (f figures) {
		b.Run(fmt.Sprint(policies), func(b *testing.B) {
			c := newBigCluster(b)
			c.createNamespaces(policies / policiesPerNamespace)
			agents := c.perNode("agent")
			for _, program := range append(agents, lab.Controller) {
				c.must(c.Stop(program))
			}
			c.storePolicies(policies)
			c.inParallel(len(agents), len(agents), func(i int) error { return c.Start(c.ctx(), agents[i]) })
			c.gatewaysUp(gateways...)
			c.must(c.Client.Delete(c.ctx(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: lab.SystemNamespace, Name: "outflow-controller"}}))
			c.must(c.Start(c.ctx(), lab.Controller))
			first := policyFor("default", "first") // While it waits for its lists, the controller is quiet too.
			c.create(first)
			c.ready(first)
			c.quiet()
			f.controllerStart = cpuOf(b, c.pid(lab.Controller))
			one := c.oneMorePolicy("more", 9)
			f.latency, f.cpu = one.latency.median(), one.cpu.median()
			f.controller, f.agent = c.largest(lab.Controller), c.largest(agents...)
			c.must(c.Stop("node2/agent"))
			f.agentStart = timed(func() { c.must(c.Start(c.ctx(), "node2/agent")) })
		})
		return f
	}
	small, large := measure(size), measure(10*size)
	if small.agentStart == 0 || large.agentStart == 0 {
		return // One was left out, or has failed.
	}
	table("Growth in the lab: 10,000 policies")
	growth("Controller CPU for its start", small.controllerStart, large.controllerStart)
	growth("Controller memory", small.controller.resident, large.controller.resident)
	growth("A gateway's agent: restart → ready", small.agentStart, large.agentStart)
	growth("Agent memory", small.agent.resident, large.agent.resident)
	steady("Policy created → first packet with its address", small.latency, large.latency)
	steady("Agent CPU for one more policy", small.cpu, large.cpu)
}

func newBigCluster(b *testing.B) cluster {
	c := newCluster(b, lab.Options{ControllerArgs: []string{"--pod-cidr=" + podNetwork.String()}})
	c.routePool(size + 200)
	c.openGateway(bigGateway(), gateways...)
	return c
}

// cost is that of one more policy. The CPU time is the busiest agent's, until the status is written.
type cost struct{ latency, cpu samples[seconds] }

func (c cluster) oneMorePolicy(namespace string, n int) (one cost) {
	var pods []*lab.Pod
	for i := range n {
		name := fmt.Sprint("app-", i)
		pods = append(pods, c.pod(namespace, name, "node1", app(name)))
	}
	c.quiet()
	for _, pod := range pods {
		policy, used := policyFor(namespace, pod.Key().Name), c.meter(c.perNode("agent")...)
		created, start := make(chan error, 1), time.Now()
		go func() { created <- c.Client.Create(c.ctx(), policy) }()
		one.latency = append(one.latency, c.proberOf(pod, pool).untilSeen(start))
		c.must(<-created)
		c.ready(policy)
		c.hold(150 * time.Millisecond) // for the annotations and the event
		one.cpu = append(one.cpu, used())
	}
	return one
}

func (one cost) compare(empty cost) {
	latency, cpu := one.latency.median(), one.cpu.median()
	row{"Policy created → first packet with its address", one.latency,
		against("empty cluster", latency, empty.latency.median()) + "; " + spidernet(latency, 4.1),
		atMost(over(latency, empty.latency.median()), 1.5)}.print()
	row{"Agent CPU for one more policy", one.cpu, spidernet(cpu, 2.1), atMost(cpu, 10*ms)}.print()
}

// addPods starts n covered pods, so many at a time. It returns how long Outflow's plugin ran in each
// CNI ADD, from its start to its exit, and words for how long the plugin before it did.
func (c cluster) addPods(n, width int) (ours samples[seconds], beside string) {
	policy := policyFor("default", "new")
	c.create(policy)
	c.ready(policy)
	pods, theirs := make([]*lab.Pod, n), samples[seconds]{}
	c.inParallel(n, width, func(i int) (err error) {
		pods[i], err = c.AddPod(c.ctx(), lab.PodSpec{Name: fmt.Sprint("default/new-", i), Node: "node1", Labels: app("new")})
		return err
	})
	for _, pod := range pods {
		if source := c.seenAs(pod); !pool.Contains(source) {
			c.b.Errorf("%s left as %v", pod.Name, source)
		}
		ours = append(ours, seconds(pod.PluginTimes[cni.PluginName].Seconds()))
		theirs = append(theirs, seconds(pod.PluginTimes[string(c.Plugin)].Seconds()))
	}
	c.inParallel(n, 16, func(i int) error { return c.DeletePod(c.ctx(), pods[i].Name) })
	c.must(c.Client.Delete(c.ctx(), policy))
	return ours, fmt.Sprintf("the bridge plugin: %v", theirs)
}

func (c cluster) podAfterPod(n int) {
	ours, beside := c.addPods(n, 1)
	row{"New pod covered: time added to CNI ADD", ours, beside + "; " + spidernet(ours.median(), 14*ms), atMost(ours.median(), 7*ms)}.print()
}

func (c cluster) burstOfPods() {
	ours, beside := c.addPods(100, 100)
	tail := ours.quantile(0.99)
	row{"The same, 100 pods at once", ours, beside + "; " + spidernet(tail, 1), "p99 " + atMost(tail, 25*ms)}.print()
}

func (c cluster) idle() {
	const window = 10 * time.Second
	c.quiet()
	c.hold(2 * time.Second) // for the last acknowledgements
	writes, agents, switches := c.writes(), c.meter(c.perNode("agent")...), c.meter(c.perNode("ovs-vswitchd")...)
	c.hold(window)
	agent, vswitchd := load(agents())/load(window.Seconds()), load(switches())/load(window.Seconds())
	row{"Idle agent", agent, fmt.Sprint("ovs-vswitchd: ", vswitchd), atMost(agent, 0.005)}.print()
	writes = c.writes() - writes
	row{"Idle: API writes to Outflow's resources", writes, "", atMost(writes, 0)}.print()
}

func (c cluster) memories() {
	agent, controller := c.largest(c.perNode("agent")...), c.largest(lab.Controller)
	row{"Agent memory", agent, spidernet(agent.resident, 67), atMost(agent.resident, 33)}.print()
	row{"Controller memory", controller, spidernet(controller.resident, 148), atMost(controller.resident, 70)}.print()
	row{measure: "ovs-vswitchd memory", result: c.largest(c.perNode("ovs-vswitchd")...)}.print()
}

// writes reads the API server's count of writes to Outflow's resources.
func (c cluster) writes() (total count) {
	config, err := lab.ConfigOf("admin")
	c.must(err)
	metrics, err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/metrics").DoRaw(c.ctx())
	c.must(err)
	for line := range strings.Lines(string(metrics)) {
		series, value, _ := strings.Cut(line, "} ")
		reads := strings.Contains(series, `verb="GET"`) || strings.Contains(series, `verb="LIST"`) || strings.Contains(series, `verb="WATCH"`)
		if strings.HasPrefix(series, "apiserver_request_total{") && strings.Contains(series, v1beta1.GroupVersion.Group) && !reads {
			var n float64
			_, err := fmt.Sscan(value, &n)
			c.must(err)
			total += count(n)
		}
	}
	return total
}

func (c cluster) createNamespaces(n int) {
	c.inParallel(n, 8, func(i int) error { return c.Client.Create(c.ctx(), nthNamespace(i)) })
}

// createAllPolicies creates them one after the other, as kubectl does.
func (c cluster) createAllPolicies(everyPolicy prober) {
	c.quiet()
	ready, used, start := c.watchReady(size), c.meter(c.perNode("agent")...), time.Now()
	for n := range size {
		c.create(nthPolicy(n))
	}
	last := time.Now()
	lag := everyPolicy.untilSeen(last)
	total := lag + seconds(last.Sub(start).Seconds())
	row{"Creating 1,000 policies → a packet of each", total, spidernet(total, 160), atMost(total, 15)}.print()
	row{"The same, from the last create", lag, "", atMost(lag, 1)}.print()
	row{measure: "The last create → every status Ready", result: seconds(ready().Sub(last).Seconds())}.print()
	c.quiet()
	cpu := used()
	row{"Agent CPU for the 1,000", cpu, spidernet(cpu, 59), atMost(cpu, 3)}.print()
}

// watchReady returns a function that waits until n new policies are Ready, and says when they were.
func (c cluster) watchReady(n int) func() time.Time {
	var list v1beta1.EgressPolicyList
	c.must(c.Client.List(c.ctx(), &list))
	ready := map[client.ObjectKey]bool{}
	for _, policy := range list.Items {
		ready[client.ObjectKeyFromObject(&policy)] = true
	}
	ctx, cancel := context.WithTimeout(c.ctx(), 5*patience)
	events, err := c.Client.Watch(ctx, &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	c.must(err)
	done := make(chan time.Time, 1)
	go func() {
		defer cancel()
		defer close(done)
		for event := range events.ResultChan() {
			if policy, ok := event.Object.(*v1beta1.EgressPolicy); ok && isReady(policy.Status) {
				if ready[client.ObjectKeyFromObject(policy)] = true; len(ready) == len(list.Items)+n {
					done <- time.Now()
					return
				}
			}
		}
	}()
	return func() time.Time {
		at, ok := <-done
		if !ok {
			c.b.Fatalf("the watch ended with %d of %d policies Ready", len(ready)-len(list.Items), n)
		}
		return at
	}
}
