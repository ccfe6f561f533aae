package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outflow-io/outflow/pkg/agent"
	"github.com/outflow-io/outflow/pkg/cni"
)

func agentCommand() *cobra.Command {
	var config agent.Config
	var kubeconfig, healthAddress string
	command := &cobra.Command{
		Use:   "agent",
		Short: "Run the agent that programs this node",
		Args:  cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringVar(&config.Node, "node-name", os.Getenv("NODE_NAME"), "name of this node (default $NODE_NAME)")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig file; without one, the pod's service account")
	flags.StringVar(&config.Namespace, "namespace", "outflow-system", "namespace of the agents' leases")
	flags.StringVar(&config.Datapath, "datapath", "system", "Open vSwitch datapath: system (the kernel's) or netdev (userspace)")
	flags.StringVar(&healthAddress, "health-address", "127.0.0.1:9691", "address of /healthz and /readyz")
	flags.StringVar(&config.CiliumSocket, "cilium-socket", "/run/cilium/cilium.sock", "where Cilium, if the node runs it, tells its routing mode")
	cleanup := flags.Bool("cleanup", false, "clean the node instead of running it, and be ready once it is clean")
	dirs, settings := nodeDirFlags(flags), settingsFlags(flags)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if *cleanup {
			return retire(command.Context(), nodeToClean(dirs, *settings), healthAddress)
		}
		if config.Node == "" {
			return errors.New("--node-name or $NODE_NAME must name this node")
		}
		if config.Datapath != "system" && config.Datapath != "netdev" {
			return fmt.Errorf("--datapath must be system or netdev, not %q", config.Datapath)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		if config.API, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
			return err
		}
		config.Settings, config.Dirs, config.OVSRunDirs = *settings, dirs.Dirs, dirs.ovs
		config.Plugin, config.CNIBinDir, config.CNIConfDir = filepath.Join(filepath.Dir(self), cni.PluginName), dirs.cniBin, dirs.cniConf
		return runAgent(command.Context(), config, healthAddress)
	}
	return command
}

func runAgent(ctx context.Context, config agent.Config, healthAddress string) error {
	a, err := agent.New(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", healthAddress)
	if err != nil {
		return fmt.Errorf("--health-address: %w", err)
	}
	mux := a.HealthHandler()
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.Metrics(), promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	return errors.Join(a.Run(ctx), server.Close())
}
