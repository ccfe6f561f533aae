package routing

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/host/internal/sysctl"
)

// forwarder holds the settings of every link of ours. IPv6's "forwarding" is not among them: for
// one link it forwards nothing, and setting it purges the default routes that the host has learnt.
var forwarder = []sysctl.Setting{
	sysctl.IPv4("forwarding", "1"),
	sysctl.IPv4("rp_filter", "2"), // the larger of this and "all" applies, and 2 is loose
	sysctl.IPv4("send_redirects", "0"),
	sysctl.IPv4("accept_redirects", "0"),
	sysctl.IPv6("force_forwarding", "1"), // from Linux 6.17
	sysctl.IPv6("accept_ra", "0"),
	sysctl.IPv6("autoconf", "0"),
	sysctl.IPv6("accept_redirects", "0"),
}

func (p *pass) configureSysctls(link string, more ...sysctl.Setting) error {
	ipv6Off := sysctl.IPv6("disable_ipv6", "1")
	if p.IPv6 {
		ipv6Off.Value = "0"
	}
	changes, err := sysctl.Apply(link, append(append(more, forwarder...), ipv6Off)...)
	p.changes += changes
	if err != nil {
		return fmt.Errorf("configure %s: %w", link, err)
	}
	return nil
}

// configurePort sets up the host's side of an internal port. With ARP off, the kernel addresses
// frames to the port's own MAC and needs no neighbour entry.
func (p *pass) configurePort(name string) (Link, error) {
	link, err := p.linkByName(name)
	if err != nil {
		return Link{}, err
	}
	err = p.configureSysctls(name, sysctl.IPv4("accept_local", "1"), sysctl.IPv6("addr_gen_mode", "1"))
	if err == nil && link.Attrs().RawFlags&unix.IFF_NOARP == 0 {
		err = p.did(netlink.LinkSetARPOff(link), "turn ARP off on %s", name)
	}
	if err == nil {
		err = p.configureAddresses(link)
	}
	if err == nil {
		link, err = p.bringUp(link)
	}
	return linkOf(link), err
}

// bringUp returns the link as it is afterwards.
func (p *pass) bringUp(link netlink.Link) (netlink.Link, error) {
	if link.Attrs().Flags&net.FlagUp != 0 {
		return link, nil
	}
	if err := p.did(netlink.LinkSetUp(link), "bring %s up", link.Attrs().Name); err != nil {
		return link, err
	}
	up, err := p.linkByIndex(link.Attrs().Index)
	if err != nil {
		return link, err
	}
	return up, nil
}

// configureAddresses adds before it deletes: a link that loses its last address loses its routes.
func (p *pass) configureAddresses(link netlink.Link) error {
	name := link.Attrs().Name
	var want netip.Prefix
	if p.IPv4 {
		want = netip.PrefixFrom(p.hostAddr(), 32)
	}
	missing := p.IPv4
	var strays []netip.Prefix
	for _, a := range p.addrs {
		switch {
		case a.link != link.Attrs().Index:
		case a.Prefix == want:
			missing = false
		default:
			strays = append(strays, a.Prefix)
		}
	}
	if missing {
		addr := &netlink.Addr{IPNet: netipx.PrefixIPNet(want), Scope: unix.RT_SCOPE_LINK}
		if err := p.did(netlink.AddrReplace(link, addr), "add %s to %s", want, name); err != nil {
			return err
		}
	}
	for _, stray := range strays {
		err := netlink.AddrDel(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(stray)})
		if errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.ENXIO) {
			continue // it went with its primary address, or with IPv6
		}
		if err := p.did(err, "delete %s from %s", stray, name); err != nil {
			return err
		}
	}
	return nil
}
