package openflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// A GroupID names a group.
type GroupID uint32

// A GroupType says how a group chooses among its live buckets.
type GroupType uint8

const (
	// Select spreads connections by a hash and the buckets' weights.
	Select GroupType = 1
	// FastFailover takes the first.
	FastFailover GroupType = 3
)

func (t GroupType) String() string {
	if names := []string{"all", "select", "indirect", "ff"}; int(t) < len(names) {
		return names[t]
	}
	return fmt.Sprint(uint8(t))
}

// A Group runs the actions of one live bucket. With none, it drops the packet.
type Group struct {
	ID   GroupID
	Type GroupType
	// HashSourcePorts makes a Select group choose by the source address and the
	// low byte of the source port. The datapath's own hash can change within a
	// connection: the kernel's is the sending socket's, which a retransmission renews.
	HashSourcePorts bool
	Buckets         []Bucket
}

// A Bucket is live while the port or the group that it watches is. One that
// watches nothing is always live, and only a Select group can have it.
type Bucket struct {
	// ID is what HashSourcePorts scores, so a bucket that keeps its ID keeps its
	// connections when others come and go. Zero means the bucket's index.
	ID         uint32
	WatchPort  Port    // zero for none
	WatchGroup GroupID // zero for none
	Weight     uint16  // only in a Select group, where zero means one
	Actions    Actions
}

const (
	bucketWeight     = 0
	bucketWatchPort  = 1
	bucketWatchGroup = 2

	groupDelete      = 2
	groupAddOrModify = 0x8000 // an extension of Open vSwitch

	// Higher numbers are reserved. One of them stands for every group.
	maxGroupID = 0xffffff00
	allGroups  = 0xfffffffc
)

var (
	errGroupID = errors.New("reserved group number")
	errWeight  = errors.New("only a select group has weights")
)

// String returns a line for ovs-ofctl add-groups.
func (g Group) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "group_id=%d,type=%v", g.ID, g.Type)
	if g.HashSourcePorts {
		s.WriteString(",selection_method=hash,fields(ip_src,ipv6_src,tcp_src=0xff,udp_src=0xff,sctp_src=0xff)")
	}
	for _, b := range g.Buckets {
		fmt.Fprintf(&s, ",bucket=%v", b)
	}
	return s.String()
}

func (b Bucket) String() string {
	var s strings.Builder
	if b.ID != 0 {
		fmt.Fprintf(&s, "bucket_id:%d,", b.ID)
	}
	if b.Weight > 1 {
		fmt.Fprintf(&s, "weight:%d,", b.Weight)
	}
	if b.WatchPort != 0 {
		fmt.Fprintf(&s, "watch_port:%v,", b.WatchPort)
	}
	if b.WatchGroup != 0 {
		fmt.Fprintf(&s, "watch_group:%d,", b.WatchGroup)
	}
	return s.String() + "actions=" + b.Actions.String()
}

// Entry encodes the group.
func (g Group) Entry() (Entry, error) { return newEntry(g) }

// A group's entry is its number, which makes the key, then its type, the length
// of its buckets, the buckets and any properties.
func (g Group) encode(e *encoder) {
	if g.ID > maxGroupID {
		e.fail(errGroupID)
	}
	e.u8(uint8(GroupKind))
	e.u32(uint32(g.ID))
	e.u8(uint8(g.Type))
	e.u16(0)
	start := len(e.buf)
	for i, b := range g.Buckets {
		b.encode(e, cmp.Or(b.ID, uint32(i)), g.Type)
	}
	e.setLength(start-2, start)
	if g.HashSourcePorts {
		e.raw(sourcePortHash)
	}
}

// sourcePortHash is the group property behind HashSourcePorts, an extension by Netronome.
var sourcePortHash = func() string {
	const experimenter, netronome, selectionMethod = 0xffff, 0x154d, 1
	const tcpSrc, udpSrc, sctpSrc = 13, 15, 17

	var e encoder
	start := e.begin(experimenter)
	e.u32(netronome)
	e.u32(selectionMethod)
	e.zeros(4)
	e.raw("hash")
	e.zeros(12 + 8) // the rest of the name, the hash's basis
	// Each field's value is the mask of the bits to hash.
	exact(ipSrc4, ones(32)).encode(&e)
	exact(ipSrc6, ones(128)).encode(&e)
	for _, port := range []uint32{tcpSrc, udpSrc, sctpSrc} {
		e.u32(classBasic | port<<9 | 2)
		e.u16(0xff)
	}
	e.end(start)
	return string(e.buf)
}()

// groupParts is a group's entry, taken apart.
type groupParts struct {
	id                  GroupID
	kind                GroupType
	buckets, properties string
}

func splitGroup(entry Entry) groupParts {
	c := cursor{data: entry.wire[1:]}
	return groupParts{GroupID(c.u32()), GroupType(c.u8()), c.take(int(c.u16())), c.rest()}
}

func decodeGroup(entry Entry) (Group, error) {
	parts := splitGroup(entry)
	g := Group{ID: parts.id, Type: parts.kind, HashSourcePorts: parts.properties == sourcePortHash}
	buckets := cursor{data: parts.buckets}
	for buckets.more() {
		g.Buckets = append(g.Buckets, decodeBucket(&buckets, len(g.Buckets)))
	}
	return g, buckets.err
}

func (b Bucket) encode(e *encoder, id uint32, kind GroupType) {
	start := len(e.buf)
	e.zeros(4) // the bucket's length and that of its actions
	e.u32(id)
	b.Actions.encode(e)
	e.setLength(start+2, start+8)
	if kind == Select {
		e.property16(bucketWeight, max(b.Weight, 1))
	} else if b.Weight != 0 {
		e.fail(errWeight)
	}
	if b.WatchPort != 0 {
		e.property32(bucketWatchPort, uint32(b.WatchPort))
	}
	if b.WatchGroup != 0 {
		e.property32(bucketWatchGroup, uint32(b.WatchGroup))
	}
	e.setLength(start, start)
}

func splitBucket(c *cursor) (id uint32, actions, properties cursor) {
	properties.data = c.record(0)
	properties.u16()
	length := properties.u16()
	id = properties.u32()
	actions.data = properties.take(int(length))
	return id, actions, properties
}

func decodeBucket(c *cursor, index int) Bucket {
	id, actions, properties := splitBucket(c)
	b := Bucket{Actions: decodeActions(&actions)}
	if int(id) != index {
		b.ID = id
	}
	for properties.more() {
		switch kind, value := properties.tlv(); kind {
		case bucketWeight:
			b.Weight = value.u16()
		case bucketWatchPort:
			b.WatchPort = Port(value.u32())
		case bucketWatchGroup:
			b.WatchGroup = GroupID(value.u32())
		}
	}
	c.fail(actions.err)
	c.fail(properties.err)
	return b
}

// Groups are replaced whole: in many releases of Open vSwitch, inserting or
// removing one bucket breaks a select group's hashing.
func encodeGroupMod(e *encoder, xid uint32, change Change) {
	parts, command := splitGroup(change.Entry), uint16(groupAddOrModify)
	if change.Remove {
		command, parts = groupDelete, groupParts{id: parts.id}
	}
	start := e.beginMessage(typeGroupMod, xid)
	e.u16(command)
	e.u8(uint8(parts.kind))
	e.zeros(1)
	e.u32(uint32(parts.id))
	e.u16(uint16(len(parts.buckets)))
	e.zeros(2)
	e.u32(wildcard) // all buckets
	e.raw(parts.buckets)
	e.raw(parts.properties)
	e.endMessage(start)
}

// Groups returns the switch's groups.
func (c *Conn) Groups(ctx context.Context) ([]Group, error) {
	return readDecoded(ctx, c, GroupKind, decodeGroup)
}

func decodeGroupEntry(c *cursor) Entry {
	desc := cursor{data: c.record(0)}
	desc.u16()
	kind := desc.take(1)
	desc.take(1)
	id, bucketsLength := desc.take(4), desc.take(2)
	desc.take(6)
	c.fail(desc.err)
	return Entry{string(rune(GroupKind)) + id + kind + bucketsLength + desc.rest()}
}
