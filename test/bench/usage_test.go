package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// cpuOf returns the CPU time of all threads that a process has had.
func cpuOf(b *testing.B, pid int) seconds {
	const scheduled = 2 // See clock_getcpuclockid(3).
	var used unix.Timespec
	must(b, unix.ClockGettime(int32(^pid<<3|scheduled), &used))
	return seconds(time.Duration(used.Nano()).Seconds())
}

// memory is what /proc/PID/status says of a process.
type memory struct{ resident, anonymous, peak mebibytes }

func (m memory) String() string {
	return fmt.Sprintf("%v (%v anonymous, peak %v)", m.resident, m.anonymous, m.peak)
}

func memoryOf(b *testing.B, pid int) memory {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(b, err)
	field := func(name string) mebibytes {
		var kibibytes float64
		_, rest, _ := strings.Cut(string(status), name+":")
		_, err := fmt.Sscan(rest, &kibibytes)
		must(b, err)
		return mebibytes(kibibytes / 1024)
	}
	return memory{field("VmRSS"), field("RssAnon"), field("VmHWM")}
}

func liveHeap() mebibytes {
	runtime.GC()
	runtime.GC() // The first only ages what pools hold.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return mebibytes(stats.HeapAlloc) / (1 << 20)
}
