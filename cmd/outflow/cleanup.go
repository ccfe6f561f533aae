//go:build linux

package main

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outflow-io/outflow/cmd/internal/nodeflags"
	"github.com/outflow-io/outflow/pkg/uninstall"
)

func cleanupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cleanup",
		Short: "Take back all that Outflow has made on this node",
		Long: `Take back all that Outflow has made on this node. Run it there as root, with the agent stopped.

It uses the names and numbers that the agent saved in --state-dir, and those of the flags only if
there are none. It can be run again. Covered pods then leave by the CNI's usual way.`,
		Args: cobra.NoArgs,
	}
	node := nodeflags.Node(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		return node.Clean(command.Context(), command.OutOrStdout())
	}
	return command
}

func uninstallCommand() *cobra.Command {
	var namespace, kubeconfig string
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Have every agent clean its node, and stop the controller",
		Long: `Have every agent clean its node, and stop the controller. Policies then have no effect.

"helm uninstall" runs this by itself. With the plain manifest, run it before "kubectl delete".
Gateways, policies and their addresses stay, for the next install.`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig file; the default is kubectl's, or the pod's service account")
	flags.StringVarP(&namespace, "namespace", "n", "outflow-system", "namespace that Outflow is installed in")
	flags.DurationVar(&timeout, "timeout", 4*time.Minute, "how long to wait for the nodes")
	command.RunE = func(command *cobra.Command, _ []string) error {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = kubeconfig
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
		if err != nil {
			return err
		}
		cluster, err := uninstall.NewCluster(config, namespace)
		if err != nil {
			return err
		}
		return cluster.Uninstall(command.Context(), timeout, command.OutOrStdout())
	}
	return command
}
