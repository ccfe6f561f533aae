package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

// Slowdown says how many times slower than a real machine this one is. The kernel lane, which is
// emulated, sets it through $OUTFLOW_LAB_SLOWDOWN.
func Slowdown() int {
	factor, _ := strconv.Atoi(os.Getenv("OUTFLOW_LAB_SLOWDOWN"))
	return max(factor, 1)
}

// Scale stretches a timeout by Slowdown.
func Scale(d time.Duration) time.Duration { return d * time.Duration(Slowdown()) }

// Wait calls check until it returns nil. After patience, scaled, it gives up with the last error.
func Wait(ctx context.Context, patience time.Duration, check func(context.Context) error) error {
	deadline := time.Now().Add(Scale(patience))
	// The last check may run over, so that its own error is heard and not the deadline's.
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(Scale(5*time.Second)))
	defer cancel()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 40*time.Millisecond) {
		err := check(ctx)
		if err == nil || errors.As(err, new(hopeless)) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", Scale(patience), err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(Scale(pause)):
		}
	}
}

// hopeless marks an error that more waiting will not cure.
type hopeless struct{ error }
