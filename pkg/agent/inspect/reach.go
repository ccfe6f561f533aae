package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/pkg/explain"
	"github.com/outflow-io/outflow/pkg/failover"
	"github.com/outflow-io/outflow/pkg/host"
	"github.com/outflow-io/outflow/pkg/plan"
)

// echo is the set of pings that a peer has answered. A ping's sequence number is its bit.
type echo uint8

const (
	smallEcho echo = 1 << iota
	// fullEcho is as large as a full tunnelled packet, and may not be fragmented.
	fullEcho
)

// Pings are sent in rounds until all are answered, so that one lost packet is no finding.
const (
	echoRounds = 3
	echoWait   = 150 * time.Millisecond
)

func (v *view) gateways() []*plan.Peer {
	peers := slices.DeleteFunc(slices.Collect(explain.All[*plan.Peer](v.Plan)), func(peer *plan.Peer) bool { return !peer.Gateway })
	slices.SortFunc(peers, func(a, b *plan.Peer) int { return cmp.Compare(a.Name, b.Name) })
	return peers
}

// echoGateways pings the gateways' tunnel endpoints.
func (v *view) echoGateways(ctx context.Context) (map[netip.Addr]echo, error) {
	answered := map[netip.Addr]echo{}
	for _, peer := range v.gateways() {
		answered[peer.Endpoint] = 0
	}
	if len(answered) == 0 {
		return answered, nil
	}
	p, err := newPinger(ctx, v.Node().Endpoint)
	if err != nil {
		return nil, fmt.Errorf("ping the gateways: %w", err)
	}
	defer p.Close()
	for range echoRounds {
		for addr, got := range answered {
			for ping, size := range map[echo]int{smallEcho: 100, fullEcho: v.Uplink.MTU} {
				if got&ping == 0 {
					p.send(addr, ping, size)
				}
			}
		}
		if err := p.collect(answered); !errors.Is(err, os.ErrDeadlineExceeded) {
			return answered, err
		}
	}
	return answered, nil
}

type pinger struct {
	net.PacketConn
	id             int
	request, reply icmp.Type
	headers        int
}

func newPinger(ctx context.Context, from netip.Addr) (p pinger, err error) {
	p = pinger{id: rand.N(1 << 16), request: ipv4.ICMPTypeEcho, reply: ipv4.ICMPTypeEchoReply, headers: ipv4.HeaderLen + 8}
	network, level, option := "ip4:1", unix.IPPROTO_IP, unix.IP_MTU_DISCOVER
	if from.Is6() {
		p.request, p.reply, p.headers = ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply, ipv6.HeaderLen+8
		network, level, option = "ip6:58", unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER
	}
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var err error
		// Both families give the same number to "never fragment, and ignore what is known of the path".
		failure := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, unix.IP_PMTUDISC_PROBE) })
		return errors.Join(failure, err)
	}}
	p.PacketConn, err = config.ListenPacket(ctx, network, from.String())
	return p, err
}

// send reports no error: a ping that cannot be sent is one that is not answered.
func (p pinger) send(to netip.Addr, ping echo, size int) {
	message := icmp.Message{Type: p.request, Body: &icmp.Echo{ID: p.id, Seq: int(ping), Data: make([]byte, max(size-p.headers, 0))}}
	if wire, err := message.Marshal(nil); err == nil {
		_, _ = p.WriteTo(wire, &net.IPAddr{IP: to.AsSlice()})
	}
}

// collect reads replies until none is missing, or the round is over.
func (p pinger) collect(answered map[netip.Addr]echo) error {
	if err := p.SetReadDeadline(time.Now().Add(echoWait)); err != nil {
		return err
	}
	buffer := make([]byte, 1<<16)
	for slices.ContainsFunc(slices.Collect(maps.Values(answered)), func(got echo) bool { return got != smallEcho|fullEcho }) {
		n, from, err := p.ReadFrom(buffer)
		if err != nil {
			return err
		}
		message, err := icmp.ParseMessage(p.reply.Protocol(), buffer[:n])
		if err != nil || message.Type != p.reply {
			continue
		}
		addr, _ := netip.AddrFromSlice(from.(*net.IPAddr).IP)
		if got, asked := answered[addr.Unmap()]; asked && message.Body.(*icmp.Echo).ID == p.id {
			answered[addr.Unmap()] = got | echo(message.Body.(*icmp.Echo).Seq)&(smallEcho|fullEcho)
		}
	}
	return nil
}

func (c *check) mtu(echoes map[netip.Addr]echo) string {
	inner, passed := host.TunnelMTU(c.Uplink.MTU, c.Node().Endpoint), 0
	if c.Routing.IPv6 && inner < 1280 {
		c.add(explain.Problem, fmt.Sprintf("the uplink's MTU of %d leaves %d inside the tunnel, and IPv6 needs 1280", c.Uplink.MTU, inner), "Raise the MTU of "+c.Uplink.Name+".")
	}
	for _, peer := range c.gateways() {
		switch echoes[peer.Endpoint] {
		case smallEcho:
			c.add(explain.Problem, fmt.Sprintf("small packets reach %s, but none of %d bytes, the MTU of %s: connections will open and then hang", peer.Name, c.Uplink.MTU, c.Uplink.Name),
				"Give the nodes' uplinks the MTU that the network between them carries.")
		case smallEcho | fullEcho:
			passed++
		}
	}
	return fmt.Sprintf("%d on %s, %d in the tunnel; full-size pings reach %d of %d gateways", c.Uplink.MTU, c.Uplink.Name, inner, passed, len(echoes))
}

// tunnels looks at the sessions to gateways. Every session has a gateway at one end, so asking all
// nodes covers them all.
func (c *check) tunnels(ctx context.Context, echoes map[netip.Addr]echo) (string, error) {
	if c.Database == nil {
		return "not checked while Open vSwitch is away", nil
	}
	heard, err := c.Database.Heard(ctx)
	if err != nil {
		return "", err
	}
	var states []string
	for _, peer := range c.gateways() {
		switch session := c.Keeper.Session(peer.ID); {
		case session == failover.Up:
			states = append(states, peer.Name+" up")
		case session == failover.Starting:
			states = append(states, peer.Name+" starting")
		case heard[host.SessionName(peer)]:
			states = append(states, peer.Name+" heard, but withdrawn")
		case echoes[peer.Endpoint] != 0:
			c.add(explain.Problem, fmt.Sprintf("%s (%s) answers pings, but not BFD through the tunnel", peer.Name, peer.Endpoint),
				fmt.Sprintf("Allow UDP %d between the two nodes, both ways, and check Open vSwitch on %s.", c.Settings.TunnelPort, peer.Name))
		default:
			c.add(explain.Problem, fmt.Sprintf("%s (%s) answers neither BFD nor pings", peer.Name, peer.Endpoint),
				fmt.Sprintf("Check that %s is up, and that the network between the two nodes passes UDP %d.", peer.Name, c.Settings.TunnelPort))
		}
	}
	return cmp.Or(strings.Join(states, ", "), "no other node is a gateway"), nil
}
