package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

func flowsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "flows NODE",
		Short: "Show a node's live flows, groups and meters, each with its owner",
		Long:  "Show a node's live flows, groups and meters, each with its owner and its counters.\nFilters narrow each other. Exits with 3 if nothing matches.",
		Example: `  # What a pod's packets can meet
  outflow flows node1 --pod shop/web

  # Which drop has counted packets?
  outflow flows node2 --table Failure,Check --active

  # For ovs-ofctl -O OpenFlow15 add-groups and add-flows
  outflow flows node1 --raw=groups
  outflow flows node1 --raw`,
		Args: cobra.ExactArgs(1),
	}
	var request cli.FlowsRequest
	flags := command.Flags()
	flags.StringVar(&request.Pod, "pod", "", "only what this pod's packets can meet")
	flags.StringVar(&request.Policy, "policy", "", "only this policy, its pods and its addresses; a bare name is a cluster policy's")
	flags.StringVar(&request.Address, "address", "", "only this egress address")
	flags.StringSliceVar(&request.Tables, "table", nil, "only the flows of these tables, by name or number")
	flags.BoolVar(&request.Active, "active", false, "only what has counted a packet")
	rawFlag(command, &request.Raw, cli.RawKinds)
	o := operate(command, func(ctx context.Context, cluster *cli.Cluster, out cli.Output, args []string) error {
		request.Node = args[0]
		return cluster.Flows(ctx, out, request)
	})
	command.ValidArgsFunction = first(o.nodes())
	complete(command, "pod", o.pods)
	complete(command, "policy", o.policies)
	complete(command, "table", oneOf(cli.TableNames()...))
	return command
}

func rawFlag(command *cobra.Command, raw *string, kinds []string) {
	command.Flags().StringVar(raw, "raw", "", "print only one `kind`, as its tool loads it: "+strings.Join(kinds, ", "))
	command.Flags().Lookup("raw").NoOptDefVal = "flows"
	complete(command, "raw", oneOf(kinds...))
}
