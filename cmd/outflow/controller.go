//go:build linux

package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/outflow-io/outflow/pkg/controller"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/memory"
)

func controllerCommand() *cobra.Command {
	var (
		options        controller.Options
		kubeconfig     string
		pods, services []string
		maxAddresses   uint16
	)
	command := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller that allocates addresses and places them on nodes",
		Args:  cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig file; without one, the pod's service account")
	flags.StringVar(&options.Namespace, "namespace", "outflow-system", "namespace of the controller's and the agents' leases")
	flags.StringVar(&options.HealthAddress, "health-address", "127.0.0.1:9692", "address of /healthz and /readyz")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "", "address of /metrics, over HTTPS for authorized callers; off if empty")
	flags.StringSliceVar(&pods, "pod-cidr", nil, "ranges of the pod network, beside those found in the cluster")
	flags.StringSliceVar(&services, "service-cidr", nil, "ranges of Services, beside those found in ServiceCIDR objects")
	flags.Uint16Var(&maxAddresses, "max-addresses", 0, "most addresses on a node with no max-addresses annotation; 0 is no limit")
	flags.DurationVar(&options.OrphanGrace, "orphan-grace", 10*time.Minute, "how long an address waits for a missing owner to be restored")

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if options.OrphanGrace < 0 {
			return errors.New("--orphan-grace must not be negative")
		}
		if options.PodCIDRs, err = prefixesFlag("--pod-cidr", pods); err != nil {
			return err
		}
		if options.ServiceCIDRs, err = prefixesFlag("--service-cidr", services); err != nil {
			return err
		}
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return err
		}
		options.MaxAddresses, options.Log = int(maxAddresses), slog.Default()
		log.SetLogger(logr.FromSlogHandler(options.Log.Handler()))
		memory.Spare(50) // Each decision leaves garbage in proportion to the cluster.
		return controller.Run(command.Context(), config, options)
	}
	return command
}

func prefixesFlag(flag string, texts []string) ([]netip.Prefix, error) {
	set, err := ipset.ParsePrefixes(texts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return set.Prefixes(), nil
}
