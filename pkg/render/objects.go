package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/manifest"
	"github.com/outflow-io/outflow/pkg/plan"
)

// decoded is a document that has a bearing on the result.
type decoded struct {
	metav1.Object
	manifest.Document
}

func (d decoded) String() string {
	return d.Kind + " " + plan.Name{Namespace: d.GetNamespace(), Name: d.GetName()}.String()
}

// decodeAll reports every document that is wrong. The objects are in order of kind and name, so that
// the order of the files has no effect.
func decodeAll(ctx context.Context, documents []manifest.Document, namespace string) ([]decoded, error) {
	admission, err := manifest.NewAdmission()
	if err != nil {
		return nil, err
	}
	all, errs := make([]decoded, len(documents)), make([]error, len(documents))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, d := range documents {
		group.Go(func() error {
			object, err := decode(ctx, admission, d, namespace)
			if all[i] = (decoded{object, d}); err != nil {
				errs[i] = fmt.Errorf("%s (%s): %w", d.Origin, d.Kind, err)
			}
			return nil
		})
	}
	if err := errors.Join(append(errs, group.Wait())...); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(d decoded) bool { return d.Object == nil })
	slices.SortStableFunc(all, byName)
	return all, nil
}

func byName(a, b decoded) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

func decode(ctx context.Context, admission *manifest.Admission, d manifest.Document, namespace string) (metav1.Object, error) {
	var object metav1.Object
	switch d.Kind {
	case "EgressGateway":
		object = &v1beta1.EgressGateway{}
	case "EgressPolicy":
		object = &v1beta1.EgressPolicy{}
	case "EgressClusterPolicy":
		object = &v1beta1.EgressClusterPolicy{}
	case "EgressAddress":
		object = &v1beta1.EgressAddress{}
	case "EgressTunnel":
		object = &v1beta1.EgressTunnel{}
	case "EgressClusterInfo":
		object = &v1beta1.EgressClusterInfo{}
	default:
		if !admission.Ours(d) {
			return decodeBuiltIn(d, namespace)
		}
		return nil, admission.Admit(ctx, d, namespace, &metav1.PartialObjectMetadata{})
	}
	return object, admission.Admit(ctx, d, namespace, object)
}

// workload is whatever makes pods from a template.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template    *corev1.PodTemplateSpec `json:"template"`
		JobTemplate struct {
			Spec struct {
				Template *corev1.PodTemplateSpec `json:"template"`
			} `json:"spec"`
		} `json:"jobTemplate"`
	} `json:"spec"`
}

// decodeBuiltIn returns nil for a kind that has no bearing. A workload becomes one of its pods.
func decodeBuiltIn(d manifest.Document, namespace string) (object metav1.Object, err error) {
	switch d.APIVersion + " " + d.Kind {
	case "v1 Node":
		object, namespace = &corev1.Node{}, ""
	case "v1 Namespace":
		object, namespace = &corev1.Namespace{}, ""
	case "v1 Pod":
		object = &corev1.Pod{}
	case "apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "apps/v1 ReplicaSet", "batch/v1 Job", "batch/v1 CronJob":
		object = &workload{}
	default:
		return nil, nil
	}
	if err := kjson.Unmarshal(d.JSON, object); err != nil {
		return nil, err
	}
	if object.SetName(cmp.Or(object.GetName(), strings.TrimSuffix(object.GetGenerateName(), "-"))); object.GetName() == "" {
		return nil, errors.New("metadata.name: Required value")
	}
	if namespace == "" || object.GetNamespace() == "" {
		object.SetNamespace(namespace)
	}
	w, ok := object.(*workload)
	if !ok {
		return object, nil
	}
	template := cmp.Or(w.Spec.Template, w.Spec.JobTemplate.Spec.Template, &corev1.PodTemplateSpec{})
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name + "-" + strings.ToLower(d.Kind), Labels: template.Labels},
		Spec:       corev1.PodSpec{HostNetwork: template.Spec.HostNetwork},
	}, nil
}

// take sorts the objects into the cluster. Of two with one name the later counts, as with kubectl apply.
func (c *cluster) take(all []decoded) {
	// What has no age is about to be applied, so it is younger than the rest.
	next := time.Unix(0, 0)
	for _, d := range all {
		if created := d.GetCreationTimestamp(); !created.Time.Before(next) {
			next = created.Add(time.Second)
		}
	}
	for i, d := range all {
		if i+1 < len(all) && byName(d, all[i+1]) == 0 {
			if later := all[i+1]; later.GetCreationTimestamp().Time.IsZero() {
				later.SetCreationTimestamp(d.GetCreationTimestamp())
			}
			c.note("%s in %s replaces the one in %s", d, all[i+1].Origin, d.Origin)
			continue
		}
		if d.GetCreationTimestamp().Time.IsZero() {
			d.SetCreationTimestamp(metav1.NewTime(next))
		}
		c.add(d)
	}
}

func (c *cluster) add(d decoded) {
	switch o := d.Object.(type) {
	case *v1beta1.EgressGateway:
		c.Gateways = append(c.Gateways, *o)
	case *v1beta1.EgressPolicy:
		c.Policies = append(c.Policies, *o)
	case *v1beta1.EgressClusterPolicy:
		c.ClusterPolicies = append(c.ClusterPolicies, *o)
	case *v1beta1.EgressAddress:
		c.Addresses = append(c.Addresses, *o)
	case *v1beta1.EgressTunnel:
		c.Tunnels = append(c.Tunnels, *o)
	case *v1beta1.EgressClusterInfo:
		c.Info = *o
	case *corev1.Node:
		c.Nodes = append(c.Nodes, *o)
	case *corev1.Namespace:
		c.Namespaces = append(c.Namespaces, *o)
	case *corev1.Pod:
		if d.Kind == "Pod" {
			c.Pods = append(c.Pods, *o)
		} else {
			c.workloads = append(c.workloads, *o)
		}
	}
}
