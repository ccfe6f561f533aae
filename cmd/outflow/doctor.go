package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [NODE...]",
		Short: "Check the nodes, and give the cure for what is wrong",
		Long: `Check each node's Open vSwitch, clashes of marks, zones and rules, firewall, CNI chain, MTU and
tunnels. Each node pings the gateways. Exits with 3 if there is a problem; warnings do not count.`,
		Example: `  outflow doctor

  # With the checks that it has passed
  outflow doctor node2`,
	}
	command.ValidArgsFunction = operate(command, func(ctx context.Context, cluster *cli.Cluster, out cli.Output, nodes []string) error {
		return cluster.Doctor(ctx, out, nodes)
	}).nodes()
	return command
}
