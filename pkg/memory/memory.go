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

// Shrink gives back what only the start needed: the heap that the first lists passed through, and
// the pages of the program that its libraries' initialisers touched. Most of those belong to its
// other commands. They stay in the page cache until the node needs the room.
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
