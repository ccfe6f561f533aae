// Package memory keeps a daemon's resident memory near to what it uses.
package memory

import (
	"debug/elf"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// Spare lets the heap grow by only so many percent between collections, unless $GOGC says
// otherwise. It also stops the heap profile, which a library turns on and nothing serves.
func Spare(percent int) {
	runtime.MemProfileRate = 0
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// burst is how many changes make it worth a collection to give back what they needed.
const burst = 500

// A Lull finds the moments to Shrink: when a daemon comes to rest after its start, or after many changes.
type Lull struct {
	rested bool
	// changes counts those since the last lull, and recent those since Begun was last called.
	changes, recent int
}

// Note counts changes.
func (l *Lull) Note(changes int) { l.changes, l.recent = l.changes+changes, l.recent+changes }

// Begun is for calling at a steady pace. It is true once for each lull.
func (l *Lull) Begun() bool {
	begun := l.recent == 0 && (!l.rested || l.changes >= burst)
	if l.recent = 0; begun {
		*l = Lull{rested: true}
	}
	return begun
}

// Shrink gives back what only past work needed: the heap that it passed through, and the pages of
// the program that it touched. Those stay in the page cache until the node needs the room.
func Shrink() {
	debug.FreeOSMemory()
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		slog.Warn("Cannot unmap the unused parts of the program", "error", err)
		return
	}
	defer program.Close()
	for _, segment := range program.Progs {
		// A segment that was never writable is read again from the file when it is next needed.
		if program.Type == elf.ET_EXEC && segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 {
			page := uint64(os.Getpagesize())
			start, end := (segment.Vaddr+page-1)&^(page-1), (segment.Vaddr+segment.Filesz)&^(page-1)
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(start), uintptr(end-start), unix.MADV_DONTNEED) // It is only advice.
		}
	}
}
