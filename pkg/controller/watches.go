package controller

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/decide"
)

// watch starts the feeds. Their functions only note the news and say how pressing it is.
func (l *loop) watch() {
	all := func(list client.ObjectList, f *feed) *feed { return l.require(f, l.source(list, "", "")) }
	l.feeds.gateways = all(&v1beta1.EgressGatewayList{}, newFeed(l.setGateway, l.removeGateway))
	l.feeds.policies = all(&v1beta1.EgressPolicyList{}, newFeed(func(p *v1beta1.EgressPolicy) {
		l.setPolicy(decide.NewPolicy(&p.ObjectMeta, &p.Spec, p.Status))
	}, l.removePolicy))
	l.feeds.clusterPolicies = all(&v1beta1.EgressClusterPolicyList{}, newFeed(func(p *v1beta1.EgressClusterPolicy) {
		l.setPolicy(decide.NewPolicy(&p.ObjectMeta, &p.Spec, p.Status))
	}, l.removePolicy))
	l.feeds.addresses = all(&v1beta1.EgressAddressList{}, newFeed(l.setAddress, l.removeAddress))
	l.feeds.tunnels = all(&v1beta1.EgressTunnelList{}, newFeed(l.setTunnel, l.removeTunnel))
	l.feeds.info = all(&v1beta1.EgressClusterInfoList{}, newFeed(l.setInfo, func(types.NamespacedName) { l.setInfo(nil) }))
	all(&corev1.NamespaceList{}, newFeed(l.setNamespace, l.removeNamespace))
	l.feeds.nodes = all(&corev1.NodeList{}, newFeed(l.setNode, l.removeNode))
	// A deleted lease is left to lapse, which gives its agent time to create it again.
	l.require(newFeed(l.setLease, func(types.NamespacedName) {}), l.source(&coordinationv1.LeaseList{}, l.Namespace, ""))
	for _, source := range rangeSources {
		l.watchRanges(source)
	}
}

func (l *loop) require(f *feed, from *source) *feed {
	l.required = append(l.required, f)
	l.follow(l.term, f, from)
	return f
}

// note asks for a decision: an urgent one if the news can change an allocation.
func (l *loop) note(urgent bool) {
	if urgent {
		l.pace.hurry()
	} else {
		l.pace.soon()
	}
}

func (l *loop) setGateway(object *v1beta1.EgressGateway) {
	previous, gateway := l.gateways[object.Name], decide.NewGateway(object)
	l.gateways[object.Name] = gateway
	l.note(previous == nil || previous.Generation != gateway.Generation)
}

func (l *loop) removeGateway(key types.NamespacedName) {
	delete(l.gateways, key.Name)
	forgetGateway(key.Name)
	l.pace.hurry()
}

func (l *loop) setPolicy(policy *decide.Policy) {
	previous := l.cluster.Policies[policy.Key]
	l.cluster.Policies[policy.Key] = policy
	if previous == nil {
		l.arrivals = append(l.arrivals, policy)
	} else {
		policy.Succeed(previous)
	}
	// Only a cluster policy's edit can call for more addresses.
	l.note(previous != nil && previous.Generation != policy.Generation && policy.Key.Namespace == "")
}

func (l *loop) removePolicy(name types.NamespacedName) {
	key := v1beta1.Owner{Namespace: name.Namespace, Name: name.Name}
	delete(l.cluster.Policies, key)
	l.cluster.Gone[key] = true
	l.pace.hurry()
}

func (l *loop) setAddress(object *v1beta1.EgressAddress) { l.note(l.ledger.observe(object)) }

func (l *loop) removeAddress(key types.NamespacedName) {
	l.ledger.forget(key.Name)
	l.pace.hurry()
}

func (l *loop) setInfo(info *v1beta1.EgressClusterInfo) {
	l.cluster.Info, l.cluster.InfoVersion = info, 0
	if info != nil {
		l.cluster.InfoVersion = decide.Version(info)
	}
	l.pace.soon()
}

func (l *loop) setNamespace(namespace *corev1.Namespace) {
	if previous, known := l.cluster.Namespaces[namespace.Name]; !known || !maps.Equal(previous, namespace.Labels) {
		l.cluster.Namespaces[namespace.Name] = namespace.Labels
		l.pace.hurry()
	}
}

func (l *loop) removeNamespace(key types.NamespacedName) {
	delete(l.cluster.Namespaces, key.Name)
	l.cluster.Gone[v1beta1.Owner{ForNamespace: key.Name}] = true
	l.pace.hurry()
}

func (l *loop) setNode(object *corev1.Node) {
	l.taints[object.Name] = slices.IndexFunc(object.Spec.Taints, decide.IsStartupTaint)
	if node := decide.NewNode(object); !reflect.DeepEqual(node, l.nodes[node.Name]) {
		l.nodes[node.Name] = node
		l.pace.hurry()
	}
}

func (l *loop) removeNode(key types.NamespacedName) {
	delete(l.nodes, key.Name)
	delete(l.taints, key.Name)
	l.pace.hurry()
}

func (l *loop) setLease(lease *coordinationv1.Lease) {
	if l.leases.observe(lease, time.Now()) {
		l.pace.hurry()
	}
}

// podWatch follows the pods that a gateway selects.
type podWatch struct {
	feed *feed
	pods map[string]*decide.Pod
	stop context.CancelFunc
}

// hopPods returns each gateway's pods, starting and stopping watches as gateways need them.
func (l *loop) hopPods() map[string][]*decide.Pod {
	pods := map[string][]*decide.Pod{}
	needed := map[decide.PodQuery]bool{}
	for _, gateway := range l.gateways {
		if gateway.Pods == nil {
			continue
		}
		query := *gateway.Pods
		if needed[query] = true; l.pods[query] == nil {
			l.pods[query] = l.watchPods(query)
		}
		if watch := l.pods[query]; watch.feed.synced {
			pods[gateway.Name] = slices.Collect(maps.Values(watch.pods))
		}
	}
	for query, watch := range l.pods {
		if !needed[query] {
			watch.stop()
			delete(l.pods, query)
		}
	}
	return pods
}

func (l *loop) watchPods(query decide.PodQuery) *podWatch {
	ctx, stop := context.WithCancel(l.term)
	watch := &podWatch{pods: map[string]*decide.Pod{}, stop: stop}
	watch.feed = newFeed(func(pod *corev1.Pod) {
		watch.pods[pod.Name] = decide.NewPod(pod)
		l.pace.hurry()
	}, func(key types.NamespacedName) {
		delete(watch.pods, key.Name)
		l.pace.hurry()
	})
	watch.feed.listed = l.pace.hurry
	l.follow(ctx, watch.feed, l.source(&corev1.PodList{}, query.Namespace, query.Selector))
	return watch
}
