// Command outflow-lab runs a cluster network, with Outflow in it, on one machine. See docs/lab.md.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/test/lab"
)

func main() {
	root := &cobra.Command{
		Use:           "outflow-lab",
		Short:         "Run a cluster network, with Outflow in it, in network namespaces",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(upCommand(), downCommand(), podCommand(), execCommand(), stopCommand(), startCommand(), pidCommand(),
		passCommand("kubectl", "Run kubectl as the cluster's administrator", (*lab.Lab).Kubectl),
		passCommand("outflow", "Run one of the operator's commands against the cluster", (*lab.Lab).Outflow),
		&cobra.Command{Use: "daemon", Hidden: true, RunE: inLab(func(ctx context.Context, l *lab.Lab, _ []string) error {
			return l.RunDaemon(ctx)
		})})
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "outflow-lab:", err)
		os.Exit(1)
	}
}

// inLab makes a command of a function that needs the running lab.
func inLab(run func(ctx context.Context, l *lab.Lab, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		l, err := lab.Open()
		if err != nil {
			return err
		}
		return run(cmd.Context(), l, args)
	}
}

func upCommand() *cobra.Command {
	var options lab.Options
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Build the lab, and wait until its agents are ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Nodes == 0 {
				return fmt.Errorf("a lab has 1 to %d nodes, not 0", lab.MaxNodes)
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			options.Programs = filepath.Dir(self)
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			l, err := lab.Up(ctx, options)
			if err != nil {
				return err
			}
			fmt.Printf("The lab is up: %s, on the %s datapath. Logs are in %s.\n",
				strings.Join(l.NodeNames(), ", "), l.Datapath, filepath.Dir(lab.LogFile(lab.Controller)))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.Nodes, "nodes", 3, "number of nodes")
	flags.StringVar((*string)(&options.Datapath), "datapath", string(lab.Auto), "auto, system (the kernel's) or netdev (userspace)")
	flags.StringVar((*string)(&options.KubeProxy), "kube-proxy", "", "run kube-proxy in this mode: iptables or nftables")
	flags.StringArrayVar(&options.AgentArgs, "agent-arg", nil, "one more argument for the agents; may be repeated")
	flags.StringArrayVar(&options.ControllerArgs, "controller-arg", nil, "one more argument for the controller; may be repeated")
	flags.BoolVar(&options.WithoutOutflow, "without-outflow", false, "start no agent and no controller")
	return cmd
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Remove the lab, or what a crash has left of it",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return lab.Down() },
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop WHAT",
		Short: "Cut a cable, or kill a node or a program",
		Long:  "Cut a cable, or kill a node or a program with SIGKILL. WHAT is one of:\n\n" + lab.Parts,
		Args:  cobra.ExactArgs(1),
		RunE:  inLab(func(_ context.Context, l *lab.Lab, args []string) error { return l.Stop(args[0]) }),
	}
}

func startCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "start WHAT",
		Short: "Undo a stop",
		Long:  "Undo a stop. WHAT is one of:\n\n" + lab.Parts,
		Args:  cobra.ExactArgs(1),
		RunE:  inLab(func(ctx context.Context, l *lab.Lab, args []string) error { return l.Start(ctx, args[0]) }),
	}
}

func pidCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pid WHAT",
		Short: "Print the process id of nodeN/agent or of the controller",
		Args:  cobra.ExactArgs(1),
		RunE: inLab(func(_ context.Context, l *lab.Lab, args []string) error {
			pid, err := l.PID(args[0])
			if err == nil {
				fmt.Println(pid)
			}
			return err
		}),
	}
}

func execCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "exec HOST -- COMMAND...",
		Short:   "Run a program on nodeN, on outside, or in the pod NAMESPACE/NAME",
		Example: "  outflow-lab exec node1 -- ovs-vsctl show\n  outflow-lab exec shop/web -- curl -s 203.0.113.10",
		Args:    cobra.MinimumNArgs(2),
		RunE: inLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			if !lab.Netns(args[0]).Exists() {
				return fmt.Errorf("no host %q is running: name nodeN, outside, or a pod as NAMESPACE/NAME", args[0])
			}
			return become(l.Command(ctx, args[0], args[1:]...))
		}),
	}
}

func passCommand(name, short string, command func(*lab.Lab, context.Context, ...string) *exec.Cmd) *cobra.Command {
	return &cobra.Command{
		Use:                name + " ARGS...",
		Short:              short,
		DisableFlagParsing: true,
		RunE: inLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			return become(command(l, ctx, args...))
		}),
	}
}

// become replaces this process, which passes on its streams, signals and exit status.
func become(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}
