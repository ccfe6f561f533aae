package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// quantity is a figure that prints with its unit.
type quantity interface {
	~float64
	fmt.Stringer
}

type (
	seconds   float64
	mebibytes float64
	ratio     float64
	// load is a share of one core.
	load  float64
	count float64
)

const ms seconds = 0.001

func since(start time.Time) seconds { return seconds(time.Since(start).Seconds()) }

func (s seconds) String() string {
	if s < 1 {
		return digits(float64(s/ms)) + " ms"
	}
	return digits(float64(s)) + " s"
}

func (m mebibytes) String() string { return digits(float64(m)) + " MiB" }
func (r ratio) String() string     { return fmt.Sprintf("%.2f x", float64(r)) }
func (l load) String() string      { return fmt.Sprintf("%.2f%% of a core", 100*float64(l)) }
func (c count) String() string     { return fmt.Sprintf("%.0f", float64(c)) }

// digits rounds to three significant digits.
func digits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func over[Q quantity](a, b Q) ratio { return ratio(a / b) }

type samples[Q quantity] []Q

func sample[Q quantity](n int, measure func(i int) Q) (s samples[Q]) {
	for i := range n {
		s = append(s, measure(i))
	}
	return s
}

// quantile is by nearest rank.
func (s samples[Q]) quantile(q float64) Q {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func (s samples[Q]) median() Q { return s.quantile(0.5) }
func (s samples[Q]) worst() Q  { return s.quantile(1) }

func (s samples[Q]) String() string {
	if len(s) >= 100 {
		return fmt.Sprintf("%v (p99 %v, n=%d)", s.median(), s.quantile(0.99), len(s))
	}
	return fmt.Sprintf("%v (max %v, n=%d)", s.median(), s.worst(), len(s))
}

func timed(do func()) seconds {
	start := time.Now()
	do()
	return since(start)
}

// row is a line of a table.
type row struct {
	measure         string
	result          fmt.Stringer
	against, target string
}

func table(title string) {
	fmt.Printf("\n### %s\n\n| Measure | Outflow | Compared with | Target |\n|---|---|---|---|\n", title)
}

func (r row) print() { fmt.Printf("| %s | %v | %s | %s |\n", r.measure, r.result, r.against, r.target) }

// against names a baseline of this run, and gives Outflow's figure as a multiple of it.
func against[Q quantity](name string, ours, theirs Q) string {
	return fmt.Sprintf("%s: %v (%v)", name, theirs, over(ours, theirs))
}

// spidernet is against for a figure of Spidernet's EgressGateway v0.6.9, which no benchmark here runs.
func spidernet[Q quantity](ours, theirs Q) string {
	return against("Spidernet, quoted, not measured here", ours, theirs)
}

func atMost[Q quantity](got, limit Q) string  { return verdict("≤", got, limit, got <= limit) }
func atLeast[Q quantity](got, limit Q) string { return verdict("≥", got, limit, got >= limit) }

func verdict[Q quantity](sign string, got, limit Q, met bool) string {
	if met {
		return fmt.Sprintf("%s %v: met", sign, limit)
	}
	return fmt.Sprintf("%s %v: **missed** by %v", sign, limit, Q(math.Abs(float64(got-limit))))
}
