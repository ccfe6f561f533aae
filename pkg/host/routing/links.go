package routing

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

func linkOf(link netlink.Link) Link {
	a := link.Attrs()
	return Link{
		Name: a.Name, Index: a.Index, MTU: a.MTU,
		Up: a.Flags&net.FlagUp != 0, Carrier: a.RawFlags&unix.IFF_LOWER_UP != 0,
	}
}

// linkByName finds a link, and has it watched.
func (p *pass) linkByName(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		return nil, fmt.Errorf("interface %q does not exist", name)
	} else if err != nil {
		return nil, fmt.Errorf("read interface %q: %w", name, err)
	}
	p.see(link.Attrs().Index, link.Attrs().Name)
	return link, nil
}

// linkByIndex finds a link, and has it watched.
func (p *pass) linkByIndex(index int) (netlink.Link, error) {
	p.see(index, "")
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return nil, fmt.Errorf("read interface %d: %w", index, err)
	}
	return link, nil
}

func (p *pass) see(index int, name string) {
	if p.seen[index] == "" {
		p.seen[index] = name
	}
	p.watcher.follow(index)
}

type address struct {
	netip.Prefix
	link  int
	scope int
	flags int
}

func listAddresses() ([]address, error) {
	list, err := consistently(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	var addrs []address
	for _, a := range list {
		if prefix, ok := netipx.FromStdIPNet(a.IPNet); ok {
			addrs = append(addrs, address{prefix, a.LinkIndex, a.Scope, a.Flags})
		}
	}
	return addrs, nil
}

// holder returns the link that has addr. Where several do, as with Calico's or a load balancer's
// copies of it, that is the one with the widest network.
func holder(addrs []address, addr netip.Addr) (int, error) {
	var best address
	for _, a := range addrs {
		if a.Addr() == addr && (best.link == 0 || a.Bits() < best.Bits()) {
			best = a
		}
	}
	if best.link == 0 {
		return 0, fmt.Errorf("no interface has the node's address %s", addr)
	}
	return best.link, nil
}

func (p *pass) uplink() (netlink.Link, error) {
	index, err := holder(p.addrs, p.Endpoint)
	if err != nil {
		return nil, err
	}
	return p.linkByIndex(index)
}

// Uplink returns the link that has the address endpoint.
func Uplink(endpoint netip.Addr) (Link, error) {
	addrs, err := listAddresses()
	if err != nil {
		return Link{}, err
	}
	index, err := holder(addrs, endpoint)
	if err != nil {
		return Link{}, err
	}
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return Link{}, fmt.Errorf("read the interface of %s: %w", endpoint, err)
	}
	return linkOf(link), nil
}

// serviceLink is where kube-proxy's IPVS mode puts the address of every Service.
const serviceLink = "kube-ipvs0"

// Attachment is an address of the node, with its prefix length and its link.
type Attachment struct {
	Prefix netip.Prefix
	Link   string
}

// Attachments returns the node's own global addresses, sorted. It leaves out those in the cluster's
// pod and Service networks, and from then on does not wake for them.
func (r *Router) Attachments(cluster []netip.Prefix) ([]Attachment, error) {
	r.watcher.ignore(cluster)
	addrs, err := listAddresses()
	if err != nil {
		return nil, err
	}
	services := 0
	if link, err := netlink.LinkByName(serviceLink); err == nil {
		services = link.Attrs().Index
	}
	var own []Attachment
	for _, a := range addrs {
		// A tentative address counts: every address is one for a moment when its link comes back.
		usable := a.flags&unix.IFA_F_DADFAILED == 0 && a.link != services
		if usable && a.scope == unix.RT_SCOPE_UNIVERSE && isOwn(a.Addr(), cluster) {
			if link, err := netlink.LinkByIndex(a.link); err == nil { // Else it has just gone.
				own = append(own, Attachment{a.Prefix, link.Attrs().Name})
			}
		}
	}
	slices.SortStableFunc(own, func(a, b Attachment) int { return a.Prefix.Addr().Compare(b.Prefix.Addr()) })
	return slices.CompactFunc(own, func(a, b Attachment) bool { return a.Prefix.Addr() == b.Prefix.Addr() }), nil
}

func isOwn(addr netip.Addr, cluster []netip.Prefix) bool {
	return addr.IsGlobalUnicast() && !slices.ContainsFunc(cluster, func(p netip.Prefix) bool { return p.Contains(addr) })
}
