package controller

import "time"

// pace says when to decide next. News is merged in proportion to what a decision costs, so a
// small cluster reacts at once and a large one does not spend its time deciding.
type pace struct {
	// urgent is true if there is news that can change an allocation or move an address.
	urgent bool
	// due is when to decide next, or zero if there is no need.
	due time.Time
	// last is when the last decision ended, and cost how long it took.
	last time.Time
	cost time.Duration
}

// hurry asks for a decision now, or at most half of the time.
func (p *pace) hurry() {
	p.urgent = true
	p.by(p.last.Add(p.cost))
}

// soon asks for a decision about news that only statuses wait for, at most a tenth of the time:
// a new policy cannot be admitted while one is being made.
func (p *pace) soon() {
	p.by(time.Now().Add(min(max(9*p.cost, 2*time.Millisecond), 2*time.Second)))
}

// by asks for a decision no later than a time.
func (p *pace) by(deadline time.Time) { p.due = earlier(p.due, deadline) }

// earlier returns the earlier of two times, where the zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
