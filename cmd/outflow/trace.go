package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/outflow-io/outflow/pkg/cli"
)

func traceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trace [NAMESPACE/]POD DESTINATION[:PORT]",
		Short: "Show which address a pod leaves with, and why",
		Long: `Show which address a pod leaves with, and why: the winning policy, why the others lost, and
the way through each node's live rules and switch. No packet is sent. The default port is 443.
Exits with 3 if the packet is dropped or falls back to NodeSNAT, or if a node disagrees with its plan.`,
		Example: `  outflow trace shop/web 203.0.113.10:443
  outflow trace shop/web '[2001:db8:ffff::10]:53' --protocol udp

  # With every flow that the packet meets
  outflow trace shop/web 203.0.113.10 -o wide`,
		Args: cobra.ExactArgs(2),
	}
	var request cli.TraceRequest
	command.Flags().StringVarP(&request.Protocol, "protocol", "p", "tcp", "tcp, udp, sctp or icmp")
	command.Flags().Uint16Var(&request.SourcePort, "source-port", 49152, "the pod's port, which chooses among next hops")
	o := operate(command, func(ctx context.Context, cluster *cli.Cluster, out cli.Output, args []string) error {
		request.Pod, request.Destination = args[0], args[1]
		return cluster.Trace(ctx, out, request)
	})
	command.ValidArgsFunction = first(o.pods)
	complete(command, "protocol", oneOf("tcp", "udp", "sctp", "icmp"))
	return command
}
