// Package openflow speaks a small part of OpenFlow 1.5, with Nicira's
// extensions, to Open vSwitch.
//
// A [Flow], [Group] or [Meter] is a plain value that prints itself in the syntax
// of ovs-ofctl:
//
//	Flow{
//		Table: 10, Priority: 100,
//		Match:   Match{InPort.Is(1), Source(prefix)},
//		Actions: Actions{TunID.Set(5), ToGroup(1)},
//	}
//
// Encoding one gives an [Entry], which is equal to the entry that the switch
// reports for it. A [Conn] installs and removes entries, reads them back, and
// follows the switch's ports, flows and packets.
package openflow
