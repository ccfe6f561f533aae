package mirror_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	of "github.com/outflow-io/outflow/pkg/openflow"
)

func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// populate installs flows, ten to an owner.
func populate(r *rig, count int) {
	for first := 0; first < count; first += 10 {
		var p of.Program
		for n := first; n < first+10; n++ {
			p.Flows = append(p.Flows, flow(n, of.Reg(1).Set(uint32(n)), of.GotoTable(1)))
		}
		r.Set(fmt.Sprint(first), p)
	}
	r.sync()
}

func BenchmarkOneChange(b *testing.B) {
	for _, count := range []int{200, 200_000} {
		b.Run(fmt.Sprint(count, " flows"), func(b *testing.B) {
			r := newRig(b)
			empty := liveHeap()
			populate(r, count)
			memory := liveHeap() - empty
			for n := uint32(0); b.Loop(); n++ {
				r.Set("changing", flows(flow(count, of.Reg(1).Set(n))))
				r.sync()
			}
			b.ReportMetric(memory/float64(count), "heap-B/flow")
		})
	}
}

func BenchmarkAudit(b *testing.B) {
	r := newRig(b)
	populate(r, 100_000)
	for b.Loop() {
		must(r.Audit(b.Context()))
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPoll reads 1,000 groups of three buckets, and 100 meters.
func BenchmarkPoll(b *testing.B) {
	r := newRig(b)
	var p of.Program
	for id := range of.GroupID(1000) {
		g := group(id, of.TunID.Set(1), of.Reg(1).Set(1), of.Output(1))
		g.Buckets = append(g.Buckets, g.Buckets[0], g.Buckets[0])
		p.Groups = append(p.Groups, g)
	}
	for id := range of.MeterID(100) {
		p.Meters = append(p.Meters, of.Meter{ID: id + 1, Rate: 1000})
	}
	r.Set("all", p)
	r.sync()
	before := cpuTime(b)
	for b.Loop() {
		must(r.Poll(b.Context()))
	}
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
}
