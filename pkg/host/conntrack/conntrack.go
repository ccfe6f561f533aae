// Package conntrack lists and deletes entries of the kernel's connection table.
//
// A gateway's table can hold millions of entries, so they are decoded one at a time, and only as
// far as Outflow needs. The netlink libraries that we use hold the whole table in memory.
package conntrack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// Entry is one connection.
type Entry struct {
	Zone     uint16
	Mark     uint32
	Protocol uint8
	// Original is the first packet as it came. Reply is what the answer looks like, after any NAT.
	Original, Reply Tuple

	// identity has the attributes that name just this entry to the kernel.
	identity []netlink.Attribute
}

// Tuple is one direction of a connection. Ports are zero in protocols that have none.
type Tuple struct{ From, To netip.AddrPort }

// List returns the entries that keep accepts.
func List(keep func(Entry) bool) (kept []Entry, err error) {
	var bad error
	err = request(nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP, unix.AF_UNSPEC).ExecuteIter(unix.NETLINK_NETFILTER, 0, func(message []byte) bool {
		var entry Entry
		if entry, bad = decode(message); bad == nil && keep(entry) {
			kept = append(kept, entry)
		}
		return bad == nil
	})
	if err := errors.Join(err, bad); err != nil {
		return nil, fmt.Errorf("list connections: %w", err)
	}
	return kept, nil
}

func request(kind, flags int, family uint8) *nl.NetlinkRequest {
	r := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_CTNETLINK<<8|kind, flags)
	r.AddData(&nl.Nfgenmsg{NfgenFamily: family, Version: nl.NFNETLINK_V0})
	return r
}

// Delete removes listed entries. One that has gone meanwhile is no error.
func Delete(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return fmt.Errorf("delete connections: %w", err)
	}
	defer conn.Close()
	for _, entry := range entries {
		if err := remove(conn, entry); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("delete the connection from %s to %s: %w", entry.Original.From, entry.Original.To, err)
		}
	}
	return nil
}

func remove(conn *netlink.Conn, entry Entry) error {
	if !entry.Original.From.IsValid() {
		return errors.New("it has no tuple, and deleting by none would empty the table")
	}
	family := byte(unix.AF_INET6)
	if entry.Original.From.Addr().Is4() {
		family = unix.AF_INET
	}
	identity, err := netlink.MarshalAttributes(entry.identity)
	if err != nil {
		return err
	}
	_, err = conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_CTNETLINK<<8 | nl.IPCTNL_MSG_CT_DELETE, Flags: netlink.Request | netlink.Acknowledge},
		Data:   append([]byte{family, nl.NFNETLINK_V0, 0, 0}, identity...),
	})
	return err
}

func decode(message []byte) (entry Entry, err error) {
	if len(message) < nl.SizeofNfgenmsg {
		return entry, errors.New("short message")
	}
	attributes, err := netlink.NewAttributeDecoder(message[nl.SizeofNfgenmsg:])
	if err != nil {
		return entry, err
	}
	for attributes.ByteOrder = binary.BigEndian; attributes.Next(); {
		kind := attributes.Type()
		if kind == nl.CTA_TUPLE_ORIG || kind == nl.CTA_ZONE || kind == nl.CTA_ID {
			entry.identity = append(entry.identity, netlink.Attribute{Type: kind | attributes.TypeFlags(), Data: attributes.Bytes()})
		}
		switch kind {
		case nl.CTA_TUPLE_ORIG:
			entry.Original, entry.Protocol = decodeTuple(attributes)
		case nl.CTA_TUPLE_REPLY:
			entry.Reply, _ = decodeTuple(attributes)
		case nl.CTA_MARK:
			entry.Mark = attributes.Uint32()
		case nl.CTA_ZONE:
			entry.Zone = attributes.Uint16()
		}
	}
	return entry, attributes.Err()
}

// each calls visit at every attribute that is nested in the decoder's present one.
func each(outer *netlink.AttributeDecoder, visit func(*netlink.AttributeDecoder)) {
	outer.Nested(func(inner *netlink.AttributeDecoder) error {
		for inner.Next() {
			visit(inner)
		}
		return nil
	})
}

func decodeTuple(attributes *netlink.AttributeDecoder) (tuple Tuple, protocol uint8) {
	var from, to netip.Addr
	var fromPort, toPort uint16
	address := func(field *netlink.AttributeDecoder) {
		switch field.Type() {
		case nl.CTA_IP_V4_SRC, nl.CTA_IP_V6_SRC:
			from, _ = netip.AddrFromSlice(field.Bytes())
		case nl.CTA_IP_V4_DST, nl.CTA_IP_V6_DST:
			to, _ = netip.AddrFromSlice(field.Bytes())
		}
	}
	transport := func(field *netlink.AttributeDecoder) {
		switch field.Type() {
		case nl.CTA_PROTO_NUM:
			protocol = field.Uint8()
		case nl.CTA_PROTO_SRC_PORT:
			fromPort = field.Uint16()
		case nl.CTA_PROTO_DST_PORT:
			toPort = field.Uint16()
		}
	}
	each(attributes, func(layer *netlink.AttributeDecoder) {
		switch layer.Type() {
		case nl.CTA_TUPLE_IP:
			each(layer, address)
		case nl.CTA_TUPLE_PROTO:
			each(layer, transport)
		}
	})
	return Tuple{netip.AddrPortFrom(from, fromPort), netip.AddrPortFrom(to, toPort)}, protocol
}
