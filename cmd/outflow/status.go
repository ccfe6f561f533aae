package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show gateways, addresses, nodes, and the policies that are not Ready",
		Long:  "Show gateways, addresses, nodes, and the policies that are not Ready.\nExits with 3 if anything is not Ready.",
		Example: `  # Everything that you may see
  outflow status

  # One namespace's policies and addresses, the Ready ones too
  outflow status -n shop -o wide

  # Follow a failover
  outflow status -w`,
		Args: cobra.NoArgs,
	}
	watch := command.Flags().BoolP("watch", "w", false, "show the status again whenever it changes")
	operate(command, func(ctx context.Context, cluster *cli.Cluster, out cli.Output, _ []string) error {
		return cluster.Status(ctx, out, *watch)
	})
	return command
}
