package announce

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/mdlayher/socket"
	"github.com/vishvananda/netlink"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// linkState is what we must notice changes of.
type linkState struct {
	index   int
	mac     mac
	running bool
}

func readLink(name string) (linkState, error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return linkState{}, fmt.Errorf("interface %q: %w", name, err)
	}
	a := link.Attrs()
	if len(a.HardwareAddr) != len(mac{}) {
		return linkState{}, fmt.Errorf("interface %q is not Ethernet", name)
	}
	return linkState{a.Index, mac(a.HardwareAddr), a.RawFlags&unix.IFF_LOWER_UP != 0}, nil
}

// wire is a link with a packet socket for each family. Sockets that are bound to a protocol,
// unlike those that capture, cost the link's other traffic next to nothing.
type wire struct {
	linkState
	arp, ndp *socket.Conn
	lapsed   atomic.Bool // the link has been down since refresh last looked
}

// refresh brings a link's wire, which may be nil, up to date, and reports whether the neighbours
// may have lost track of us. On an error the link is gone, and so is the wire.
func refresh(w *wire, name string, receive func(message)) (_ *wire, renewed bool, err error) {
	state, err := readLink(name)
	if err == nil && w != nil && w.index == state.index && w.bound() {
		renewed = w.lapsed.Swap(false) || state != w.linkState
		w.linkState = state
		return w, renewed, nil
	}
	w.close()
	if err != nil {
		return nil, false, err
	}
	w = &wire{linkState: state}
	if w.arp, err = listen(state.index, unix.ETH_P_ARP, nil); err == nil {
		w.ndp, err = listen(state.index, unix.ETH_P_IPV6, onlyNDP)
	}
	if err != nil {
		w.close()
		return nil, false, fmt.Errorf("listen on %s: %w", name, err)
	}
	go w.read(w.arp, parseARP, receive)
	go w.read(w.ndp, parseNDP, receive)
	return w, true, nil
}

// bound is false once the link has been deleted, even if another now has its index.
func (w *wire) bound() bool {
	name, _ := w.arp.Getsockname()
	link, ok := name.(*unix.SockaddrLinklayer)
	return ok && link.Ifindex == w.index
}

// close does not wait: the kernel takes tens of milliseconds to release a packet socket.
func (w *wire) close() {
	if w == nil {
		return
	}
	for _, conn := range []*socket.Conn{w.arp, w.ndp} {
		if conn != nil {
			go func() { _ = conn.Close() }()
		}
	}
}

var drop = bpf.RetConstant{Val: 0}

// onlyNDP passes neighbour solicitations and advertisements, ICMPv6 types 135 and 136.
var onlyNDP = []bpf.Instruction{
	bpf.LoadAbsolute{Off: 6, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: unix.IPPROTO_ICMPV6, SkipTrue: 3},
	bpf.LoadAbsolute{Off: ipv6HeaderLen, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: 135, SkipTrue: 2},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: 136, SkipTrue: 1},
	drop,
}

const (
	maxPacket = 1500
	// socketBuffer holds the announcements of some thousand addresses, ours or another node's.
	socketBuffer = 2 << 20
)

func listen(index int, protocol uint16, filter []bpf.Instruction) (*socket.Conn, error) {
	// The kernel also shows a link the frames of its VLANs: under the index of the VLAN's link if
	// there is one, and otherwise as meant for another host.
	program, err := bpf.Assemble(slices.Concat([]bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtInterfaceIndex},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: uint32(index), SkipTrue: 2},
		bpf.LoadExtension{Num: bpf.ExtType},
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: unix.PACKET_OTHERHOST, SkipTrue: 1},
		drop,
	}, filter, []bpf.Instruction{bpf.RetConstant{Val: maxPacket}}))
	if err != nil {
		return nil, err
	}
	conn, err := socket.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0, "packet", nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(conn.SetBPF(program), conn.SetReadBuffer(socketBuffer), conn.SetWriteBuffer(socketBuffer),
		conn.Bind(&unix.SockaddrLinklayer{Ifindex: index, Protocol: bigEndian(protocol)}))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (w *wire) read(conn *socket.Conn, parse func([]byte, mac) (message, bool), receive func(message)) {
	buf := make([]byte, maxPacket)
	for {
		n, from, err := conn.Recvfrom(context.Background(), buf, 0)
		if errors.Is(err, unix.ENETDOWN) { // said once; the socket resumes with the link
			w.lapsed.Store(true)
			continue
		} else if err != nil {
			return
		}
		if link, ok := from.(*unix.SockaddrLinklayer); ok {
			if m, ok := parse(buf[:n], mac(link.Addr[:6])); ok {
				receive(m)
			}
		}
	}
}

// send never blocks. A frame that cannot go out is lost, as it might be on the wire, and both
// protocols repeat themselves.
func (w *wire) send(f frame) {
	payload, to, err := f.encode()
	if err != nil {
		return
	}
	conn, protocol := w.arp, uint16(unix.ETH_P_ARP)
	if f.subject.Is6() {
		conn, protocol = w.ndp, unix.ETH_P_IPV6
	}
	dst := &unix.SockaddrLinklayer{Ifindex: w.index, Protocol: bigEndian(protocol), Halen: uint8(len(to))}
	copy(dst.Addr[:], to[:])
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Sendto(int(fd), payload, 0, dst) })
	}
}

func bigEndian(v uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, v))
}
