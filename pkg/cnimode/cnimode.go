// Package cnimode finds the modes of a CNI in which pods' packets leave a node without passing its
// firewall and routing. No policy has any effect there, so its status must say so.
package cnimode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
)

// Sources are where the CNIs record their modes.
type Sources struct {
	// Annotations returns those of this node's Node.
	Annotations func(context.Context) (map[string]string, error)
	// CiliumSocket is the path of the Cilium agent's API.
	CiliumSocket string
}

// A CNI changes its mode only when it restarts, so a known one is seldom read again.
const (
	searchPause = 2 * time.Second
	rereadPause = 30 * time.Second
	patience    = 5 * time.Second
)

var errAbsent = errors.New("the node has no such CNI")

// Watcher keeps the latest finding. The zero value has not looked yet.
type Watcher struct {
	mu     sync.Mutex
	looked bool
	fault  string
}

// Fault says which mode is in the way and what to change, or nothing if none is.
func (w *Watcher) Fault() (fault string, looked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fault, w.looked
}

// Run looks until the context ends, and calls wake when Fault has changed. While a CNI cannot be
// asked, what it said last stands.
func (w *Watcher) Run(ctx context.Context, sources Sources, wake func()) {
	for warned := false; ; {
		fault, err := sources.look(ctx)
		known := err == nil || errors.Is(err, errAbsent)
		if !known && !warned && ctx.Err() == nil {
			slog.Warn("Cannot tell whether the CNI's mode lets policies work; trying again", "error", err)
		}
		warned = !known
		if w.note(fault, known) {
			wake()
		}
		pause := searchPause
		if err == nil {
			pause = rereadPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (w *Watcher) note(fault string, known bool) (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed = !w.looked || known && fault != w.fault
	if w.looked = true; known {
		w.fault = fault
	}
	return changed
}

// look asks each CNI whose link is on the node. One that has been replaced may have left its link.
func (s Sources) look(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var present bool
	var errs []error
	for link, ask := range map[string]func(context.Context) (string, error){"ovn-k8s-mp0": s.ovnKubernetes, "cilium_host": s.cilium} {
		if _, err := netlink.LinkByName(link); errors.As(err, new(netlink.LinkNotFoundError)) {
			continue
		}
		fault, err := ask(ctx)
		if fault != "" {
			return fault, nil
		}
		present, errs = true, append(errs, err)
	}
	if !present {
		return "", errAbsent
	}
	return "", errors.Join(errs...)
}

const gatewayAnnotation = "k8s.ovn.org/l3-gateway-config"

func (s Sources) ovnKubernetes(ctx context.Context) (string, error) {
	annotations, err := s.Annotations(ctx)
	if err != nil {
		return "", err
	}
	var networks struct{ Default struct{ Mode string } }
	if err := json.Unmarshal([]byte(annotations[gatewayAnnotation]), &networks); err != nil {
		return "", fmt.Errorf("read the Node's annotation %s: %w", gatewayAnnotation, err)
	}
	if networks.Default.Mode != "shared" {
		return "", nil
	}
	return "OVN-Kubernetes runs in shared gateway mode, in which pods' traffic leaves without passing the host: " +
		"set --gateway-mode=local (Helm: global.gatewayMode=local; OpenShift: gatewayConfig.routingViaHost=true)", nil
}

// cilium asks for the mode in effect, as `cilium-dbg status` does. The ConfigMap cannot tell, since
// the agent falls back to legacy routing by itself.
func (s Sources) cilium(ctx context.Context) (string, error) {
	var status struct {
		Routing struct {
			Mode string `json:"intra-host-routing-mode"`
		}
		HostRouting struct{ Mode string } `json:"host-routing"` // Older releases have it here.
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.CiliumSocket)
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://cilium/v1/healthz", nil)
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&status)
	}
	switch mode := status.Routing.Mode + status.HostRouting.Mode; {
	case err != nil:
		return "", fmt.Errorf("ask Cilium for its status: %w", err)
	case mode == "":
		return "", errors.New("the status of Cilium does not have its routing mode yet")
	case mode == "BPF":
		return "Cilium uses BPF host routing, in which pods' traffic leaves without passing the host's firewall: " +
			"set bpf.hostLegacyRouting=true and restart Cilium", nil
	}
	return "", nil
}
