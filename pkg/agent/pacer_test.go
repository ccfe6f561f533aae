package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/outflow-io/outflow/pkg/plan"
)

func TestOnlyALongRunOfChangesIsBatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer()
		var changed plan.Part = &plan.Policy{}
		delay := func(urgent bool) time.Duration {
			start := time.Now()
			p.wake()
			<-p.next(urgent)
			p.note(plan.Changes{Set: []plan.Part{changed}})
			return time.Since(start)
		}
		for n := range promptChanges {
			if d := delay(false); d != 0 {
				t.Fatalf("change %d waited %v", n, d)
			}
		}
		if d := delay(true); d != 0 {
			t.Errorf("a starting pod waited %v", d)
		}
		for range 3 {
			if d := delay(false); d != batchInterval {
				t.Errorf("a change in a long run waited %v, want %v", d, batchInterval)
			}
		}
		changed = &plan.Address{}
		delay(false) // the end of the last batch
		for n := range 2 * promptChanges {
			if d := delay(false); d != 0 {
				t.Fatalf("move %d waited %v", n, d)
			}
		}
	})
}
