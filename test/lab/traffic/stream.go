package traffic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Stream sends UDP probes at a steady pace, on one flow, and keeps count of the answers.
type Stream struct {
	conn    *Conn
	stop    context.CancelFunc
	sending sync.WaitGroup

	mu       sync.Mutex
	report   Report
	answered map[int]bool
	last     time.Time // of the latest answer, or the start
}

// Report is what a stream has seen.
type Report struct {
	Sent, Answered int
	// Silence is the longest time without an answer, and SilenceBegan the time of the answer before it.
	Silence      time.Duration
	SilenceBegan time.Time
	// Sources are those that the server saw, in the order of their first appearance.
	Sources []netip.Addr
}

func (r *Report) silentSince(last time.Time) {
	if silence := time.Since(last); silence > r.Silence {
		r.Silence, r.SilenceBegan = silence, last
	}
}

// Lost is the number of probes with no answer.
func (r Report) Lost() int { return r.Sent - r.Answered }

func (r Report) String() string {
	return fmt.Sprintf("%d of %d probes lost, longest silence %v, sources %v",
		r.Lost(), r.Sent, r.Silence.Round(100*time.Microsecond), r.Sources)
}

// Stream starts to send over UDP, whatever the probe's protocol, until Stop or the context's end.
func (p Probe) Stream(ctx context.Context, interval time.Duration) (*Stream, error) {
	p.Protocol = UDP
	conn, err := p.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &Stream{conn: conn, answered: map[int]bool{}, last: time.Now()}
	ctx, s.stop = context.WithCancel(ctx)
	s.sending.Go(func() { s.send(ctx, interval) })
	go s.receive()
	return s, nil
}

func (s *Stream) send(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for seq := 1; ctx.Err() == nil; seq++ {
		s.mu.Lock()
		s.report.Sent = seq
		s.mu.Unlock()
		_, _ = fmt.Fprintf(s.conn, "%-*d", s.conn.probe.Size, seq) // a probe that cannot be sent is lost
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (s *Stream) receive() {
	buffer := make([]byte, maxPacket)
	for {
		n, err := s.conn.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		var seq int
		source, echo := splitAnswer(buffer[:n]) // after an ICMP error there is none
		if _, err := fmt.Sscan(string(echo), &seq); err == nil {
			s.note(seq, source.Addr())
		}
	}
}

func (s *Stream) note(seq int, source netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered[seq] = true
	s.report.Answered = len(s.answered)
	s.report.silentSince(s.last)
	s.last = time.Now()
	if !slices.Contains(s.report.Sources, source) {
		s.report.Sources = append(s.report.Sources, source)
	}
}

// Report returns the figures so far. Probes that are on their way count as lost.
func (s *Stream) Report() Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := s.report
	report.silentSince(s.last)
	report.Sources = slices.Clone(report.Sources)
	return report
}

// Flowing waits until a probe that is sent after the call has been answered.
func (s *Stream) Flowing(ctx context.Context) error {
	start := s.Report().Sent
	return s.await(ctx, func() bool {
		for seq := s.report.Sent; seq > start; seq-- {
			if s.answered[seq] {
				return true
			}
		}
		return false
	})
}

func (s *Stream) await(ctx context.Context, done func() bool) error {
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()
	for {
		s.mu.Lock()
		finished := done()
		s.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return fmt.Errorf("%v: no answer: %w", s.conn.probe, ctx.Err())
		}
	}
}

// Stop ends the stream. It waits for the last probe's answer until the context ends.
func (s *Stream) Stop(ctx context.Context) Report {
	defer s.conn.Close()
	s.stop()
	s.sending.Wait()
	_ = s.await(ctx, func() bool { return s.answered[s.report.Sent] }) // the report tells
	return s.Report()
}
