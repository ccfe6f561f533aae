package podlink

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/host/internal/sysctl"
)

// keepOut makes the host's stack ignore its end of a link. The userspace datapath only copies
// frames, so the stack gets them too. Without an address, every reverse-path check fails.
var keepOut = []sysctl.Setting{
	sysctl.IPv4("forwarding", "0"),
	sysctl.IPv4("rp_filter", "1"),
	sysctl.IPv6("disable_ipv6", "1"),
}

func (p *pass) ensure(link Link) error {
	pod, err := openPod(link.Netns)
	if err != nil {
		return err
	}
	defer pod.close()
	host, err := p.ensurePair(link.Name, pod)
	if err != nil {
		return err
	}
	if host.Attrs().Alias != link.Netns { // so that a later run finds the pod to clean up
		if err := p.did(netlink.LinkSetAlias(host, link.Netns), "set the alias"); err != nil {
			return err
		}
	}
	if err := p.configureEnd(host, nil, keepOut); err != nil {
		return err
	}
	if err := pod.do(p.configurePod); err != nil {
		return fmt.Errorf("in the pod: %w", err)
	}
	return nil
}

// ensurePair returns the host's end of a pair whose other end is in the pod.
func (p *pass) ensurePair(name string, pod namespace) (netlink.Link, error) {
	host, err := find(name)
	if err != nil {
		return nil, err
	}
	if host != nil && !isOurs(host) {
		return nil, fmt.Errorf("the host has another program's interface named %s", name)
	}
	var inside netlink.Link
	if err := pod.do(func() (err error) { inside, err = find(PodSide); return err }); err != nil {
		return nil, err
	}
	if host != nil && inside != nil && inside.Attrs().ParentIndex == host.Attrs().Index {
		return host, nil
	}
	if inside != nil {
		return nil, fmt.Errorf("the pod already has an interface named %s", PodSide)
	}
	if host != nil {
		if err := p.did(netlink.LinkDel(host), "delete the link, whose other end has left the pod"); err != nil {
			return nil, err
		}
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.Group = name, p.MTU, group
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = PodSide, p.MAC, netlink.NsFd(pod.handle)
	if err := p.did(netlink.LinkAdd(veth), "make the link"); err != nil {
		return nil, err
	}
	return netlink.LinkByName(name)
}

// find returns nil for a link that does not exist.
func find(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		return nil, nil
	}
	return link, err
}

// configureEnd leaves an end of the link up, with ARP off and exactly the given addresses.
func (p *pass) configureEnd(link netlink.Link, addrs []netip.Addr, settings []sysctl.Setting) error {
	a := link.Attrs()
	var errs []error
	if a.MTU != p.MTU {
		errs = append(errs, p.did(netlink.LinkSetMTU(link, p.MTU), "set the MTU"))
	}
	changes, err := sysctl.Apply(a.Name, settings...)
	p.changes += changes
	errs = append(errs, err, p.configureOffload(a.Name))
	if a.RawFlags&unix.IFF_NOARP == 0 {
		errs = append(errs, p.did(netlink.LinkSetARPOff(link), "turn ARP off"))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if a.Flags&net.FlagUp == 0 {
		if err := p.did(netlink.LinkSetUp(link), "bring the link up"); err != nil {
			return err
		}
	}
	return p.configureAddresses(link, addrs)
}

func (p *pass) configureOffload(name string) error {
	const checksums = "tx-checksum-ip-generic" // segmentation offload goes with it
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return fmt.Errorf("read offloads: %w", err)
	}
	defer tool.Close()
	features, err := tool.Features(name)
	if err != nil {
		return fmt.Errorf("read offloads: %w", err)
	}
	if features[checksums] != p.Userspace {
		return nil
	}
	return p.did(tool.Change(name, map[string]bool{checksums: !p.Userspace}), "set checksum offload")
}

func (p *pass) configureAddresses(link netlink.Link, addrs []netip.Addr) error {
	have, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("list addresses: %w", err)
	}
	var want []netlink.Addr
	for _, addr := range addrs {
		// Link scope, and for IPv6 a preferred lifetime of zero, keep the pod's own connections off it.
		a := netlink.Addr{IPNet: netipx.AddrIPNet(addr), Scope: unix.RT_SCOPE_LINK}
		if addr.Is6() {
			a.Flags, a.ValidLft = unix.IFA_F_NODAD|unix.IFA_F_NOPREFIXROUTE, math.MaxUint32
		}
		want = append(want, a)
	}
	return converge(p, "address", have, want, func(a netlink.Addr) string { return a.IPNet.String() },
		func(a *netlink.Addr) error { return netlink.AddrReplace(link, a) },
		func(a *netlink.Addr) error { return netlink.AddrDel(link, a) })
}

// converge deletes what is not wanted, and adds what is missing.
func converge[T any](p *pass, kind string, have, want []T, key func(T) string, add, del func(*T) error) error {
	wanted, present := map[string]bool{}, map[string]bool{}
	for _, item := range want {
		wanted[key(item)] = true
	}
	var errs []error
	for _, item := range have {
		if present[key(item)] = true; !wanted[key(item)] {
			errs = append(errs, p.did(del(&item), "delete "+kind+" "+key(item)))
		}
	}
	for _, item := range want {
		if !present[key(item)] {
			present[key(item)] = true
			errs = append(errs, p.did(add(&item), "add "+kind+" "+key(item)))
		}
	}
	return errors.Join(errs...)
}

// remove cleans the pod first, since the link is our only record of it. A pod that cannot be
// entered is gone, or never had anything of ours.
func (p *pass) remove(link Link) error {
	if pod, err := openPod(link.Netns); err == nil {
		defer pod.close()
		if err := pod.do(func() error { return errors.Join(p.configureRules(nil), configureGuard(false)) }); err != nil {
			return err
		}
	}
	host, err := find(link.Name)
	if err != nil || host == nil || !isOurs(host) {
		return err
	}
	if err := netlink.LinkDel(host); !errors.Is(err, unix.ENODEV) { // it goes with its pod
		return p.did(err, "delete the link")
	}
	return nil
}
