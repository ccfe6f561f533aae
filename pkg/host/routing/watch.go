package routing

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
)

// watcher reads the kernel's notifications, and passes on the few that concern us.
type watcher struct {
	close func()

	mu      sync.Mutex
	config  Config
	links   map[int]bool
	cluster []netip.Prefix
}

func watch(wake func()) (w *watcher, err error) {
	w = &watcher{links: map[int]bool{}}
	w.close, err = notify.Watch(unix.NETLINK_ROUTE, []int{
		unix.RTNLGRP_LINK, unix.RTNLGRP_IPV4_NETCONF,
		unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV4_RULE,
		unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV6_ROUTE, unix.RTNLGRP_IPV6_RULE,
	}, w.concernsUs, wake)
	return w, err
}

func (w *watcher) expect(c Config) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config = c
	w.config.Exits = slices.Clone(c.Exits)
}

func (w *watcher) follow(link int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.links[link] = true
}

func (w *watcher) keepOnly(links map[int]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.links, func(link int, _ bool) bool { _, ok := links[link]; return !ok })
}

func (w *watcher) ignore(cluster []netip.Prefix) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cluster = slices.Clone(cluster)
}

// netconfIfindex is NETCONFA_IFINDEX. It follows a header of four bytes.
const netconfIfindex = 1

func (w *watcher) concernsUs(m syscall.NetlinkMessage) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch m.Header.Type {
	case unix.RTM_NEWLINK, unix.RTM_DELLINK:
		name := notify.Text(m.Data[unix.SizeofIfInfomsg:], unix.IFLA_IFNAME)
		return w.links[int(nl.DeserializeIfInfomsg(m.Data).Index)] || w.config.isPort(name) ||
			slices.ContainsFunc(w.config.Exits, func(e Exit) bool { return e.Interface == name })
	case unix.RTM_NEWADDR, unix.RTM_DELADDR:
		header := nl.DeserializeIfAddrmsg(m.Data)
		addr, _ := netip.AddrFromSlice(notify.Attribute(m.Data[unix.SizeofIfAddrmsg:], unix.IFA_ADDRESS))
		return w.links[int(header.Index)] || header.Scope == unix.RT_SCOPE_UNIVERSE && isOwn(addr, w.cluster)
	case unix.RTM_NEWROUTE, unix.RTM_DELROUTE:
		header, attrs := nl.DeserializeRtMsg(m.Data), m.Data[unix.SizeofRtMsg:]
		dst, _ := netip.AddrFromSlice(notify.Attribute(attrs, unix.RTA_DST))
		return header.Protocol == protocol || w.config.hasTable(number(notify.Attribute(attrs, unix.RTA_TABLE))) ||
			dst.IsValid() && w.config.transit(familyOf(dst)).Contains(dst)
	case unix.RTM_NEWRULE, unix.RTM_DELRULE: // some CNIs have rules for each pod
		r := parseRule(m.Data)
		return w.config.owns(r) || w.config.clash(r) != ""
	case unix.RTM_NEWNETCONF:
		return w.links[number(notify.Attribute(m.Data[4:], netconfIfindex))]
	}
	return false
}

// number reads a 32-bit attribute, or returns -1 for one that is absent.
func number(value []byte) int {
	if len(value) != 4 {
		return -1
	}
	return int(binary.NativeEndian.Uint32(value))
}
