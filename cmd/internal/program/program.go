// Package program is how Outflow's programs start and end.
package program

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"k8s.io/klog/v2"
)

// Exit codes, besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
	// Unwell says that a command has its answer, and the answer is bad.
	Unwell = 3
)

// version is set by the linker in a release.
var version string

// Version falls back on what the Go toolchain has recorded.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

// Main exits with the code that run returns. A signal ends its context.
func Main(run func(context.Context) int) {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx)
	stop()
	os.Exit(code)
}

// Ended prints a command's error, if it has one, and returns the exit code.
func Ended(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	return exitFailed
}

// Misused prints what is wrong with a command line, and returns the exit code.
func Misused(command string, err error) int {
	fmt.Fprintf(os.Stderr, "error: %v\nSee '%s --help'.\n", err, command)
	return exitUsage
}
