package traffic

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// Capture counts the IP packets that arrive in a namespace, before any firewall or socket sees them.
type Capture struct {
	mu      sync.Mutex
	fd      int // -1 once closed
	volumes map[Origin]Volume
	missed  uint32
}

// Origin is where a packet says it is from.
type Origin struct {
	Source netip.Addr
	// Tag is the packet's DSCP value.
	Tag uint8
}

// Volume is an amount of traffic. Bytes count from the IP header on.
type Volume struct{ Packets, Bytes int }

const headerSize = 40 // enough for either family

// NewCapture starts capturing on all interfaces of a namespace.
func NewCapture(ns netns.Namespace) (*Capture, error) {
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	fd, err := netns.Get(ns, func() (int, error) {
		return unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(all))
	})
	if err != nil {
		return nil, fmt.Errorf("capture in %s: %w", ns, err)
	}
	c := &Capture{fd: fd, volumes: map[Origin]Volume{}}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 256<<20),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1))
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("capture in %s: %w", ns, err)
	}
	go c.keepDraining()
	return c, nil
}

func (c *Capture) keepDraining() {
	for range time.Tick(20 * time.Millisecond) {
		c.mu.Lock()
		closed := c.fd < 0
		c.drain()
		c.mu.Unlock()
		if closed {
			return
		}
	}
}

// drain counts every packet that has arrived by now.
func (c *Capture) drain() {
	header := make([]byte, headerSize)
	for {
		length, from, err := unix.Recvfrom(c.fd, header, unix.MSG_TRUNC)
		if err != nil {
			break
		}
		// A switch floods some frames that are meant for others.
		link := from.(*unix.SockaddrLinklayer)
		if origin, ok := originOf(link.Protocol, header); ok && link.Pkttype == unix.PACKET_HOST {
			c.volumes[origin] = Volume{c.volumes[origin].Packets + 1, c.volumes[origin].Bytes + length}
		}
	}
	if stats, err := unix.GetsockoptTpacketStats(c.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
		c.missed += stats.Drops
	}
}

func originOf(protocol uint16, header []byte) (Origin, bool) {
	switch binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, protocol)) {
	case unix.ETH_P_IP:
		return Origin{netip.AddrFrom4([4]byte(header[12:])), header[1] >> 2}, true
	case unix.ETH_P_IPV6:
		return Origin{netip.AddrFrom16([16]byte(header[8:])), uint8(binary.BigEndian.Uint16(header) >> 6 & 0x3f)}, true
	}
	return Origin{}, false
}

// Volumes returns what has arrived. It fails if any packet was missed, since that could be the leak.
func (c *Capture) Volumes() (map[Origin]Volume, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
	if c.missed > 0 {
		return nil, fmt.Errorf("the capture has missed %d packets", c.missed)
	}
	return maps.Clone(c.volumes), nil
}

// SourcesOf returns the sources of the packets that had a tag, in order.
func (c *Capture) SourcesOf(tag uint8) ([]netip.Addr, error) {
	volumes, err := c.Volumes()
	var sources []netip.Addr
	for origin := range volumes {
		if origin.Tag == tag {
			sources = append(sources, origin.Source)
		}
	}
	slices.SortFunc(sources, netip.Addr.Compare)
	return sources, err
}

// Forget forgets the packets that had a tag.
func (c *Capture) Forget(tag uint8) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
	maps.DeleteFunc(c.volumes, func(origin Origin, _ Volume) bool { return origin.Tag == tag })
}

// Reset forgets all packets so far.
func (c *Capture) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
	clear(c.volumes)
}

// Close stops capturing. What was counted can still be read.
func (c *Capture) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
	_ = unix.Close(c.fd)
	c.fd = -1
}
