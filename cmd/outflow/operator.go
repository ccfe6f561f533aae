package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // The one auth provider that kubectl still has.
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outflow-io/outflow/pkg/cli"
)

// outputFlag declares --output. The result is to be called once flags are parsed.
func outputFlag(command *cobra.Command) func() cli.Output {
	var format cli.Format
	command.Flags().VarP(&format, "output", "o", "json, yaml or wide")
	complete(command, "output", oneOf(string(cli.JSON), string(cli.YAML), string(cli.Wide)))
	return func() cli.Output {
		terminal := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
		return cli.Output{Out: os.Stdout, Err: os.Stderr, Format: format, Terminal: terminal, Colour: terminal && os.Getenv("NO_COLOR") == ""}
	}
}

// operator has the flags of a command that talks to a cluster.
type operator struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	patience  time.Duration
}

// operate gives a command kubectl's flags, and has it run with the cluster that they name.
func operate(command *cobra.Command, do func(context.Context, *cli.Cluster, cli.Output, []string) error) *operator {
	o := &operator{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	kubectl, names := pflag.NewFlagSet("", pflag.ContinueOnError), clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&o.overrides, kubectl, names)
	kubectl.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "as"}, flag.Name)
	})
	flags := command.Flags()
	flags.AddFlagSet(kubectl)
	flags.StringVar(&o.rules.ExplicitPath, "kubeconfig", "", "kubeconfig file; kubectl's other connection flags work too")
	flags.DurationVar(&o.patience, "agent-timeout", 3*time.Second, "how long an agent may be silent")
	complete(command, "namespace", o.names("namespaces"))
	complete(command, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := o.config().RawConfig() // One that cannot be read has no contexts.
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	command.ValidArgsFunction = cobra.NoFileCompletions

	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		cluster, err := o.connect()
		if err != nil {
			return err
		}
		return do(command.Context(), cluster, output(), args)
	}
	return o
}

func (o *operator) config() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(o.rules, &o.overrides)
}

func (o *operator) connect() (*cli.Cluster, error) {
	if o.patience <= 0 {
		return nil, cli.UsageError{Err: errors.New("--agent-timeout must be more than 0")}
	}
	loader := o.config()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set $KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	cluster, err := cli.Connect(config, o.patience)
	if err == nil {
		cluster.Namespace, cluster.Narrowed, err = loader.Namespace()
	}
	return cluster, err
}

func complete(command *cobra.Command, flag string, with cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, with))
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// first completes only a command's first argument.
func first(with cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return with(command, args, typed)
	}
}

// completionPatience is how long a shell is kept waiting.
const completionPatience = 3 * time.Second

func (o *operator) list(command *cobra.Command, resource, namespace, typed string) (found []string) {
	cluster, err := o.connect()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
	defer cancel()
	for _, name := range cluster.Names(ctx, resource, namespace) {
		if o.overrides.Context.Namespace != "" && !strings.Contains(typed, "/") {
			name.Namespace = ""
		}
		if strings.HasPrefix(name.String(), typed) {
			found = append(found, name.String())
		}
	}
	return found
}

// names completes the names of a cluster-scoped resource.
func (o *operator) names(resource string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return o.list(command, resource, "", typed), cobra.ShellCompDirectiveNoFileComp
	}
}

func (o *operator) nodes() cobra.CompletionFunc { return o.names("egresstunnels") }

// pods completes the namespace first, so that it never lists a whole cluster's pods.
func (o *operator) pods(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	namespace, _, qualified := strings.Cut(typed, "/")
	if !qualified {
		namespace = o.overrides.Context.Namespace
	}
	if namespace != "" {
		return o.list(command, "pods", namespace, typed), cobra.ShellCompDirectiveNoFileComp
	}
	namespaces := o.list(command, "namespaces", "", typed)
	for i := range namespaces {
		namespaces[i] += "/"
	}
	return namespaces, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func (o *operator) policies(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	found := o.list(command, "egresspolicies", o.overrides.Context.Namespace, typed)
	if o.overrides.Context.Namespace == "" {
		found = append(found, o.list(command, "egressclusterpolicies", "", typed)...)
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}
