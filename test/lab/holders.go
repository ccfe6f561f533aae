package lab

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"github.com/mdlayher/packet"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// The inquirer is a machine that exists only in Holders' questions. The answers go to it, so they
// teach the router nothing.
var (
	inquirerMAC = net.HardwareAddr{2, 0, 0, 0, 0, 0xfd}
	inquirer    = MustAddrs("192.0.2.253", "2001:db8::253")
)

// Holders asks the nodes' network for an address, and returns the nodes that answer.
func (l *Lab) Holders(ctx context.Context, addr netip.Addr) (nodes []string, err error) {
	question, etherType, err := solicitation(addr)
	if err != nil {
		return nil, err
	}
	conn, err := netns.Get(Netns(Outside), func() (*packet.Conn, error) {
		link, err := net.InterfaceByName("eth0")
		if err != nil {
			return nil, err
		}
		return packet.Listen(link, packet.Raw, int(etherType), nil)
	})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, err = conn.WriteTo(question, &packet.Addr{HardwareAddr: question[:6]})
	err = errors.Join(err, conn.SetReadDeadline(time.Now().Add(Scale(50*time.Millisecond))))
	for frame := make([]byte, 1514); err == nil && ctx.Err() == nil; {
		if _, _, err = conn.ReadFrom(frame); err == nil && slices.Equal(frame[:6], inquirerMAC) {
			nodes = append(nodes, l.nodeWithMAC(net.HardwareAddr(frame[6:12]).String()))
		}
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errors.Join(err, ctx.Err())
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), nil
}

// solicitation returns a frame with an ARP request or a neighbour solicitation.
func solicitation(addr netip.Addr) (frame []byte, etherType uint16, err error) {
	if addr.Is4() {
		request, err := arp.NewPacket(arp.OperationRequest, inquirerMAC, inquirer.IPv4, make(net.HardwareAddr, 6), addr)
		if err != nil {
			return nil, 0, err
		}
		body, err := request.MarshalBinary()
		return slices.Concat(slices.Repeat([]byte{0xff}, 6), inquirerMAC, []byte{0x08, 0x06}, body), unix.ETH_P_ARP, err
	}
	group, err := ndp.SolicitedNodeMulticast(addr)
	if err != nil {
		return nil, 0, err
	}
	request := &ndp.NeighborSolicitation{TargetAddress: addr, Options: []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Source, Addr: inquirerMAC}}}
	body, err := ndp.MarshalMessageChecksum(request, inquirer.IPv6, group)
	header := slices.Concat([]byte{0x60, 0, 0, 0, 0, byte(len(body)), unix.IPPROTO_ICMPV6, 255}, inquirer.IPv6.AsSlice(), group.AsSlice())
	return slices.Concat([]byte{0x33, 0x33}, group.AsSlice()[12:], inquirerMAC, []byte{0x86, 0xdd}, header, body), unix.ETH_P_IPV6, err
}

// RoutedTo returns the node that the router would send an address's packets to, or "" if it would ask first.
func (l *Lab) RoutedTo(ctx context.Context, addr netip.Addr) (string, error) {
	entry, err := l.Run(ctx, Outside, "ip", "neighbour", "show", addr.String())
	if _, rest, ok := strings.Cut(entry, "lladdr "); ok {
		return l.nodeWithMAC(strings.Fields(rest)[0]), nil
	}
	return "", err
}

// nodeWithMAC returns the MAC itself if no running node has it.
func (l *Lab) nodeWithMAC(mac string) string {
	for _, node := range l.NodeNames() {
		links, _ := netns.Get(Netns(node), net.Interfaces) // A node that is switched off has none.
		if slices.ContainsFunc(links, func(link net.Interface) bool { return link.HardwareAddr.String() == mac }) {
			return node
		}
	}
	return mac
}
