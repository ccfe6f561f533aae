package controller_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/apitest"
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	log.SetLogger(logr.Discard())
	apitest.Main(m)
}

// TestStories runs testdata/*.txtar against a real API server, with the controller under the
// access rules that are shipped. The test plays the agents. A story starts with node1 to node3, of
// which the last two are labelled egress=true, and with no controller. Its commands are:
//
//	controller start|stop NAME [GRACE]  runs a controller
//	leading 0|1                         waits until a controller leads, or none does
//	apiserver stop|start                cuts the controllers and the agents off
//	agent NODE WHAT...                  see fakeAgents.command
//	apply FILE                          creates or updates objects
//	backup FILE KIND...                 saves objects without status and UIDs
//	patch KIND [NS/]NAME [status] YAML  sends a merge patch
//	delete KIND [NS/]NAME|--all
//	await KIND [NS/]NAME JSONPATH RE    waits until the whole value matches; a NAME of * lists
//	policy [NS/]NAME RE                 awaits "IPV4 NODE REASON"
//	records RE                          awaits "IPV4 [NODES] OWNERS;" for each EgressAddress
func TestStories(t *testing.T) {
	testscript.RunT(serial{t}, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Values["cluster"] = newCluster(env.T().(serial).T)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"controller": command((*cluster).controller),
			"leading":    command(awaitLeading),
			"apiserver":  command(func(c *cluster, args []string) error { return c.proxy.command(args) }),
			"agent":      command(func(c *cluster, args []string) error { return c.agents.command(args) }),
			"apply":      command(func(c *cluster, args []string) error { return c.apply(c.script.ReadFile(args[0])) }),
			"backup":     command((*cluster).backup),
			"patch":      command((*cluster).patch),
			"delete":     command((*cluster).delete),
			"await":      command((*cluster).await),
			"policy":     command((*cluster).awaitPolicy),
			"records": command(func(c *cluster, args []string) error {
				return c.await([]string{"ega", "*", `{range .items[*]}{.spec.ipv4} [{.spec.nodes[*]}] {.spec.owners[*].name};{end}`, args[0]})
			}),
		},
	})
}

// serial runs the stories one at a time, as they share the API server.
type serial struct{ *testing.T }

func (serial) Parallel()     {}
func (serial) Verbose() bool { return testing.Verbose() }
func (s serial) Run(name string, story func(testscript.T)) {
	s.T.Run(name, func(t *testing.T) { story(serial{t}) })
}

func command(run func(*cluster, []string) error) func(*testscript.TestScript, bool, []string) {
	return func(script *testscript.TestScript, negated bool, args []string) {
		if negated {
			script.Fatalf("the command cannot be negated")
		}
		c := script.Value("cluster").(*cluster)
		c.script = script
		script.Check(run(c, args))
	}
}

var kinds = map[string][2]string{
	"egw": {v1beta1.GroupVersion.String(), "EgressGateway"}, "egp": {v1beta1.GroupVersion.String(), "EgressPolicy"},
	"egcp": {v1beta1.GroupVersion.String(), "EgressClusterPolicy"}, "ega": {v1beta1.GroupVersion.String(), "EgressAddress"},
	"egt": {v1beta1.GroupVersion.String(), "EgressTunnel"}, "egci": {v1beta1.GroupVersion.String(), "EgressClusterInfo"},
	"node": {"v1", "Node"}, "namespace": {"v1", "Namespace"}, "pod": {"v1", "Pod"}, "event": {"v1", "Event"},
	"lease": {"coordination.k8s.io/v1", "Lease"}, "crd": {"apiextensions.k8s.io/v1", "CustomResourceDefinition"},
}

func object(kind, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(kinds[kind][0])
	o.SetKind(kinds[kind][1])
	if namespace, rest, found := strings.Cut(name, "/"); found {
		o.SetNamespace(namespace)
		name = rest
	}
	o.SetName(name)
	return o
}

func (c *cluster) list(kind string) (*unstructured.UnstructuredList, error) {
	list := &unstructured.UnstructuredList{Object: object(kind, "").Object}
	return list, c.api.List(context.Background(), list)
}

// apply reads YAML or JSON documents. One with no apiVersion is of Outflow's API.
func (c *cluster) apply(manifest string) error {
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096); ; {
		o := &unstructured.Unstructured{}
		if err := decoder.Decode(&o.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if o.GetAPIVersion() == "" {
			o.SetAPIVersion(v1beta1.GroupVersion.String())
		}
		err := c.api.Create(context.Background(), o)
		if apierrors.IsAlreadyExists(err) {
			err = c.api.Patch(context.Background(), o, client.Merge)
		}
		if err != nil {
			return err
		}
	}
}

func (c *cluster) backup(args []string) error {
	var manifest []byte
	for _, kind := range args[1:] {
		list, err := c.list(kind)
		if err != nil {
			return err
		}
		for _, o := range list.Items {
			delete(o.Object, "status")
			o.SetUID("")
			o.SetResourceVersion("")
			data, err := o.MarshalJSON()
			if err != nil {
				return err
			}
			manifest = append(manifest, data...)
		}
	}
	return os.WriteFile(c.script.MkAbs(args[0]), manifest, 0o600)
}

func (c *cluster) patch(args []string) error {
	data, err := sigsyaml.YAMLToJSON([]byte(args[len(args)-1]))
	if err != nil {
		return err
	}
	o, patch := object(args[0], args[1]), client.RawPatch(types.MergePatchType, data)
	if args[2] == "status" {
		return c.api.Status().Patch(context.Background(), o, patch)
	}
	return c.api.Patch(context.Background(), o, patch)
}

func (c *cluster) delete(args []string) error {
	doomed := []unstructured.Unstructured{*object(args[0], args[1])}
	if args[1] == "--all" {
		list, err := c.list(args[0])
		if err != nil {
			return err
		}
		doomed = list.Items
	}
	for _, o := range doomed {
		if err := c.api.Delete(context.Background(), &o, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if args[0] != "namespace" {
		return nil
	}
	// There is no controller manager to finish the deletion.
	namespace := &corev1.Namespace{}
	if err := c.api.Get(context.Background(), client.ObjectKey{Name: args[1]}, namespace); err != nil {
		return err
	}
	namespace.Spec.Finalizers = nil
	return c.api.SubResource("finalize").Update(context.Background(), namespace)
}

func awaitLeading(_ *cluster, args []string) error {
	return eventually(func() error {
		families, err := metrics.Registry.Gather()
		for _, family := range families {
			if family.GetName() == "outflow_controller_leader" && fmt.Sprint(family.Metric[0].Gauge.GetValue()) == args[0] {
				return nil
			}
		}
		return errors.Join(err, errors.New("leadership did not change"))
	})
}

func (c *cluster) awaitPolicy(args []string) error {
	kind := "egcp"
	if strings.Contains(args[0], "/") {
		kind = "egp"
	}
	return c.await([]string{kind, args[0], `{.status.eip.ipv4} {.status.node} {.status.conditions[0].reason}`, args[1]})
}

func (c *cluster) await(args []string) error {
	path := jsonpath.New("").AllowMissingKeys(true)
	want := regexp.MustCompile("^(?:" + args[3] + ")$")
	return eventually(func() error {
		content, err := c.read(args[0], args[1])
		var text bytes.Buffer
		// Executing a template that has a range uses it up, so it is parsed each time.
		if err := errors.Join(err, path.Parse(args[2]), path.Execute(&text, content)); err != nil {
			return err
		}
		got := strings.Join(strings.Fields(text.String()), " ")
		if !want.MatchString(got) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func (c *cluster) read(kind, name string) (map[string]any, error) {
	if name == "*" {
		list, err := c.list(kind)
		return list.UnstructuredContent(), err
	}
	o := object(kind, name)
	err := c.api.Get(context.Background(), client.ObjectKeyFromObject(o), o)
	return o.Object, err
}

func eventually(check func() error) error {
	deadline := time.After(20 * time.Second)
	for poll := time.Tick(20 * time.Millisecond); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-deadline:
			return err
		case <-poll:
		}
	}
}
