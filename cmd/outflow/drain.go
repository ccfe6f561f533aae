package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

func drainCommand() *cobra.Command {
	return draining((*cli.Cluster).Drain, &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's addresses away without loss",
		Long:  "Move a node's addresses away without loss, and wait until no node sends to it.\nAn address with nowhere to go stays and keeps working. Pods are not evicted.",
		Example: `  # Before maintenance
  outflow drain node2 && kubectl drain node2 --ignore-daemonsets`,
	})
}

func undrainCommand() *cobra.Command {
	return draining((*cli.Cluster).Undrain, &cobra.Command{
		Use:     "undrain NODE",
		Short:   "Let a drained node serve addresses again",
		Example: "  outflow undrain node2",
	})
}

func draining(do func(*cli.Cluster, context.Context, cli.Output, cli.DrainRequest) error, command *cobra.Command) *cobra.Command {
	timeout := command.Flags().Duration("timeout", 2*time.Minute, "how long to wait; 0 only makes the request")
	command.Args = cobra.ExactArgs(1)
	command.ValidArgsFunction = first(operate(command, func(ctx context.Context, cluster *cli.Cluster, out cli.Output, args []string) error {
		return do(cluster, ctx, out, cli.DrainRequest{Node: args[0], Timeout: *timeout})
	}).nodes())
	return command
}
