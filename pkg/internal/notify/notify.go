// Package notify turns the kernel's netlink notifications into wake-ups.
package notify

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"syscall"

	"github.com/mdlayher/socket"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// Watch listens to multicast groups of a netlink protocol until stop is called. It calls wake for
// the messages that are relevant, and when some were lost.
func Watch(protocol int, groups []int, relevant func(syscall.NetlinkMessage) bool, wake func()) (stop func(), err error) {
	var mask uint32
	for _, group := range groups {
		mask |= 1 << (group - 1)
	}
	conn, err := socket.Socket(unix.AF_NETLINK, unix.SOCK_RAW, protocol, "netlink", nil)
	if err != nil {
		return nil, fmt.Errorf("watch the kernel: %w", err)
	}
	if err := errors.Join(conn.SetReadBuffer(1<<20), conn.Bind(&unix.SockaddrNetlink{Groups: mask})); err != nil {
		return nil, fmt.Errorf("watch the kernel: %w", errors.Join(err, conn.Close()))
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		read(conn, relevant, wake)
	}()
	return func() { _ = conn.Close(); <-done }, nil
}

func read(conn *socket.Conn, relevant func(syscall.NetlinkMessage) bool, wake func()) {
	buf := make([]byte, 64<<10)
	for {
		n, err := conn.Read(buf)
		if errors.Is(err, unix.ENOBUFS) {
			wake()
			continue
		} else if err != nil {
			return
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil || slices.ContainsFunc(messages, relevant) {
			wake()
		}
	}
}

// Attributes yields the type and value of each attribute in a message from the kernel.
func Attributes(b []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		attrs, _ := nl.ParseRouteAttr(b)
		for _, attr := range attrs {
			if !yield(attr.Attr.Type&nl.NLA_TYPE_MASK, attr.Value) {
				return
			}
		}
	}
}

// Attribute returns the value at the end of a path of nested attribute types, or nil.
func Attribute(b []byte, path ...uint16) []byte {
	if len(path) == 0 {
		return b
	}
	for kind, value := range Attributes(b) {
		if kind == path[0] {
			return Attribute(value, path[1:]...)
		}
	}
	return nil
}

// Text returns an attribute that is a string.
func Text(b []byte, path ...uint16) string { return unix.ByteSliceToString(Attribute(b, path...)) }
