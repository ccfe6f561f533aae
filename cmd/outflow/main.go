// Command outflow is Outflow's node agent, its controller and the operator's commands. Installed as
// kubectl-outflow it is a plugin of kubectl, and as kubectl_complete-outflow that plugin's completion.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/outflow-io/outflow/pkg/cli"
)

// Exit codes, besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
	exitUnwell = 3
)

// The groups of commands in the help.
const looking, changing, running = "Look:", "Change:", "Run on a node:"

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), os.Args[1:])
	stop()
	os.Exit(code)
}

func run(ctx context.Context, program string, args []string) (code int) {
	root := rootCommand()
	if program == "kubectl_complete-outflow" {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if strings.HasPrefix(program, "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl outflow"}
		for _, command := range root.Commands() {
			command.Example = strings.ReplaceAll(command.Example, " outflow ", " kubectl outflow ")
		}
	}
	// What fails before a command has begun is the command line.
	begun := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := command.ValidateRequiredFlags()
		begun = err == nil
		return err
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, cli.ErrUnwell):
		return exitUnwell
	case !begun || errors.As(err, new(cli.UsageError)):
		fmt.Fprintf(os.Stderr, "error: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return exitUsage
	default:
		fmt.Fprintln(os.Stderr, "error:", err)
		return exitFailed
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "outflow",
		Short: "Outflow gives chosen pods a stable source address outside the cluster",
		Long: `Outflow gives chosen pods a stable source address outside the cluster.

Exit codes: 0 all is well; 1 the command failed, or has only part of its answer;
2 the command line is wrong; 3 the command has its answer, and the answer is bad.`,
		Example: `  # Is everything Ready?
  outflow status

  # Which address does this pod leave with, and why?
  outflow trace shop/web 203.0.113.10:443`,
		Version:       programVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	onLinux := linuxCommands()
	group := func(title string, commands ...*cobra.Command) {
		if commands = append(commands, onLinux[title]...); len(commands) > 0 {
			root.AddGroup(&cobra.Group{ID: title, Title: title})
		}
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group(looking, statusCommand(), traceCommand(), flowsCommand(), connectionsCommand(), doctorCommand())
	group(changing, drainCommand(), undrainCommand())
	group(running)
	root.AddCommand(versionCommand())
	return root
}
