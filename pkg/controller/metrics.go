package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

var (
	registry = promauto.With(metrics.Registry)

	leader = registry.NewGauge(prometheus.GaugeOpts{
		Name: "outflow_controller_leader", Help: "1 while this controller leads. Only the leader reports pools and policies.",
	})
	poolSize = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "outflow_pool_addresses", Help: "Addresses that a gateway's pools can hand out, up to 2^31-1.",
	}, []string{"gateway", "family"})
	poolFree = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "outflow_pool_free_addresses", Help: "Addresses of a gateway's pools that are not in use, up to 2^31-1.",
	}, []string{"gateway", "family"})
	policies = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "outflow_policies", Help: "Policies, by the reason of their Ready condition.",
	}, []string{"reason"})
	moves = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "outflow_address_moves_total", Help: "Times that an address left its holder.",
	}, []string{"gateway"})
	decisionSeconds = registry.NewHistogram(prometheus.HistogramOpts{
		Name: "outflow_controller_decision_seconds", Help: "Time to decide every allocation and status.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 7),
	})
)

func countPools(gateway string, usage v1beta1.IPUsage) {
	poolSize.WithLabelValues(gateway, "ipv4").Set(float64(usage.IPv4Total))
	poolSize.WithLabelValues(gateway, "ipv6").Set(float64(usage.IPv6Total))
	poolFree.WithLabelValues(gateway, "ipv4").Set(float64(usage.IPv4Free))
	poolFree.WithLabelValues(gateway, "ipv6").Set(float64(usage.IPv6Free))
	// A counter that starts at 0 lets rate() see the first move.
	moves.WithLabelValues(gateway)
}

func countPolicies(byReason map[string]int) {
	policies.Reset()
	for reason, count := range byReason {
		policies.WithLabelValues(reason).Set(float64(count))
	}
}

func forgetGateway(name string) {
	gateway := prometheus.Labels{"gateway": name}
	poolSize.DeletePartialMatch(gateway)
	poolFree.DeletePartialMatch(gateway)
	moves.DeletePartialMatch(gateway)
}

// forgetMetrics ends a term.
func forgetMetrics() {
	leader.Set(0)
	poolSize.Reset()
	poolFree.Reset()
	policies.Reset()
}
