//go:build linux

package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// spareMemory lets a daemon's heap grow by only so many percent between collections, unless $GOGC
// says otherwise. It also stops the heap profile, which a library turns on and nothing serves.
func spareMemory(percent int) {
	runtime.MemProfileRate = 0
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
