package e2e

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/outflow-io/outflow/test/lab"
)

// Two pods on different nodes offer about nine times the rate between them, in both families.
func TestBandwidthLimitsTheWholePolicy(t *testing.T) {
	c := newCluster(t)
	rate := 4_000_000 / lab.Slowdown()
	c.pod("shop/far", "node1")
	c.pod("shop/near", "node2")
	c.mainGateway("node2")
	got := c.readyPolicy("shop/all", viaMain, allPods, fmt.Sprintf("bandwidth: {rate: %d, burst: 400k}", rate))

	streams := append(c.from("shop/far").size(1200).streams(time.Millisecond), c.from("shop/near").size(1200).streams(time.Millisecond)...)
	c.eventually(func(context.Context) error {
		if report := streams[0].Report(); report.Lost() < 200 {
			return fmt.Errorf("the burst is not used up: %v", report)
		}
		return nil
	})
	if measured := c.bitsPerSecond(got.ip, lab.Scale(2*time.Second)); math.Abs(measured/float64(rate)-1) > 0.1 {
		t.Errorf("%.0f bit/s arrive, want %d within 10%%", measured, rate)
	}

	c.readyPolicy("shop/all", viaMain, allPods)
	if measured := c.bitsPerSecond(got.ip, lab.Scale(500*time.Millisecond)); measured < 2*float64(rate) {
		t.Errorf("with the limit gone, only %.0f bit/s arrive", measured)
	}
}

// bitsPerSecond counts what arrives outside from an address pair, for a while.
func (c *cluster) bitsPerSecond(source lab.Addrs, window time.Duration) float64 {
	c.t.Helper()
	outside := c.record()
	outside.Reset()
	start := time.Now()
	time.Sleep(window)
	volumes, err := outside.Volumes()
	elapsed := time.Since(start)
	c.must(err)
	bytes := 0
	for origin, volume := range volumes {
		if origin.Source == source.In(lab.FamilyOf(origin.Source)) {
			bytes += volume.Bytes
		}
	}
	return float64(8*bytes) / elapsed.Seconds()
}
