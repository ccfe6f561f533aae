//go:build linux

// Command outflow-agent is what `outflow agent` runs. It is a program of its own because it stays
// in the memory of every node, and needs none of the controller's and the commands' libraries.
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

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outflow-io/outflow/cmd/internal/nodeflags"
	"github.com/outflow-io/outflow/cmd/internal/program"
	"github.com/outflow-io/outflow/pkg/agent"
	"github.com/outflow-io/outflow/pkg/cleanup"
	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/memory"
	"github.com/outflow-io/outflow/pkg/scrape"
)

// An agent must notice that it has lost the API server before its lease runs out.
const minLease, maxLease = 10 * time.Second, time.Hour

func main() {
	program.Main(func(ctx context.Context) int {
		flags := pflag.NewFlagSet("outflow agent", pflag.ContinueOnError)
		flags.Usage = func() {
			fmt.Print("Run the agent that programs this node\n\nUsage:\n  outflow agent [flags]\n\nFlags:\n", flags.FlagUsages())
		}
		run := declare(flags)
		switch err := flags.Parse(os.Args[1:]); {
		case errors.Is(err, pflag.ErrHelp):
			return 0
		case err != nil:
			return program.Misused(flags.Name(), err)
		case flags.NArg() > 0:
			return program.Misused(flags.Name(), fmt.Errorf("unexpected argument %q", flags.Arg(0)))
		}
		return program.Ended(run(ctx))
	})
}

// declare returns what to run once the flags are parsed.
func declare(flags *pflag.FlagSet) func(context.Context) error {
	var config agent.Config
	var kubeconfig, healthAddress, metricsAddress string
	flags.StringVar(&config.Node, "node-name", os.Getenv("NODE_NAME"), "name of this node (default $NODE_NAME)")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig file; without one, the pod's service account")
	flags.StringVar(&config.Namespace, "namespace", "outflow-system", "namespace of the agents' leases")
	flags.StringVar(&config.Datapath, "datapath", "system", "Open vSwitch datapath: system (the kernel's) or netdev (userspace)")
	flags.DurationVar(&config.GatewayLease, "gateway-lease", minLease, "how long a gateway keeps its addresses while its agent, which answers ARP for them, is away")
	flags.StringVar(&healthAddress, "health-address", "127.0.0.1:9691", "address of /healthz and /readyz; on loopback also of /metrics")
	flags.StringVar(&metricsAddress, "metrics-address", "", "address of /metrics, over HTTPS for authorized callers; off if empty")
	flags.StringVar(&config.CiliumSocket, "cilium-socket", "/run/cilium/cilium.sock", "where Cilium, if the node runs it, tells its routing mode")
	clean := flags.Bool("cleanup", false, "clean the node instead of running it, and be ready once it is clean")
	node := nodeflags.Node(flags)

	return func(ctx context.Context) error {
		if *clean {
			return retire(ctx, *node, healthAddress)
		}
		if config.Node == "" {
			return errors.New("--node-name or $NODE_NAME must name this node")
		}
		if config.Datapath != "system" && config.Datapath != "netdev" {
			return fmt.Errorf("--datapath must be system or netdev, not %q", config.Datapath)
		}
		if config.GatewayLease < minLease || config.GatewayLease > maxLease {
			return fmt.Errorf("--gateway-lease must be from %s to %s", minLease, maxLease)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		if config.API, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
			return err
		}
		config.Settings, config.Dirs, config.OVSRunDirs = node.Settings, node.Dirs, node.OVSRunDirs
		config.Plugin, config.CNIBinDir, config.CNIConfDir = filepath.Join(filepath.Dir(self), cni.PluginName), node.CNIBinDir, node.CNIConfDir
		config.Version = program.Version()
		memory.Spare(25) // It runs on every node, and makes little garbage.
		return serve(ctx, config, healthAddress, metricsAddress)
	}
}

func serve(ctx context.Context, config agent.Config, healthAddress, metricsAddress string) error {
	a, err := agent.New(config)
	if err != nil {
		return err
	}
	stopMetrics, err := scrape.Serve(metricsAddress, config.API, a.Metrics())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", healthAddress)
	if err != nil {
		return fmt.Errorf("--health-address: %w", err)
	}
	mux := a.HealthHandler()
	if listener.Addr().(*net.TCPAddr).IP.IsLoopback() { // Metrics name tenants' policies.
		mux.Handle("GET /metrics", scrape.Handler(a.Metrics()))
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	return errors.Join(a.Run(ctx), server.Close(), stopMetrics())
}

// retire cleans the node in an agent's place, and then says so by passing the agent's probes.
func retire(ctx context.Context, node cleanup.Node, healthAddress string) error {
	if err := node.Clean(ctx, os.Stdout); err != nil {
		return err
	}
	clean := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Addr: healthAddress, Handler: clean, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return fmt.Errorf("--health-address: %w", err)
	}
	return nil
}
