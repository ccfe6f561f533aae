package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// The parts of the control plane that Stop and Start know.
const (
	Controller = "controller"
	APIServer  = "apiserver"
)

// Parts describes what Stop and Start take.
const Parts = `nodeN             its power: it boots again with only its disk
nodeN/link        all of its cables
nodeN/eth0        one cable
nodeN/apiserver   its cable to the API server
nodeN/nodeM       the path between the two
nodeN/agent       its agent
nodeN/ovs         its ovs-vswitchd and ovsdb-server
controller
apiserver`

// Stop cuts a cable or kills with SIGKILL: see Parts. Extra hosts have power, cables and paths as
// nodes do. Stopping what is stopped does nothing.
func (l *Lab) Stop(what string) error {
	p, err := l.part(what)
	if err != nil {
		return err
	}
	return p.stop()
}

// Start undoes Stop. It waits until a program is ready, unless something that it needs is stopped.
func (l *Lab) Start(ctx context.Context, what string) error {
	p, err := l.part(what)
	if err != nil {
		return err
	}
	return p.start(ctx)
}

type part struct {
	stop  func() error
	start func(context.Context) error
}

func (l *Lab) part(what string) (part, error) {
	host, piece, _ := strings.Cut(what, "/")
	switch {
	case what == Controller:
		return l.programPart(l.controller()), nil
	case what == APIServer:
		return part{
			func() error { return killPrograms(APIServer) },
			func(ctx context.Context) error { return l.launch(ctx, l.apiServer()) },
		}, nil
	case l.isNode(host):
		if p, ok := l.nodePart(what, host, piece); ok {
			return p, nil
		}
	case what != Outside && what == host && slices.Contains(l.machines(), host):
		return part{
			func() error { return l.powerOff(host) },
			func(context.Context) error {
				if Netns(host).Exists() {
					return nil
				}
				return l.bootHost(host)
			},
		}, nil
	}
	if p, ok := l.wiringPart(host, piece); ok {
		return p, nil
	}
	return part{}, fmt.Errorf("this lab of %d nodes has no part %q; it has:\n%s", l.Nodes, what, Parts)
}

func (l *Lab) nodePart(what, node, piece string) (part, bool) {
	switch {
	case what == node:
		return part{
			func() error { return l.powerOff(node) },
			func(ctx context.Context) error { return l.BootNode(ctx, node, Boot{WithoutAgent: l.WithoutOutflow}) },
		}, true
	case piece == "agent":
		return l.programPart(l.agent(node)), true
	case piece == "ovs":
		return part{
			func() error { return l.stopOVS(node) },
			func(ctx context.Context) error { return l.startOVS(ctx, node) },
		}, true
	}
	return part{}, false
}

func (l *Lab) programPart(p program) part {
	return part{
		func() error { return killPrograms(p.name) },
		func(ctx context.Context) error { return l.startOn(ctx, p.host, p) },
	}
}

func (l *Lab) wiringPart(host, piece string) (part, bool) {
	if piece == APIServer {
		piece = managementLAN
	}
	var setCut func(bool) error
	switch {
	case !slices.Contains(l.machines(), host):
		return part{}, false
	case piece == allLANs || slices.ContainsFunc(l.cables(host), func(c cable) bool { return c.lan == piece }):
		setCut = func(cut bool) error { return l.setCut(host, piece, cut) }
	case piece != host && slices.Contains(l.machines(), piece):
		setCut = func(cut bool) error { return l.setPathCut(host, piece, cut) }
	default:
		return part{}, false
	}
	return part{
		func() error { return setCut(true) },
		func(context.Context) error { return setCut(false) },
	}, true
}
