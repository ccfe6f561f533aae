//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/cmd/internal/program"
)

// An exec from any thread but the first shows the process as a zombie for a moment, to whatever watches it.
func init() { runtime.LockOSThread() }

func agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:                "agent",
		Short:              "Run the agent that programs this node",
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return becomeAgent(args...) },
	}
	command.SetHelpFunc(func(*cobra.Command, []string) { os.Exit(program.Ended(becomeAgent("--help"))) })
	return command
}

// becomeAgent returns only if it fails.
func becomeAgent(args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	agent := filepath.Join(filepath.Dir(self), "outflow-agent")
	return fmt.Errorf("run %s, which must be installed beside this program: %w", agent, syscall.Exec(agent, append([]string{agent}, args...), os.Environ()))
}
