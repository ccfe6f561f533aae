package e2e

import (
	"fmt"
	"slices"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/lab"
)

// fault is one thing that TestChaos does, and perhaps undoes.
type fault struct {
	kind, on string
	stage    stage
	do, undo func()
}

// stage orders the faults of one step.
type stage int

const (
	edit stage = iota
	damage
	kill
	cut
	powerLoss
	outage
)

// clashes reports whether two faults cannot be made in one step.
func (f fault) clashes(other fault) bool { return f.kind == other.kind && f.on == other.on }

func choose[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chaos) stopping(kind, part string, at stage) fault {
	return fault{kind, part, at, func() { c.stop(part) }, func() { c.start(part) }}
}

func (c *chaos) pickFault() fault {
	node, gateway := choose(c, c.NodeNames()...), choose(c, "node2", "node3")
	return choose(c,
		c.pickEdit(gateway), c.pickEdit(gateway), c.pickEdit(gateway),
		c.pickDamage(node), c.pickDamage(node), c.pickDamage(node),
		c.stopping("agent killed", node+"/agent", kill),
		choose(c, c.stopping("switch killed", node+"/ovs", kill), c.stopping("controller killed", lab.Controller, kill)),
		choose(c,
			c.stopping("path cut", gateway+"/"+choose(c, "node1", otherOf(gateway, "node2", "node3")), cut),
			c.stopping("cable cut", gateway+"/"+choose(c, "eth0", "eth1", "apiserver", "link"), cut),
			c.stopping("external hop cut", choose(c, "box80", "box81")+"/link", cut)),
		choose(c, c.reboot(node), c.reboot(node), c.stopping("API server killed", lab.APIServer, outage),
			fault{kind: "conntrack flushed", on: node, stage: damage, do: func() { c.try(node, "conntrack -F; ovs-appctl dpctl/flush-conntrack") }}),
	)
}

// try runs a command that may find its target gone.
func (c *chaos) try(node, command string) { _, _ = c.Run(c.t.Context(), node, "sh", "-c", command) }

func (c *chaos) pickDamage(node string) fault {
	d := choose(c, slices.DeleteFunc(slices.Clone(lab.Damages), func(d lab.Damage) bool { return d.Leaks })...)
	return fault{kind: d.Name, on: node, stage: damage, do: func() { c.try(node, d.Command) }}
}

func (c *chaos) reboot(node string) fault {
	boot := lab.Boot{PodsFirst: c.IntN(2) == 0}
	return fault{"power lost", node, powerLoss, func() { c.stop(node) }, func() {
		c.must(c.BootNode(c.t.Context(), node, boot))
		if n, ok := legs[node]; ok {
			c.giveLeg("egress-infra/"+node, node, n)
		}
	}}
}

func (c *chaos) pickEdit(gateway string) fault {
	pod, label, priority := choose(c, "shop/a1", "shop/a2", "shop/b3", "blue/web"), choose(c, "a", "b"), c.IntN(2000)+1
	destinations := choose(c, "destSubnet: []", subnets("destSubnet", lab.Servers[0], lab.Servers[2]), `destSubnet: [203.0.113.0/24, "2001:db8:ffff::/48"]`)
	return choose(c,
		fault{kind: "pod relabelled", do: func() { c.labelPod("shop/roaming", "app="+label) }},
		fault{kind: "policy edited", on: label, do: func() {
			c.policy("shop/"+label, viaMain, app(label), destinations, fmt.Sprint("priority: ", priority))
		}},
		fault{kind: "pod restarted", on: pod, do: func() {
			_, err := c.RestartPod(c.t.Context(), pod)
			c.must(err)
		}},
		fault{"policy added", "", edit,
			func() { c.policy("shop/passing", viaMain, allPods, "priority: 60000", orNodeSNAT) },
			func() { c.deletePolicy("shop/passing") }},
		fault{"pool shrunk", "", edit,
			func() { c.gateway("main", onEgressNodes, `ippools: {ipv4: [192.0.2.200], ipv6: ["2001:db8::1:200"]}`) },
			func() { c.gateway("main", onEgressNodes, mainPools) }},
		fault{"node drained", gateway, edit,
			func() { c.annotateNode(gateway, v1beta1.DrainAnnotation+"=true") },
			func() { c.annotateNode(gateway, v1beta1.DrainAnnotation+"-") }},
		fault{"node unlabelled", gateway, edit, func() { c.labelNode(gateway, "egress-") }, func() { c.egressNodes(gateway) }},
		fault{"gateway pod not ready", gateway, edit,
			func() { c.must(c.SetPodReady(c.t.Context(), "egress-infra/"+gateway, false)) },
			func() { c.must(c.SetPodReady(c.t.Context(), "egress-infra/"+gateway, true)) }},
	)
}
