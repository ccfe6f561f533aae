package controller

import (
	"testing"
	"time"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

func TestOnlyLossesLinger(t *testing.T) {
	routed := decide.Tunnel{Gateway: true, Spec: v1beta1.TunnelSpec{ID: 1, Routes: []v1beta1.Route{{VLAN: 2}}}}
	gateway := decide.Tunnel{Gateway: true, Spec: v1beta1.TunnelSpec{ID: 1}}
	plain := decide.Tunnel{Spec: v1beta1.TunnelSpec{ID: 1}}
	moved := decide.Tunnel{Spec: v1beta1.TunnelSpec{ID: 1, Endpoint: "192.0.2.9"}}
	for _, test := range []struct {
		from, to decide.Tunnel
		delay    time.Duration
	}{
		{routed, gateway, lingerTime}, {gateway, plain, lingerTime},
		{plain, gateway, 0}, {gateway, routed, 0}, {gateway, moved, 0},
	} {
		object := &v1beta1.EgressTunnel{}
		test.from.CopyTo(object)
		l := &loop{tunnels: map[string]*tunnel{"n": {EgressTunnel: object}}}
		if w := l.tunnelWrite("n", test.to); w.delay != test.delay || l.tunnelWrite("n", test.from) != nil {
			t.Errorf("from %+v to %+v: delay %v", test.from, test.to, w.delay)
		}
	}
}
