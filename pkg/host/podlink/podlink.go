// Package podlink gives gateway pods a second link, whose other end is a port of the bridge.
//
// What a pod forwards to the pod network goes back by that link, so the CNI's port security never
// sees a foreign source. The pod's own traffic keeps to the CNI's link.
package podlink

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
)

// PodSide is the link's name inside a pod.
const PodSide = "outflow0"

// group is the link group of the host's ends. It marks them as ours from the moment they exist.
const group = 0x6f66

// Config describes all of a node's links to gateway pods.
type Config struct {
	Links []Link
	MTU   int
	MAC   net.HardwareAddr // of the pods' ends
	// Addresses are for the pods' ends, one of each family in use, from the transit prefixes.
	// Reverse-path checks need them, and a proxy's REDIRECT rule delivers to them.
	Addresses   []netip.Addr
	PodNetworks []netip.Prefix
	Priority    int  // of the rules in the pods
	Table       int  // of the routes in the pods
	Userspace   bool // the datapath reads frames as they are, so checksums must be complete
}

// Link is one veth pair.
type Link struct {
	Name  string // of the host's end
	Netns string // the path of the pod's network namespace
}

func (c Config) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "pod links mtu %d address %s %v priority %d table %d to %v userspace %t\n",
		c.MTU, c.MAC, c.Addresses, c.Priority, c.Table, c.PodNetworks, c.Userspace)
	for _, link := range c.Links {
		fmt.Fprintf(&s, "link %s netns %s\n", link.Name, link.Netns)
	}
	return s.String()
}

// Result is the outcome of an Apply.
type Result struct {
	Changes int
	Faults  map[string]string // by the name of the host's end
}

// Linker applies a Config. It is for one goroutine.
type Linker struct {
	stop   func()
	listed bool // made includes the links of earlier runs
	// made maps the names of our links to their pods' namespaces. It spares each Apply a dump of
	// all links, and remembers a pod that has our rules but has deleted its link.
	made map[string]string
	// names is made's keys, for the goroutine that watches.
	names sync.Map
}

// New returns a Linker that calls wake, which must not block, when one of its links changes,
// which includes the pod's end going down. Other changes inside a pod wait for the next Apply.
func New(wake func()) (l *Linker, err error) {
	l = &Linker{made: map[string]string{}}
	l.stop, err = notify.Watch(unix.NETLINK_ROUTE, []int{unix.RTNLGRP_LINK}, func(m syscall.NetlinkMessage) bool {
		_, ours := l.names.Load(notify.Text(m.Data[unix.SizeofIfInfomsg:], unix.IFLA_IFNAME))
		return ours
	}, wake)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Close stops watching and leaves the links as they are.
func (l *Linker) Close() { l.stop() }

// Apply makes and repairs the links of c, and removes any others. One that does not work is a fault
// in the result and no error.
func (l *Linker) Apply(c Config) (Result, error) {
	if c.Priority < 1 || c.Table <= unix.RT_TABLE_LOCAL {
		return Result{}, fmt.Errorf("pod links need a rule priority and a table above 255, not %d and %d", c.Priority, c.Table)
	}
	if err := l.list(); err != nil {
		return Result{}, err
	}
	p := &pass{Config: c}
	var errs []error
	for name, netns := range l.made {
		if slices.Contains(c.Links, Link{name, netns}) {
			continue
		}
		if err := p.remove(Link{name, netns}); err != nil {
			errs = append(errs, fmt.Errorf("remove pod link %s: %w", name, err))
			continue
		}
		delete(l.made, name)
		l.names.Delete(name)
	}
	faults := map[string]string{}
	for _, link := range c.Links {
		l.remember(link)
		if err := p.ensure(link); err != nil {
			faults[link.Name] = err.Error()
		}
	}
	return Result{p.changes, faults}, errors.Join(errs...)
}

// Remove takes every link back, with the rules in its pod. Of c it needs Priority and Table.
func (l *Linker) Remove(c Config) (int, error) {
	c.Links, l.listed = nil, false
	result, err := l.Apply(c)
	return result.Changes, err
}

func (l *Linker) remember(link Link) {
	l.made[link.Name] = link.Netns
	l.names.Store(link.Name, true)
}

func (l *Linker) list() error {
	if l.listed {
		return nil
	}
	links, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("list links: %w", err)
	}
	l.listed = err == nil
	for _, link := range links {
		if isOurs(link) {
			l.remember(Link{link.Attrs().Name, link.Attrs().Alias})
		}
	}
	return nil
}

func isOurs(link netlink.Link) bool { return link.Type() == "veth" && link.Attrs().Group == group }

// pass is one Apply.
type pass struct {
	Config
	changes int
}

// did counts a change, or describes the one that failed.
func (p *pass) did(err error, what string) error {
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	p.changes++
	return nil
}
