package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// DrainRequest names a node, and says how long to wait for the controller. Zero is not at all.
type DrainRequest struct {
	Node    string
	Timeout time.Duration
}

// Drainage is how far a drain or an undrain has come.
type Drainage struct {
	Node string `json:"node"`
	Done bool   `json:"done"`
	// Moved maps the addresses that have left the node to their new holders.
	Moved map[string]string `json:"moved,omitempty"`
	// Waiting says what is still to happen.
	Waiting []string `json:"waiting,omitempty"`

	// listed has the records that had the node, by name, and whether as their holder.
	listed map[string]bool
	// version is that of the last of them to let go of the node.
	version uint64
}

// Drain moves a node's addresses away, and waits until no node sends to it any more.
func (c *Cluster) Drain(ctx context.Context, out Output, request DrainRequest) error {
	d := &Drainage{Node: request.Node, Moved: map[string]string{}, listed: map[string]bool{}}
	return c.await(ctx, out, request, `"true"`, d, d.drain, "is drained: it serves no address")
}

// Undrain lets a node serve addresses again.
func (c *Cluster) Undrain(ctx context.Context, out Output, request DrainRequest) error {
	d := &Drainage{Node: request.Node}
	return c.await(ctx, out, request, "null", d, d.undrain, "may serve addresses again; those that moved away stay where they are")
}

// await sets the annotation to a JSON value, and prints what progress has to tell until that is done.
func (c *Cluster) await(ctx context.Context, out Output, request DrainRequest, value string, d *Drainage, progress func(objects) []string, success string) error {
	if err := CheckNodeName(request.Node); err != nil {
		return err
	}
	first, err := c.need(ctx, gateways, addresses, tunnels, controllerLease)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, v1beta1.DrainAnnotation, value)
	if err := c.core.Patch(types.MergePatchType).Resource("nodes").Name(d.Node).Body(patch).Do(ctx).Error(); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no node %s", d.Node)
	} else if err != nil {
		return err
	}
	say := func(text string) {
		if out.Format == JSON || out.Format == YAML {
			out.Note("%s", text)
		} else {
			fmt.Fprintln(out.Out, printable(text))
		}
	}
	limited, cancel := context.WithTimeout(ctx, request.Timeout)
	defer cancel()
	told := map[string]bool{}
	err = c.follow(limited, first, func(now objects) (bool, error) {
		for _, line := range progress(now) {
			if !told[line] {
				told[line] = true
				say(line)
			}
		}
		d.Done = len(d.Waiting) == 0
		return d.Done, nil
	})
	switch {
	case err == nil:
		say(d.Node + " " + success)
	case request.Timeout == 0 && errors.Is(err, context.DeadlineExceeded):
		err = nil
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("not done after %s, though the request stands. Still waiting for: %s", request.Timeout, strings.Join(d.Waiting, "; "))
	}
	return cmp.Or(Print(out, d, func(*Page) {}), err)
}

func (d *Drainage) drain(o objects) (news []string) {
	d.Waiting = nil
	holds, standsBy := 0, 0
	for _, address := range each[*v1beta1.EgressAddress](o) {
		spec, name := address.Spec, cmp.Or(address.Spec.IPv4, address.Spec.IPv6, "the node address of gateway "+address.Spec.Gateway)
		held, wasListed := d.listed[address.Name]
		at := slices.Index(spec.Nodes, d.Node)
		if held && at != 0 && d.Moved[name] == "" && len(spec.Nodes) > 0 {
			d.Moved[name] = spec.Nodes[0]
			news = append(news, name+" moved to "+spec.Nodes[0])
		}
		switch {
		case at == 0:
			d.listed[address.Name], holds = true, holds+1
			if why := stuck(o, spec, d.Node); why != "" {
				d.Waiting = append(d.Waiting, name+", which cannot move: "+why)
				news = append(news, name+" cannot move: "+why)
			}
		case at > 0:
			d.listed[address.Name], standsBy = held, standsBy+1
		case wasListed:
			version, _ := strconv.ParseUint(address.ResourceVersion, 10, 64) // Agents report them as numbers too.
			d.version = max(d.version, version)
			delete(d.listed, address.Name)
		}
		for _, hop := range spec.Hops {
			if hop.Pod != nil && hop.Pod.Node == d.Node {
				news = append(news, fmt.Sprintf("gateway pod %s/%s stays; kubectl drain evicts it", hop.Pod.Namespace, hop.Pod.Name))
			}
		}
	}
	if holds+standsBy > 0 {
		d.Waiting = append(d.Waiting, fmt.Sprintf("%s to give up its addresses (holds %d, stands by for %d)", d.Node, holds, standsBy))
		d.awaitController(o)
		return append(news, "waiting for "+d.Waiting[len(d.Waiting)-1])
	}
	if lagging := d.lagging(o); len(lagging) > 0 {
		d.Waiting = []string{new(Page).some(lagging) + " to follow the moves"}
		news = append(news, "waiting for "+d.Waiting[0])
	}
	return news
}

func (d *Drainage) awaitController(o objects) {
	if s := statusOf(o, "", time.Now()); !s.Controller.Ready {
		d.Waiting = append(d.Waiting, "a controller: none leads")
	}
}

// stuck says why an address has nowhere to go, if that is plain.
func stuck(o objects, spec v1beta1.AddressSpec, node string) string {
	if len(spec.Nodes) > 1 {
		return ""
	}
	if spec.Type == v1beta1.StaticAddress {
		return "it is on an interface of " + node
	}
	for _, gateway := range each[*v1beta1.EgressGateway](o) {
		if gateway.Name == spec.Gateway && slices.ContainsFunc(gateway.Status.NodeList, func(n v1beta1.GatewayNode) bool {
			return n.Name != node && n.Status == string(v1beta1.TunnelReady)
		}) {
			return "no other node of gateway " + spec.Gateway + " has room and a route for it"
		}
	}
	return "gateway " + spec.Gateway + " has no other Ready node"
}

// lagging returns the working nodes that may still send to the drained one.
func (d *Drainage) lagging(o objects) []string {
	nodes := map[string]bool{}
	for _, t := range each[*v1beta1.EgressTunnel](o) {
		working := t.Spec.AwaySince == nil && (t.Status.Phase == v1beta1.TunnelReady || t.Status.Phase == v1beta1.TunnelWithdrawn)
		if working && t.Status.Applied.Addresses < d.version {
			nodes[t.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(nodes))
}

func (d *Drainage) undrain(o objects) []string {
	if d.Waiting = nil; !drainingNodes(o)[d.Node] {
		return nil
	}
	d.Waiting = []string{"the controller to take " + d.Node + " back"}
	d.awaitController(o)
	return []string{"waiting for " + d.Waiting[len(d.Waiting)-1]}
}
