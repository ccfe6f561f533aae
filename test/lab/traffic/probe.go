package traffic

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// Protocol is a way to ask a server.
type Protocol string

// The protocols.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	ICMP Protocol = "icmp"
)

// Protocols lists them all.
var Protocols = []Protocol{TCP, UDP, ICMP}

const (
	probePrefix = "who am I? "
	maxPacket   = 1 << 16
)

// Probe is a question to a server: which source do you see?
type Probe struct {
	From     netns.Namespace
	To       netip.Addr
	Protocol Protocol
	// Port is the server's. The default is Port.
	Port uint16
	// SourcePort is chosen by the kernel if it is 0.
	SourcePort uint16
	// Size is the number of bytes to have echoed. Over UDP and ICMP, many make fragments.
	Size int
}

func (p Probe) String() string {
	if p.Protocol == ICMP {
		return fmt.Sprintf("icmp to %s", p.To)
	}
	return fmt.Sprintf("%s to %s", p.Protocol, p.server())
}

func (p Probe) server() netip.AddrPort { return netip.AddrPortFrom(p.To, cmp.Or(p.Port, Port)) }

// Source asks on a new connection, and waits until the context ends. It sends no datagram twice.
func (p Probe) Source(ctx context.Context) (netip.Addr, error) {
	conn, err := p.Dial(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	source, err := conn.Ask(ctx)
	return source.Addr(), err
}

// Conn is a connection, or for UDP and ICMP a flow, that lasts.
type Conn struct {
	net.Conn
	probe    Probe
	id, seq  int
	greeting netip.AddrPort // the source that the server gave on accepting a TCP connection
}

// Dial opens a connection.
func (p Probe) Dial(ctx context.Context) (*Conn, error) {
	var dialer net.Dialer
	network, address := string(p.Protocol), p.server().String()
	switch p.Protocol {
	case TCP:
		dialer.LocalAddr, dialer.KeepAlive = &net.TCPAddr{Port: int(p.SourcePort)}, -1
	case UDP:
		dialer.LocalAddr = &net.UDPAddr{Port: int(p.SourcePort)}
	case ICMP:
		network, address = icmpFor(p.To).network, p.To.String()
	}
	conn, err := netns.Get(p.From, func() (net.Conn, error) { return dialer.DialContext(ctx, network, address) })
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, probe: p, id: rand.N(1 << 16)}, nil
}

// Ask makes one round trip, and returns the source that the server sees.
func (c *Conn) Ask(ctx context.Context) (netip.AddrPort, error) {
	_ = c.SetDeadline(time.Time{}) // a closed socket fails below
	defer context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Now()) })()
	c.seq++
	question := fmt.Appendf(nil, "%s%d.%d ", probePrefix, c.id, c.seq)
	question = append(question, bytes.Repeat([]byte{'.'}, max(0, c.probe.Size-len(question)))...)
	if c.probe.Protocol == TCP {
		return c.askStream(question)
	}
	return c.askDatagram(question)
}

func (c *Conn) askStream(question []byte) (netip.AddrPort, error) {
	go func() { _, _ = c.Write(question) }() // a large one is echoed while it is written; reading sees a failure
	var received []byte
	buffer := make([]byte, maxPacket)
	// Echoes of questions that timed out may come first.
	for !bytes.HasSuffix(received, question) {
		n, err := c.Read(buffer)
		if err != nil {
			return netip.AddrPort{}, err
		}
		received = append(received, buffer[:n]...)
		if !c.greeting.IsValid() {
			c.greeting, _ = splitAnswer(received)
		}
	}
	return c.greeting, nil
}

func (c *Conn) askDatagram(question []byte) (netip.AddrPort, error) {
	packet, version := question, icmpFor(c.probe.To)
	if c.probe.Protocol == ICMP {
		packet, _ = (&icmp.Message{Type: version.request, Body: &icmp.Echo{ID: c.id, Seq: c.seq, Data: question}}).Marshal(nil)
	}
	if _, err := c.Write(packet); err != nil {
		return netip.AddrPort{}, err
	}
	buffer := make([]byte, maxPacket)
	for {
		n, _, err := c.Conn.(net.PacketConn).ReadFrom(buffer) // unlike Read, it strips an IPv4 header
		if err != nil {
			return netip.AddrPort{}, err
		}
		answer := buffer[:n]
		if c.probe.Protocol == ICMP {
			answer = cmp.Or(parseEcho(answer, version.reply), &icmp.Echo{}).Data
		}
		if source, echo := splitAnswer(answer); source.IsValid() && bytes.Equal(echo, question) {
			return source, nil
		}
	}
}

// splitAnswer returns an invalid source if the answer does not start with one.
func splitAnswer(answer []byte) (source netip.AddrPort, echo []byte) {
	if line, echo, ok := bytes.Cut(answer, []byte("\n")); ok {
		source, _ = netip.ParseAddrPort(string(line))
		return source, echo
	}
	return source, nil
}

type icmpVersion struct {
	network        string
	request, reply icmp.Type
}

func icmpFor(addr netip.Addr) icmpVersion {
	if addr.Is4() {
		return icmpVersion{"ip4:1", ipv4.ICMPTypeEcho, ipv4.ICMPTypeEchoReply}
	}
	return icmpVersion{"ip6:58", ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply}
}

// parseEcho returns nil for a message of another type.
func parseEcho(packet []byte, want icmp.Type) *icmp.Echo {
	message, err := icmp.ParseMessage(want.Protocol(), packet)
	if err != nil || message.Type != want {
		return nil
	}
	echo, _ := message.Body.(*icmp.Echo)
	return echo
}
