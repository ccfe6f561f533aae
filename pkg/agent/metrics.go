package agent

import "github.com/prometheus/client_golang/prometheus"

// metrics are what the loop counts.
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
	m.registry.MustRegister(m.repairs, m.applySeconds)
	return m
}

// Metrics returns the agent's metrics.
func (a *Agent) Metrics() prometheus.Gatherer { return a.metrics.registry }
