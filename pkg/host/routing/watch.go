package routing

import (
	"encoding/binary"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/mdlayher/socket"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// watcher reads the kernel's notifications, and passes on the few that concern us.
type watcher struct {
	conn *socket.Conn
	done chan struct{}

	mu      sync.Mutex
	config  Config
	links   map[int]bool
	cluster []netip.Prefix
}

func watch(wake func()) (*watcher, error) {
	var groups uint32
	for _, group := range []int{
		unix.RTNLGRP_LINK, unix.RTNLGRP_IPV4_NETCONF,
		unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV4_RULE,
		unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV6_ROUTE, unix.RTNLGRP_IPV6_RULE,
	} {
		groups |= 1 << (group - 1)
	}
	conn, err := socket.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE, "rtnetlink", nil)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(conn.SetReadBuffer(1<<20), conn.Bind(&unix.SockaddrNetlink{Groups: groups})); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	w := &watcher{conn: conn, done: make(chan struct{}), links: map[int]bool{}}
	go w.run(wake)
	return w, nil
}

func (w *watcher) run(wake func()) {
	defer close(w.done)
	buf := make([]byte, 64<<10)
	for {
		n, err := w.conn.Read(buf)
		if errors.Is(err, unix.ENOBUFS) { // some were lost
			wake()
			continue
		} else if err != nil {
			return
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil || slices.ContainsFunc(messages, w.concernsUs) {
			wake()
		}
	}
}

func (w *watcher) close() {
	_ = w.conn.Close()
	<-w.done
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
		name := unix.ByteSliceToString(attribute(m.Data[unix.SizeofIfInfomsg:], unix.IFLA_IFNAME))
		return w.links[int(nl.DeserializeIfInfomsg(m.Data).Index)] || w.config.isPort(name) ||
			slices.ContainsFunc(w.config.Exits, func(e Exit) bool { return e.Interface == name })
	case unix.RTM_NEWADDR, unix.RTM_DELADDR:
		header := nl.DeserializeIfAddrmsg(m.Data)
		addr, _ := netip.AddrFromSlice(attribute(m.Data[unix.SizeofIfAddrmsg:], unix.IFA_ADDRESS))
		return w.links[int(header.Index)] || header.Scope == unix.RT_SCOPE_UNIVERSE && isOwn(addr, w.cluster)
	case unix.RTM_NEWROUTE, unix.RTM_DELROUTE:
		header, attrs := nl.DeserializeRtMsg(m.Data), m.Data[unix.SizeofRtMsg:]
		dst, _ := netip.AddrFromSlice(attribute(attrs, unix.RTA_DST))
		return header.Protocol == protocol || w.config.hasTable(number(attribute(attrs, unix.RTA_TABLE))) ||
			dst.IsValid() && w.config.transit(familyOf(dst)).Contains(dst)
	case unix.RTM_NEWRULE, unix.RTM_DELRULE: // some CNIs have rules for each pod
		r := parseRule(m.Data)
		return w.config.owns(r) || w.config.clash(r) != ""
	case unix.RTM_NEWNETCONF:
		return w.links[number(attribute(m.Data[4:], netconfIfindex))]
	}
	return false
}

func attribute(b []byte, want uint16) []byte {
	for kind, value := range attributes(b) {
		if kind == want {
			return value
		}
	}
	return nil
}

// number reads a 32-bit attribute, or returns -1 for one that is absent.
func number(value []byte) int {
	if len(value) != 4 {
		return -1
	}
	return int(binary.NativeEndian.Uint32(value))
}
