//go:build linux

package main

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outflow-io/outflow/cmd/internal/nodeflags"
	"github.com/outflow-io/outflow/pkg/cli"
	"github.com/outflow-io/outflow/pkg/manifest"
	"github.com/outflow-io/outflow/pkg/render"
)

func renderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "render -f FILES --node NODE",
		Short: "Show the flows and rules for some manifests, with no cluster",
		Long: `Show the flows and rules that a node would get for some manifests, with no cluster and no root.
It checks them by the CRDs' rules, and warns of policies that are shadowed or would not be Ready.
Stand-ins take the place of missing nodes, namespaces and pods; notes on standard error name them.
The agent's flags for names and numbers, such as --packet-mark, work here too.`,
		Example: `  outflow render -f examples/gateway.yaml -f examples/policy.yaml --node node1

  # In CI: fail on warnings too
  kustomize build . | outflow render -f - --node node1 --strict >/dev/null

  # What would one more policy change?
  kubectl get outflow,nodes,namespaces,pods -A -o yaml >now.yaml
  diff <(outflow render -f now.yaml --node node1) <(outflow render -f now.yaml -f new.yaml --node node1)`,
	}
	var (
		options               render.Options
		paths, pods, services []string
		raw                   string
	)
	flags := command.Flags()
	flags.StringSliceVarP(&paths, "filename", "f", nil, "files and folders of YAML or JSON; - is standard input")
	recursive := flags.BoolP("recursive", "R", false, "read the folders within folders too")
	flags.StringVar(&options.Node, "node", "", "the node to render")
	flags.StringVarP(&options.Namespace, "namespace", "n", "default", "namespace of the objects that name none")
	flags.StringSliceVar(&pods, "pod-cidr", nil, "ranges of the pod network, beside those in the manifests")
	flags.StringSliceVar(&services, "service-cidr", nil, "ranges of Services, beside those in the manifests")
	maxAddresses := flags.Uint16("max-addresses", 0, "as the controller's")
	strict := flags.Bool("strict", false, "exit with 3 if there is a warning")
	rawFlag(command, &raw, render.RawKinds)
	agentFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	nodeflags.Settings(agentFlags, &options.Agent)
	output := outputFlag(command)
	agentFlags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(agentFlags)
	cobra.CheckErr(cmp.Or(command.MarkFlagRequired("filename"), command.MarkFlagRequired("node")))

	command.RunE = func(command *cobra.Command, more []string) error {
		debug.SetGCPercent(400) // It keeps nearly all that it reads, and ends soon.
		var errs [2]error
		out := output()
		options.Controller.MaxAddresses = int(*maxAddresses)
		options.Controller.PodCIDRs, errs[0] = prefixesFlag("--pod-cidr", pods)
		options.Controller.ServiceCIDRs, errs[1] = prefixesFlag("--service-cidr", services)
		if err := cmp.Or(errs[0], errs[1], options.Agent.Validate(), cli.CheckNodeName(options.Node), cli.CheckRaw(out, raw, render.RawKinds)); err != nil {
			return cli.UsageError{Err: err}
		}
		// A shell turns -f *.yaml into one flag and some arguments.
		documents, skipped, err := manifest.ReadAll(append(paths, more...), *recursive, os.Stdin)
		if err != nil {
			return err
		}
		for _, folder := range skipped {
			out.Note("note: %s is not read without --recursive", folder)
		}
		result, err := render.Render(command.Context(), documents, options)
		if err != nil {
			return err
		}
		if err := result.Print(out, raw); err != nil || !*strict || len(result.Warnings) == 0 {
			return err
		}
		return cli.ErrUnwell
	}
	return command
}
