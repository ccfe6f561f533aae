// Command outflow is Outflow's node agent, its controller and the operator's commands. Installed as
// kubectl-outflow it is a plugin of kubectl, and as kubectl_complete-outflow that plugin's completion.
package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/cmd/internal/program"
	"github.com/outflow-io/outflow/pkg/cli"
)

// The groups of commands in the help.
const looking, changing, running = "Look:", "Change:", "Run on a node:"

func main() {
	program.Main(func(ctx context.Context) int {
		return run(ctx, strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), os.Args[1:])
	})
}

func run(ctx context.Context, name string, args []string) (code int) {
	root := rootCommand()
	if name == "kubectl_complete-outflow" {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if strings.HasPrefix(name, "kubectl") {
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
	case errors.Is(err, cli.ErrUnwell):
		return program.Unwell
	case err != nil && !begun || errors.As(err, new(cli.UsageError)):
		return program.Misused(command.CommandPath(), err)
	default:
		return program.Ended(err)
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
		Version:       program.Version(),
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
