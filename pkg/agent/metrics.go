package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// metrics are what the loop counts. Package inspect reads the rest from the datapath.
type metrics struct {
	registry     *prometheus.Registry
	repairs      *prometheus.CounterVec
	applySeconds prometheus.Histogram
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		repairs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "outflow_repairs_total", Help: "Things that another program changed and the agent put back.",
		}, []string{"what"}),
		applySeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "outflow_apply_duration_seconds", Help: "Time to get a change of the plan into the datapath.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
		}),
	}
	// A counter that starts at 0 lets rate() see the first repair.
	for _, what := range []string{"bridge", "ports", "flows", "nftables", "routes", "links"} {
		m.repairs.WithLabelValues(what)
	}
	m.registry.MustRegister(m.repairs, m.applySeconds, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	return m
}

// Metrics returns the agent's metrics.
func (a *Agent) Metrics() prometheus.Gatherer { return a.metrics.registry }
