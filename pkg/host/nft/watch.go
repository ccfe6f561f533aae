package nft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/mdlayher/netlink"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// watch listens for other programs' changes to one table.
type watch struct {
	socket   *netlink.Conn
	tampered atomic.Bool
}

func startWatch(table string, wake func()) (*watch, error) {
	socket, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	if err != nil {
		return nil, fmt.Errorf("watch nftables: %w", err)
	}
	// kube-proxy rewrites thousands of rules at once, and an overrun costs us a read-back.
	if err := control(socket, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20) }); err != nil {
		return nil, errors.Join(fmt.Errorf("watch nftables: %w", err), socket.Close())
	}
	w := &watch{socket: socket}
	go func() {
		for {
			events, err := socket.Receive()
			if err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
			if err != nil || slices.ContainsFunc(events, func(event netlink.Message) bool { return concerns(event, table) }) {
				w.tampered.Store(true)
				wake()
			}
		}
	}()
	return w, nil
}

func (w *watch) close() error { return w.socket.Close() }

// ignore has the kernel withhold the events that our own connection causes.
func (w *watch) ignore(port uint32) error {
	const senderOffset = 12 // of nlmsg_pid
	filter, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: senderOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: binary.BigEndian.Uint32(native(port)), SkipFalse: 1},
		bpf.RetConstant{Val: 0},
		bpf.RetConstant{Val: 1<<32 - 1},
	})
	if err != nil {
		return err
	}
	return w.socket.SetBPF(filter)
}

// concerns reports whether an event is about the table. Every kind of object has its table's name
// as attribute 1, after a header of four bytes that starts with the family.
func concerns(event netlink.Message, table string) bool {
	if len(event.Data) < 4 || event.Data[0] != unix.NFPROTO_INET {
		return false
	}
	attributes, err := netlink.NewAttributeDecoder(event.Data[4:])
	for err == nil && attributes.Next() {
		if attributes.Type() == unix.NFTA_TABLE_NAME {
			return attributes.String() == table
		}
	}
	return false
}
