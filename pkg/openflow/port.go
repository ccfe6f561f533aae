package openflow

import (
	"maps"
	"strconv"
	"strings"
)

// A Port is an OpenFlow port number.
type Port uint32

// The reserved ports.
const (
	// Controller is where ToController sends packets, and where a PacketOut comes from.
	Controller Port = 0xfffffffd
	// Local is the internal port that has the bridge's name.
	Local Port = 0xfffffffe
)

func (p Port) String() string {
	switch p {
	case Controller:
		return "CONTROLLER"
	case Local:
		return "LOCAL"
	}
	return strconv.FormatUint(uint64(p), 10)
}

// A PortDesc describes a port of the bridge.
type PortDesc struct {
	Number Port
	// Name is the interface's name, cut to 15 bytes.
	Name string
	// Live is what a bucket watches: the port is up and so is its BFD session, if any.
	Live bool
}

// Ports returns the bridge's ports as last reported. It does not wait for the switch.
func (c *Conn) Ports() map[Port]PortDesc {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.ports)
}

// PortsChanged receives a value when Ports has changed. Changes in quick
// succession share one value. It serves a single receiver.
func (c *Conn) PortsChanged() <-chan struct{} { return c.portsChanged }

func (c *Conn) handlePortDescs(body *cursor) {
	for body.more() {
		c.updatePort(decodePortDesc(body), false)
	}
}

func (c *Conn) handlePortStatus(body *cursor) {
	const reasonDelete = 1
	deleted := body.u8() == reasonDelete
	body.take(7)
	c.updatePort(decodePortDesc(body), deleted)
}

func (c *Conn) updatePort(port PortDesc, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case port.Number == 0: // malformed, which ends the connection
		return
	case deleted:
		delete(c.ports, port.Number)
	case c.ports[port.Number] == port:
		return
	default:
		c.ports[port.Number] = port
	}
	c.portsChanged.Raise()
}

func decodePortDesc(c *cursor) PortDesc {
	const stateLive = 4
	desc := cursor{data: c.record(4)}
	number := Port(desc.u32())
	desc.take(12) // length, Ethernet address, padding
	name, _, _ := strings.Cut(desc.take(16), "\x00")
	desc.u32() // configuration
	live := desc.u32()&stateLive != 0
	if desc.err != nil {
		c.fail(desc.err)
		return PortDesc{}
	}
	return PortDesc{number, strings.Clone(name), live}
}
