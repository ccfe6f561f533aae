package openflow

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"github.com/outflow-io/outflow/pkg/nudge"
)

// A Conn is a connection to one bridge. It is safe for concurrent use. It does
// not reconnect: once Done is closed, dial another.
//
// One goroutine reads from the switch and never waits for a consumer, so an
// event that nobody collects cannot hold up a reply.
type Conn struct {
	socket net.Conn
	// writing holds a token while a write is under way.
	writing chan struct{}

	life context.Context
	end  context.CancelCauseFunc

	packetIns    chan PacketIn
	portsChanged nudge.Signal
	flowsChanged nudge.Signal

	mu        sync.Mutex
	lastXID   uint32
	exchanges map[*exchange]struct{}
	ports     map[Port]PortDesc
}

type message struct {
	kind messageType
	xid  uint32
	body string
}

var (
	errVersion     = errors.New("the bridge does not speak OpenFlow 1.5")
	errHalfWritten = errors.New("a request was given up while the switch was not reading")
)

// Dial connects to a bridge's management socket, such as
// /run/openvswitch/br0.mgmt. The context bounds only the dialling.
func Dial(ctx context.Context, path string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	c := newConn(socket)
	go func() { c.closeWith(c.read()) }()
	if err := c.handshake(ctx); err != nil {
		c.closeWith(err)
		return nil, fmt.Errorf("connect to %s: %w", path, err)
	}
	return c, nil
}

func newConn(socket net.Conn) *Conn {
	life, end := context.WithCancelCause(context.Background())
	return &Conn{
		socket:       socket,
		writing:      make(chan struct{}, 1),
		life:         life,
		end:          end,
		packetIns:    make(chan PacketIn, packetInBacklog),
		portsChanged: nudge.New(),
		flowsChanged: nudge.New(),
		exchanges:    map[*exchange]struct{}{},
		ports:        map[Port]PortDesc{},
	}
}

func (c *Conn) handshake(ctx context.Context) error {
	const helloVersionBitmap = 1
	x := c.newExchange(1)
	defer x.close()
	x.message(typeHello, func(e *encoder) { e.property32(helloVersionBitmap, 1<<version) })
	// A management socket gets no events until miss_send_len is set. Asking for
	// the ports only afterwards leaves no moment in which a change is missed.
	x.message(typeSetConfig, func(e *encoder) {
		e.u16(0) // flags
		e.u16(wholePacket)
	})
	x.message(typeMultipartRequest, multipart(multipartPortDesc, selecting(wildcard)))
	_, err := x.replies(ctx)
	return err
}

// Close ends the connection. What it installed stays in the switch.
func (c *Conn) Close() error {
	c.closeWith(net.ErrClosed)
	return nil
}

func (c *Conn) closeWith(cause error) {
	c.end(fmt.Errorf("OpenFlow connection ended: %w", cause))
	_ = c.socket.Close()
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the connection ended. Until then it is nil.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Echo returns once the switch has shown that it still answers.
func (c *Conn) Echo(ctx context.Context) error {
	_, err := c.request(ctx, typeEchoRequest, func(*encoder) {})
	return wrap(err, "echo")
}

// write sends whole messages. If the context ends when only some of the bytes
// are out, the stream is beyond repair and the connection ends.
func (c *Conn) write(ctx context.Context, messages []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer c.interruptWriteWhenDone(ctx)()

	n, err := c.socket.Write(messages)
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, os.ErrDeadlineExceeded):
		c.closeWith(err)
		return c.Err()
	case n > 0:
		c.closeWith(errHalfWritten)
	}
	return ctx.Err()
}

func (c *Conn) interruptWriteWhenDone(ctx context.Context) (undo func()) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.socket.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	return func() {
		if !stop() {
			<-interrupted
			_ = c.socket.SetWriteDeadline(time.Time{})
		}
	}
}

// read handles messages until the connection fails.
func (c *Conn) read() error {
	r := bufio.NewReaderSize(c.socket, 2*math.MaxUint16)
	for {
		m, err := readMessage(r)
		if err != nil {
			return err
		}
		if err := c.handle(m); err != nil {
			return err
		}
	}
}

func readMessage(r *bufio.Reader) (message, error) {
	header, err := r.Peek(headerLength)
	if err != nil {
		return message{}, err
	}
	// A hello carries the highest version of its sender.
	if header[0] < version || header[0] > version && messageType(header[1]) != typeHello {
		return message{}, errVersion
	}
	length := int(binary.BigEndian.Uint16(header[2:]))
	if length < headerLength {
		return message{}, errMalformed
	}
	whole, err := r.Peek(length)
	if err != nil {
		return message{}, err
	}
	m := message{messageType(whole[1]), binary.BigEndian.Uint32(whole[4:]), string(whole[headerLength:])}
	_, err = r.Discard(length)
	return m, err
}

func (c *Conn) handle(m message) error {
	body := cursor{data: m.body}
	switch m.kind {
	case typeEchoRequest:
		go c.answerEcho(m)
	case typePacketIn:
		c.handlePacketIn(&body)
	case typePortStatus:
		c.handlePortStatus(&body)
	case typeMultipartReply:
		switch decodeMultipartHeader(&body) {
		case multipartPortDesc:
			c.handlePortDescs(&body)
		case multipartFlowMonitor:
			c.handleFlowUpdates(&body)
		default:
			c.deliver(m)
		}
	case typeError:
		if decodeError(m.body).Type == errorTypeHello {
			return errVersion
		}
		c.deliver(m)
	case typeBarrierReply:
		c.deliver(m)
	}
	return body.err
}

func (c *Conn) answerEcho(request message) {
	var e encoder
	start := e.beginMessage(typeEchoReply, request.xid)
	e.raw(request.body)
	e.endMessage(start)
	_ = c.write(c.life, e.buf) // a failure ends the connection
}
