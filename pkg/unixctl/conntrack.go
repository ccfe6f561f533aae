package unixctl

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/outflow-io/outflow/pkg/host/conntrack"
)

// Connections visits the entries of the userspace datapath's connection table, which the kernel
// knows nothing of.
func (s Switch) Connections(ctx context.Context, visit func(conntrack.Entry)) error {
	output, err := s.Call(ctx, "dpctl/dump-conntrack", "netdev@ovs-netdev")
	if err != nil {
		return err
	}
	for line := range strings.Lines(output) {
		entry, ok := parseConnection(strings.TrimSpace(line))
		if !ok {
			return fmt.Errorf("ovs-vswitchd dpctl/dump-conntrack: cannot read %q", line)
		}
		visit(entry)
	}
	return nil
}

var protocols = map[string]uint8{"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "dccp": 33, "icmpv6": 58, "sctp": 132, "udplite": 136}

// parseConnection reads a line such as
//
//	tcp,orig=(src=A,dst=B,sport=1,dport=2),reply=(src=B,dst=C,sport=2,dport=1),zone=3,mark=4,protoinfo=(state=CLOSED)
func parseConnection(line string) (entry conntrack.Entry, ok bool) {
	protocol, rest, _ := strings.Cut(line, ",orig=(")
	original, rest, _ := strings.Cut(rest, "),reply=(")
	reply, rest, _ := strings.Cut(rest, ")")
	if entry.Protocol, ok = protocols[protocol]; !ok {
		entry.Protocol = uint8(number(protocol, 8))
	}
	entry.Original, entry.Reply = parseTuple(original), parseTuple(reply)
	entry.Zone, entry.Mark = uint16(number(field(rest, "zone"), 16)), uint32(number(field(rest, "mark"), 32))
	return entry, entry.Original.From.IsValid() && entry.Original.To.IsValid() && entry.Reply.From.IsValid() && entry.Reply.To.IsValid()
}

func parseTuple(text string) conntrack.Tuple {
	end := func(address, port string) netip.AddrPort {
		addr, _ := netip.ParseAddr(field(text, address)) // The caller checks that it is valid.
		return netip.AddrPortFrom(addr, uint16(number(field(text, port), 16)))
	}
	return conntrack.Tuple{From: end("src", "sport"), To: end("dst", "dport")}
}

func field(list, name string) string {
	for pair := range strings.SplitSeq(list, ",") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// number is zero for a field that was left out.
func number(text string, bits int) uint64 {
	n, _ := strconv.ParseUint(text, 10, bits)
	return n
}
