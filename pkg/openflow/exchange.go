package openflow

import (
	"context"
	"math"

	"github.com/outflow-io/outflow/pkg/nudge"
)

// An exchange is some messages and the switch's answers to them. It owns a
// range of transaction ids. A barrier follows the messages, and its reply shows
// that all answers are in, even for messages that succeed silently.
type exchange struct {
	encoder
	conn         *Conn
	first, count uint32
	answers      []message // guarded by conn.mu
	barrier      nudge.Signal
}

func (c *Conn) newExchange(count int) *exchange {
	x := &exchange{conn: c, count: uint32(count), barrier: nudge.New()}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastXID > math.MaxUint32-x.count {
		c.lastXID = 0
	}
	x.first = c.lastXID + 1
	c.lastXID += x.count
	c.exchanges[x] = struct{}{}
	return x
}

func (x *exchange) close() {
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	delete(x.conn.exchanges, x)
}

// xid returns the transaction id of the exchange's i-th message.
func (x *exchange) xid(i int) uint32 { return x.first + uint32(i) }

// deliver hands an answer to its exchange, unless that has been given up.
func (c *Conn) deliver(m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for x := range c.exchanges {
		switch {
		case m.xid-x.first >= x.count:
		case m.kind == typeBarrierReply:
			x.barrier.Raise()
		default:
			x.answers = append(x.answers, m)
		}
	}
}

// message appends a message under the exchange's first transaction id.
func (x *exchange) message(kind messageType, body func(*encoder)) {
	start := x.beginMessage(kind, x.first)
	body(&x.encoder)
	x.endMessage(start)
}

func (x *exchange) flush(ctx context.Context) error {
	if x.err != nil {
		return x.err
	}
	messages := x.buf
	x.buf = x.buf[:0]
	return x.conn.write(ctx, messages)
}

// wait sends what is pending and returns the answers since the last wait.
func (x *exchange) wait(ctx context.Context) ([]message, error) {
	x.message(typeBarrierRequest, func(*encoder) {})
	if err := x.flush(ctx); err != nil {
		return nil, err
	}
	select {
	case <-x.barrier:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-x.conn.Done():
		return nil, x.conn.Err()
	}
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	answers := x.answers
	x.answers = nil
	return answers, nil
}

// replies waits, and fails if the switch answers with an error.
func (x *exchange) replies(ctx context.Context) ([]message, error) {
	answers, err := x.wait(ctx)
	for _, m := range answers {
		if m.kind == typeError {
			return nil, decodeError(m.body)
		}
	}
	return answers, err
}

// refusals waits, and pairs errors with the changes that the exchange's first
// messages carried. It fails if there are errors and no change is to blame.
func (x *exchange) refusals(ctx context.Context, changes []Change) (Refusals, error) {
	answers, err := x.wait(ctx)
	var refused Refusals
	for _, m := range answers {
		reason := decodeError(m.body)
		if i := int(m.xid - x.first); i < len(changes) && reason.Type != errorTypeBundle {
			refused = append(refused, Refusal{changes[i], reason})
		} else if err == nil {
			err = reason
		}
	}
	if len(refused) > 0 {
		return refused, nil
	}
	return nil, err
}

// request sends one message and returns its replies, if it has any.
func (c *Conn) request(ctx context.Context, kind messageType, body func(*encoder)) ([]message, error) {
	x := c.newExchange(1)
	defer x.close()
	x.message(kind, body)
	return x.replies(ctx)
}

// dump sends a multipart request and decodes the records of all its replies.
func dump[T any](ctx context.Context, c *Conn, kind multipartType, body func(*encoder), decode func(*cursor) T) ([]T, error) {
	replies, err := c.request(ctx, typeMultipartRequest, multipart(kind, body))
	var records []T
	for _, m := range replies {
		reply := cursor{data: m.body}
		decodeMultipartHeader(&reply)
		for reply.more() {
			records = append(records, decode(&reply))
		}
		if reply.err != nil {
			return nil, reply.err
		}
	}
	return records, err
}

func multipart(kind multipartType, body func(*encoder)) func(*encoder) {
	return func(e *encoder) {
		e.u16(uint16(kind))
		e.zeros(6) // flags, padding
		body(e)
	}
}

func decodeMultipartHeader(c *cursor) multipartType {
	kind := multipartType(c.u16())
	c.take(6)
	return kind
}

// selecting is the body of a request for a port, group or meter by number.
func selecting(number uint32) func(*encoder) {
	return func(e *encoder) {
		e.u32(number)
		e.zeros(4)
	}
}
