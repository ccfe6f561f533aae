package podlink

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/host/internal/sysctl"
)

// configurePod runs in the pod's namespace.
func (p *pass) configurePod() error {
	link, err := netlink.LinkByName(PodSide)
	if err != nil {
		return err
	}
	if !bytes.Equal(link.Attrs().HardwareAddr, p.MAC) {
		if err := p.did(netlink.LinkSetHardwareAddr(link, p.MAC), "set the MAC"); err != nil {
			return err
		}
	}
	ipv6Off := sysctl.IPv6("disable_ipv6", "1")
	if slices.ContainsFunc(p.Addresses, netip.Addr.Is6) {
		ipv6Off.Value = "0"
	}
	err = p.configureEnd(link, p.Addresses, []sysctl.Setting{
		sysctl.IPv4("rp_filter", "2"), // the larger of this and "all" applies, and 2 is loose
		sysctl.IPv6("addr_gen_mode", "1"),
		sysctl.IPv6("accept_ra", "0"),
		ipv6Off,
	})
	if err != nil {
		return err
	}
	return errors.Join(configureGuard(true), p.configureRoutes(link), p.configureRules(p.Addresses))
}

func familyOf(addr netip.Addr) int {
	if addr.Is4() {
		return netlink.FAMILY_V4
	}
	return netlink.FAMILY_V6
}

// configureRoutes needs no next hop: with ARP off, frames go to the link's own MAC.
func (p *pass) configureRoutes(link netlink.Link) error {
	have, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Table: p.Table}, netlink.RT_FILTER_TABLE)
	if err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	var want []netlink.Route
	for _, network := range p.PodNetworks {
		if slices.ContainsFunc(p.Addresses, func(a netip.Addr) bool { return a.Is4() == network.Addr().Is4() }) {
			want = append(want, netlink.Route{
				Table: p.Table, Dst: netipx.PrefixIPNet(network.Masked()), LinkIndex: link.Attrs().Index, Scope: netlink.SCOPE_LINK,
			})
		}
	}
	return converge(p, "route", have, want,
		func(r netlink.Route) string { return fmt.Sprintf("%s via %s dev %d", r.Dst, r.Gw, r.LinkIndex) },
		netlink.RouteReplace,
		func(r *netlink.Route) error { r.Flags = 0; return netlink.RouteDel(r) })
}

// configureRules sends to our table what the pod forwards, and what a proxy answers from the link's
// address. All else goes on to the pod's own rules.
func (p *pass) configureRules(addrs []netip.Addr) error {
	have, err := netlink.RuleList(netlink.FAMILY_ALL)
	if err != nil {
		return fmt.Errorf("list rules: %w", err)
	}
	have = slices.DeleteFunc(have, func(r netlink.Rule) bool { return r.Table != p.Table || r.Priority != p.Priority })
	var want []netlink.Rule
	for _, addr := range addrs {
		forwarded := *netlink.NewRule()
		forwarded.Family, forwarded.Priority, forwarded.Table = familyOf(addr), p.Priority, p.Table
		proxied := forwarded
		forwarded.Invert, forwarded.IifName = true, "lo"
		proxied.Src = netipx.AddrIPNet(addr)
		want = append(want, forwarded, proxied)
	}
	return converge(p, "rule", have, want,
		func(r netlink.Rule) string {
			return fmt.Sprintf("family %d not=%t from %s iif %q", r.Family, r.Invert, r.Src, r.IifName)
		},
		netlink.RuleAdd, netlink.RuleDel)
}

// namespace is a pod's network namespace, and the way back to the host's.
type namespace struct {
	handle, host netns.NsHandle
}

func openPod(path string) (namespace, error) {
	host, err := netns.Get()
	if err != nil {
		return namespace{}, fmt.Errorf("open the host's network namespace: %w", err)
	}
	n := namespace{host: host}
	if n.handle, err = netns.GetFromPath(path); err != nil {
		err = fmt.Errorf("open the pod's network namespace %s: %w", path, err)
	} else if kind, _ := unix.IoctlRetInt(int(n.handle), unix.NS_GET_NSTYPE); kind != unix.CLONE_NEWNET {
		err = fmt.Errorf("%s is not a network namespace", path)
	} else if n.handle.Equal(host) {
		err = errors.New("the pod uses the host's network")
	}
	if err != nil {
		n.close()
	}
	return n, err
}

func (n namespace) close() { _, _ = n.handle.Close(), n.host.Close() }

// do runs f on a thread that is inside the pod.
func (n namespace) do(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := netns.Set(n.handle)
		if err != nil {
			err = fmt.Errorf("enter the pod's network namespace: %w", err)
		} else {
			err = f()
		}
		if netns.Set(n.host) == nil { // otherwise the thread ends with this goroutine
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}
