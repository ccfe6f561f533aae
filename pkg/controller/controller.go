// Package controller keeps the cluster's objects as package decide says they should be.
//
// Watches feed one loop, which owns all state. The loop decides, and hands the differences to an
// outbox, which writes them in parallel: allocations first, then statuses, then annotations and
// events. All of that lasts for one term as leader, so each term starts from what the API server
// really has.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
	"github.com/outflow-io/outflow/pkg/scrape"
)

// controllerName is on the controller's lease, its writes and its events.
const controllerName = "outflow-controller"

// Options configure the controller.
type Options struct {
	decide.Settings
	// Namespace has the leases of the controller and the agents.
	Namespace string
	// OrphanGrace is how long an address is kept for an owner that the controller never saw.
	OrphanGrace time.Duration
	// HealthAddress and MetricsAddress are where to listen. An empty one is not served.
	HealthAddress, MetricsAddress string
	Log                           *slog.Logger
}

// Run is the controller, until the context ends. Losing the API server or the election does not
// end it.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, controllerName
	mgr, err := newManager(config, options)
	if err != nil {
		return fmt.Errorf("set up the manager: %w", err)
	}
	api, err := client.NewWithWatch(config, client.Options{Scheme: mgr.GetScheme(), Mapper: newMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return fmt.Errorf("set up the API client: %w", err)
	}
	election, err := newElection(config, options)
	if err != nil {
		return fmt.Errorf("set up the election: %w", err)
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			return election.run(ctx, func(term context.Context) { newLoop(term, api, options).run() })
		})),
	)
	if err != nil {
		return err
	}
	stopMetrics, err := scrape.Serve(options.MetricsAddress, config, metrics.Registry)
	if err != nil {
		return err
	}
	return errors.Join(mgr.Start(ctx), stopMetrics())
}

// newManager leaves the election to this package, because a manager that loses it must exit.
func newManager(config *rest.Config, options Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{
		Scheme:                 scheme,
		Logger:                 logr.FromSlogHandler(options.Log.Handler()),
		HealthProbeBindAddress: options.HealthAddress,
		Metrics:                metricsserver.Options{BindAddress: "0"}, // Package scrape serves them.
	})
}
