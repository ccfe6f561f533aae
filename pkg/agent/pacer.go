package agent

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/outflow-io/outflow/pkg/nudge"
	"github.com/outflow-io/outflow/pkg/plan"
)

// A transaction costs the kernel and the switch much the same whether it has one change or fifty.
// So once changes have kept coming for a while, the API server's news is taken in batches.
const (
	promptChanges = 100
	batchInterval = 50 * time.Millisecond
)

// pacer says when the loop takes news from the API server. Nothing else that wakes the loop waits for it.
type pacer struct {
	news      nudge.Signal
	allowance *rate.Limiter
	// rested is nil unless news is being left to pile up.
	rested chan struct{}
}

func newPacer() *pacer {
	return &pacer{news: nudge.New(), allowance: rate.NewLimiter(rate.Every(batchInterval), promptChanges)}
}

// wake says that there is news. It may be called from any goroutine.
func (p *pacer) wake() { p.news.Raise() }

// note counts a change of pods or policies. Addresses that only move are not counted: nodes should
// follow those in step.
func (p *pacer) note(changes plan.Changes) {
	selection := func(part plan.Part) bool { return part.Key().Kind >= plan.PolicyPart }
	if !slices.ContainsFunc(changes.Set, selection) && !slices.ContainsFunc(changes.Gone, selection) {
		return
	}
	if p.allowance.Allow(); p.allowance.Tokens() < 1 && (p.rested == nil || closed(p.rested)) {
		rested := make(chan struct{})
		p.rested = rested
		time.AfterFunc(batchInterval, func() { close(rested) })
	}
}

// next returns what to wait for before taking news. A pod that is starting makes it urgent.
func (p *pacer) next(urgent bool) <-chan struct{} {
	if closed(p.rested) {
		p.rested = nil
	}
	if p.rested == nil || urgent {
		return p.news
	}
	return p.rested
}
