package openflow

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

// FuzzRecords gives the same bytes to every decoder of a dump.
func FuzzRecords(f *testing.F) {
	addr := netip.MustParseAddr("fd00::1")
	actions := Actions{
		ToMeter(1), SetTunnelDestination(addr), Move(Reg(0), Reg(1)), Resubmit(1), ToGroup(1), ToController,
		CT{Commit: true, SNAT: addr, Exec: Actions{CTMark.SetMasked(1, 1)}},
	}
	var flow encoder
	flow.zeros(24)
	Match{SourceAddr(addr), Reg(1).Masked(1, 3), CTStateHas(New), AnyFragment}.encode(&flow)
	flow.end(flow.begin(0)) // no counters
	encodeInstructions(&flow, append(actions, GotoTable(2)))
	flow.setLength(0, 0)
	f.Add(flow.buf)

	var group encoder
	group.zeros(16)
	Bucket{WatchPort: 1, WatchGroup: 2, Actions: actions}.encode(&group, 0, Select)
	group.setLength(8, 16)
	group.setLength(0, 0)
	f.Add(group.buf)

	f.Fuzz(func(t *testing.T, data []byte) {
		for _, decode := range []func(*cursor) Entry{decodeFlowEntry, decodeGroupEntry, decodeMeterEntry} {
			c := cursor{data: string(data)}
			if entry := decode(&c); c.err == nil {
				_, _, _ = entry.String(), entry.Key().String(), entry.Uses()
				bundle{exchange: new(exchange)}.add(1, Change{Entry: entry})
			}
		}
		_ = decodeFlowStats(&cursor{data: string(data)}).String()
		decodeMeterStats(&cursor{data: string(data)})

		c := cursor{data: string(data)}
		var again encoder
		if decodeActions(&c).encode(&again); c.err == nil && again.err == nil && !bytes.Equal(again.buf, data) {
			t.Errorf("actions became %x", again.buf)
		}
	})
}

// FuzzStream plays a switch that sends anything.
func FuzzStream(f *testing.F) {
	for _, kind := range []messageType{typeHello, typeError, typePacketIn, typePortStatus, typeMultipartReply, typeBarrierReply} {
		for _, part := range []multipartType{multipartPortDesc, multipartFlowMonitor} {
			var e encoder
			start := e.beginMessage(kind, 1)
			e.u16(uint16(part))
			e.zeros(6)
			e.raw("\x00\x30\x00\x01\x00\x30\x00\x00\x00\x01\x00\x04")
			e.zeros(36)
			e.endMessage(start)
			f.Add(e.buf)
		}
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		c := newConn(fakeSocket{input: bytes.NewReader(data)})
		c.newExchange(10)
		c.closeWith(c.read())
		for len(c.packetIns) > 0 {
			_ = fmt.Sprint(<-c.packetIns)
		}
	})
}

type fakeSocket struct {
	net.Conn
	input io.Reader
}

func (s fakeSocket) Read(b []byte) (int, error)     { return s.input.Read(b) }
func (fakeSocket) Write(b []byte) (int, error)      { return len(b), nil }
func (fakeSocket) Close() error                     { return nil }
func (fakeSocket) SetWriteDeadline(time.Time) error { return nil }

func TestASwitchThatStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		c := newConn(ours)
		echoTimesOut := func() {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := c.Echo(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("Echo = %v", err)
			}
		}
		if echoTimesOut(); c.Err() != nil {
			t.Errorf("with nothing written: %v", c.Err())
		}
		go func() { _, _ = theirs.Read(make([]byte, 3)) }()
		if echoTimesOut(); !errors.Is(c.Err(), errHalfWritten) {
			t.Errorf("with part of a message written: %v", c.Err())
		}
	})
}

func TestEchoRequestsAreAnswered(t *testing.T) {
	ours, theirs := net.Pipe()
	c := newConn(ours)
	defer func() { _ = c.Close() }()
	go func() { _ = c.read() }()
	if _, err := io.WriteString(theirs, "\x06\x02\x00\x0a\x00\x00\x00\x07hi"); err != nil {
		t.Fatal(err)
	}
	if got, err := readMessage(bufio.NewReader(theirs)); got != (message{typeEchoReply, 7, "hi"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
