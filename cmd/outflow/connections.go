package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

func connectionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "connections",
		Aliases: []string{"conn"},
		Short:   "Show live translations, by pod, policy or address",
		Long:    "Show the connections whose source Outflow translates now, with their pods and policies.\nFilters narrow each other. Exits with 3 if they match nothing.",
		Example: `  # Who is 192.0.2.130 port 41000?
  outflow connections --address 192.0.2.130:41000

  outflow connections --pod shop/web
  outflow connections --policy shop/payments --to :443
  outflow connections -n shop --limit 0 -o json`,
		Args: cobra.NoArgs,
	}
	var request cli.ConnectionsRequest
	flags := command.Flags()
	flags.StringVar(&request.Pod, "pod", "", "only this pod's")
	flags.StringVar(&request.Policy, "policy", "", "only this policy's; a bare name is a cluster policy's")
	flags.StringVar(&request.Address, "address", "", "only those that the far end sees as `ADDRESS[:PORT]` or :PORT")
	flags.StringVar(&request.Destination, "to", "", "only those to `ADDRESS[:PORT]` or :PORT")
	flags.StringVar(&request.Node, "node", "", "only those that leave this node")
	flags.Int32Var(&request.Limit, "limit", 1000, "the most to show; 0 is all")
	o := operate(command, func(ctx context.Context, cluster *cli.Cluster, out cli.Output, _ []string) error {
		return cluster.Connections(ctx, out, request)
	})
	complete(command, "pod", o.pods)
	complete(command, "policy", o.policies)
	complete(command, "node", o.nodes())
	return command
}
