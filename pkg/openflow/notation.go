package openflow

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A notation is a way in which ovs-ofctl writes a field's value and mask.
type notation uint8

const (
	asHex notation = iota
	asDecimal
	asPort
	asMAC
	asIP
	asCTState
	asFragment
)

func (t Term) formatValue() string {
	switch fields[t.field].notation {
	case asDecimal:
		return formatDecimal(t)
	case asPort:
		return Port(t.value.low).String()
	case asMAC:
		return formatMAC(t)
	case asIP:
		return formatIP(t)
	case asCTState:
		return formatCTState(t)
	case asFragment:
		return formatFragment(t)
	default:
		return formatHex(t)
	}
}

func formatHex(t Term) string {
	if t.isExact() {
		return hex(t.value.low)
	}
	return hex(t.value.low) + "/" + hex(t.mask.low)
}

func hex(v uint64) string {
	if v == 0 {
		return "0"
	}
	return "0x" + strconv.FormatUint(v, 16)
}

func formatDecimal(t Term) string {
	if t.isExact() {
		return strconv.FormatUint(t.value.low, 10)
	}
	return formatHex(t)
}

func formatMAC(t Term) string {
	mac := func(w word) string { return net.HardwareAddr(w.appendTo(nil, 6)).String() }
	if t.isExact() {
		return mac(t.value)
	}
	return mac(t.value) + "/" + mac(t.mask)
}

func formatIP(t Term) string {
	size := fields[t.field].size
	addr := func(w word) string {
		a, _ := netip.AddrFromSlice(w.appendTo(nil, size))
		return a.String()
	}
	if t.isExact() {
		return addr(t.value)
	}
	if length, bits := net.IPMask(t.mask.appendTo(nil, size)).Size(); bits != 0 {
		return addr(t.value) + "/" + strconv.Itoa(length)
	}
	return addr(t.value) + "/" + addr(t.mask)
}

func formatCTState(t Term) string {
	names := []string{"new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"}
	if t.mask.low>>len(names) != 0 {
		return hex(t.value.low) + "/" + hex(t.mask.low)
	}
	var s strings.Builder
	for bit, name := range names {
		switch {
		case t.value.low>>bit&1 != 0:
			s.WriteString("+" + name)
		case t.mask.low>>bit&1 != 0:
			s.WriteString("-" + name)
		}
	}
	return s.String()
}

func formatFragment(t Term) string {
	switch t {
	case NotFragment:
		return "no"
	case AnyFragment:
		return "yes"
	case FirstFragment:
		return "first"
	case LaterFragment:
		return "later"
	case NotLaterFragment:
		return "not_later"
	}
	return formatHex(t)
}
