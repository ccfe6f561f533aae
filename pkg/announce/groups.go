package announce

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// groupsPerSocket keeps a socket's memberships within the smallest usual net.core.optmem_max, 20 KiB.
const groupsPerSocket = 256

// group is a multicast group on a link.
type group struct {
	link int
	addr netip.Addr
}

// memberships has the kernel join solicited-node groups. That opens the link's multicast filter,
// and the kernel's MLD reports tell snooping switches to send us the solicitations.
type memberships struct {
	socketOf map[group]int
	load     map[int]int // groups by socket
}

// sync reports whether all of want is joined.
func (m *memberships) sync(want map[group]bool) (complete bool) {
	for g, fd := range m.socketOf {
		if want[g] {
			continue
		}
		_ = unix.SetsockoptIPv6Mreq(fd, unix.IPPROTO_IPV6, unix.IPV6_LEAVE_GROUP, g.request()) // fails if the link is gone
		delete(m.socketOf, g)
		m.load[fd]--
	}
	complete = true
	for g := range want {
		if _, joined := m.socketOf[g]; !joined && m.join(g) != nil {
			complete = false
		}
	}
	for fd, load := range m.load {
		if load == 0 {
			_ = unix.Close(fd)
			delete(m.load, fd)
		}
	}
	return complete
}

func (m *memberships) join(g group) error {
	fd, err := m.socketWithRoom()
	if err != nil {
		return err
	}
	if err := unix.SetsockoptIPv6Mreq(fd, unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP, g.request()); err != nil {
		return err
	}
	m.socketOf[g] = fd
	m.load[fd]++
	return nil
}

func (m *memberships) socketWithRoom() (int, error) {
	for fd, load := range m.load {
		if load < groupsPerSocket {
			return fd, nil
		}
	}
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		m.load[fd] = 0
	}
	return fd, err
}

func (g group) request() *unix.IPv6Mreq {
	return &unix.IPv6Mreq{Multiaddr: g.addr.As16(), Interface: uint32(g.link)}
}
