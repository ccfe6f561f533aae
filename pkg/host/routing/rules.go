package routing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/internal/notify"
)

// rule is a policy routing rule. It is encoded here because netlink.Rule can neither read a
// rule's action back nor suppress default routes in a table above 255.
type rule struct {
	family     family
	priority   int
	iif, oif   string
	mark, mask uint32
	action     uint8 // FR_ACT_*
	table      int
	noDefault  bool // suppress_prefixlength 0
	protocol   uint8
	narrowed   bool         // it has a selector that none of ours has
	from, to   netip.Prefix // two such selectors, so that a stranger's rule can be named
}

// rules returns the rules for c. exits gives the links that the exits were found to leave by.
func (c Config) rules(exits map[int]Outcome) []rule {
	var rules []rule
	for _, f := range c.families() {
		add := func(r rule) {
			// systemd-networkd deletes other programs' rules, unless they claim to be the kernel's.
			r.family, r.protocol = f, unix.RTPROT_KERNEL
			if r.table != 0 {
				r.action = unix.FR_ACT_TO_TBL
			}
			if !slices.Contains(rules, r) {
				rules = append(rules, r)
			}
		}
		// A reverse-path check looks up the source as if it came from where the packet is going.
		// Under src_valid_mark it carries the mark, and must not be led back into the bridge.
		add(rule{priority: c.Priority, iif: c.Port, mark: c.Mark, mask: c.Mark, table: unix.RT_TABLE_MAIN})
		// A flowtable that offloads a connection on a reply looks up the way back with no mark, by
		// the port that the reply came from. IPv6 takes that only as a hint, and would pick the uplink.
		if f == ipv6 {
			add(rule{priority: c.Priority, oif: c.Port, table: c.Table})
		}
		for _, exit := range c.Exits {
			add(rule{priority: c.Priority, iif: exit.Port, table: c.Table + exit.Number})
			// The same check needs a route to an exit's addresses, which the main table may lack.
			if link := exits[exit.Number].Link; f == ipv4 && link.Name != "" && len(exit.Addresses) > 0 {
				add(rule{priority: c.Priority, iif: link.Name, table: c.Table, noDefault: true})
			}
		}
		add(rule{priority: c.Priority + 1, mark: c.Mark, mask: c.Mark, table: c.Table})
		add(rule{priority: c.Priority + 2, mark: c.Mark, mask: c.Mark, action: unix.FR_ACT_BLACKHOLE})
	}
	return rules
}

func (c Config) hasPriority(r rule) bool {
	return c.Priority <= r.priority && r.priority <= c.Priority+2
}

func (c Config) owns(r rule) bool {
	return r.protocol == unix.RTPROT_KERNEL && c.hasPriority(r) && !r.narrowed &&
		(c.isPort(r.iif) || r.table == c.Table || r.mark == c.Mark && r.mask == c.Mark)
}

// syncRules adds the rules that are missing, then deletes those of ours that are not wanted.
func (p *pass) syncRules(want []rule) error {
	have, err := listRules()
	if err != nil {
		return err
	}
	var errs []error
	for _, r := range want {
		if !slices.Contains(have, r) {
			errs = append(errs, p.did(r.send(unix.RTM_NEWRULE, unix.NLM_F_CREATE), "add rule %s", r))
		}
	}
	for i, r := range have {
		if p.owns(r) && (!slices.Contains(want, r) || slices.Contains(have[:i], r)) {
			errs = append(errs, p.did(r.send(unix.RTM_DELRULE, 0), "delete rule %s", r))
		}
	}
	return errors.Join(errs...)
}

func (r rule) send(kind, flags int) error {
	req := nl.NewNetlinkRequest(kind, flags|unix.NLM_F_ACK)
	req.AddData(&nl.RtMsg{RtMsg: unix.RtMsg{Family: uint8(r.family), Type: r.action}})
	add := func(attr int, value []byte) { req.AddData(nl.NewRtAttr(attr, value)) }
	add(unix.FRA_PRIORITY, nl.Uint32Attr(uint32(r.priority)))
	add(unix.FRA_TABLE, nl.Uint32Attr(uint32(r.table)))
	add(unix.FRA_PROTOCOL, nl.Uint8Attr(r.protocol))
	if r.iif != "" {
		add(unix.FRA_IIFNAME, nl.ZeroTerminated(r.iif))
	}
	if r.oif != "" {
		add(unix.FRA_OIFNAME, nl.ZeroTerminated(r.oif))
	}
	if r.mask != 0 {
		add(unix.FRA_FWMARK, nl.Uint32Attr(r.mark))
		add(unix.FRA_FWMASK, nl.Uint32Attr(r.mask))
	}
	if r.noDefault {
		add(unix.FRA_SUPPRESS_PREFIXLEN, nl.Uint32Attr(0))
	}
	_, err := req.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

func listRules() ([]rule, error) {
	messages, err := consistently(func() ([][]byte, error) {
		req := nl.NewNetlinkRequest(unix.RTM_GETRULE, unix.NLM_F_DUMP)
		req.AddData(&nl.RtMsg{})
		return req.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWRULE)
	})
	if err != nil {
		return nil, fmt.Errorf("list rules: %w", err)
	}
	var rules []rule
	for _, message := range messages {
		if r := parseRule(message); r.family == ipv4 || r.family == ipv6 {
			rules = append(rules, r)
		}
	}
	return rules, nil
}

// parseRule reads a message from the kernel. A rule's header has the layout of a route's.
func parseRule(message []byte) rule {
	header := nl.DeserializeRtMsg(message)
	r := rule{
		family: family(header.Family), action: header.Type,
		narrowed: header.Tos != 0 || header.Flags&unix.FIB_RULE_INVERT != 0,
	}
	for kind, value := range notify.Attributes(message[unix.SizeofRtMsg:]) {
		switch kind {
		case unix.FRA_PRIORITY:
			r.priority = int(binary.NativeEndian.Uint32(value))
		case unix.FRA_TABLE:
			r.table = int(binary.NativeEndian.Uint32(value))
		case unix.FRA_FWMARK:
			r.mark = binary.NativeEndian.Uint32(value)
		case unix.FRA_FWMASK:
			r.mask = binary.NativeEndian.Uint32(value)
		case unix.FRA_IIFNAME:
			r.iif = unix.ByteSliceToString(value)
		case unix.FRA_OIFNAME:
			r.oif = unix.ByteSliceToString(value)
		case unix.FRA_PROTOCOL:
			r.protocol = value[0]
		case unix.FRA_SUPPRESS_PREFIXLEN:
			length := int32(binary.NativeEndian.Uint32(value)) // -1 if unset
			r.noDefault, r.narrowed = length == 0, r.narrowed || length > 0
		case unix.FRA_SRC:
			addr, _ := netip.AddrFromSlice(value)
			r.from, r.narrowed = netip.PrefixFrom(addr, int(header.Src_len)), true
		case unix.FRA_DST:
			addr, _ := netip.AddrFromSlice(value)
			r.to, r.narrowed = netip.PrefixFrom(addr, int(header.Dst_len)), true
		case unix.FRA_PAD:
		default:
			r.narrowed = true
		}
	}
	return r
}

func (r rule) String() string {
	s := fmt.Sprintf("-4 %d:", r.priority)
	if r.family == ipv6 {
		s = fmt.Sprintf("-6 %d:", r.priority)
	}
	if r.from.IsValid() {
		s += " from " + r.from.String()
	}
	if r.to.IsValid() {
		s += " to " + r.to.String()
	}
	if r.narrowed && !r.from.IsValid() && !r.to.IsValid() {
		s += " ..."
	}
	if r.iif != "" {
		s += " iif " + r.iif
	}
	if r.oif != "" {
		s += " oif " + r.oif
	}
	if r.mask != 0 {
		s += fmt.Sprintf(" fwmark %#x/%#x", r.mark, r.mask)
	}
	switch {
	case r.action == unix.FR_ACT_BLACKHOLE:
		s += " blackhole"
	case r.action != unix.FR_ACT_TO_TBL:
		s += fmt.Sprintf(" action %d", r.action)
	case r.table == unix.RT_TABLE_MAIN:
		s += " lookup main"
	default:
		s += fmt.Sprintf(" lookup %d", r.table)
	}
	if r.noDefault {
		s += " suppress_prefixlength 0"
	}
	return s
}
