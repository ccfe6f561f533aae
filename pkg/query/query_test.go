package query_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/query"
	"github.com/outflow-io/outflow/test/apitest"
)

func TestMain(m *testing.M) { apitest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node makes a node that is named after the test. Its agent runs if it has an answerer.
func node(t *testing.T, server *query.Server) (query.Asker, v1beta1.QuerySpec) {
	config, scheme := rest.CopyConfig(apitest.Shared(t).Config), runtime.NewScheme()
	must(t, v1beta1.AddToScheme(scheme))
	config.APIPath, config.GroupVersion = "/apis", &v1beta1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	must(t, err)
	tunnel := &v1beta1.EgressTunnel{Spec: v1beta1.TunnelSpec{ID: 1}}
	tunnel.GenerateName = strings.ToLower(t.Name())
	must(t, client.Post().Resource("egresstunnels").Body(tunnel).Do(t.Context()).Into(tunnel))
	if server != nil {
		var running sync.WaitGroup
		server.Client, server.Node = client, tunnel.Name
		running.Go(func() { server.Run(t.Context()) })
		t.Cleanup(running.Wait)
	}
	return query.Asker{Client: client, Patience: time.Minute}, v1beta1.QuerySpec{Node: tunnel.Name, Checks: &v1beta1.ChecksQuery{}}
}

func awaitNoQueries(t *testing.T, client rest.Interface, node string) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var list v1beta1.EgressQueryList
		err := client.Get().Resource("egressqueries").Param("fieldSelector", "spec.node="+node).Do(ctx).Into(&list)
		return len(list.Items) == 0, err
	}))
}

type line struct {
	Number int
	Noise  string
}

// lines writes what does not compress, until it has count of them or cannot.
func lines(count int, out *json.Encoder) (err error) {
	for i := 0; i != count && err == nil; i++ {
		err = out.Encode(line{i, rand.Text()})
	}
	return err
}

func TestAnAnswerMayBeLargerThanAnObject(t *testing.T) {
	t.Parallel()
	const count = 150_000 // Some 3 MiB, compressed.
	asker, spec := node(t, &query.Server{Answer: func(_ context.Context, _ v1beta1.QuerySpec, out *json.Encoder) error { return lines(count, out) }})
	got, err := query.All[line](t.Context(), asker, spec)
	if must(t, err); len(got) != count || got[count-1].Number != count-1 {
		t.Errorf("got %d lines", len(got))
	}
	awaitNoQueries(t, asker.Client, spec.Node)
}

func TestBreakingOffStopsTheAgent(t *testing.T) {
	t.Parallel()
	stopped := make(chan error, 1)
	asker, spec := node(t, &query.Server{Answer: func(_ context.Context, _ v1beta1.QuerySpec, out *json.Encoder) error {
		stopped <- lines(-1, out)
		return nil
	}})
	_, err := query.One[line](t.Context(), asker, spec)
	must(t, err)
	if err := <-stopped; strings.Contains(err.Error(), "too long") {
		t.Error("the agent went on to the end")
	}
}

func TestASlowAgentIsNotTakenForASilentOne(t *testing.T) {
	t.Parallel()
	asker, spec := node(t, &query.Server{Answer: func(ctx context.Context, _ v1beta1.QuerySpec, _ *json.Encoder) error {
		<-ctx.Done()
		return nil
	}})
	asker.Patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if _, err := query.One[line](ctx, asker, spec); errors.As(err, new(query.AgentError)) || ctx.Err() == nil {
		t.Errorf("gave up with %v", err)
	}
	awaitNoQueries(t, asker.Client, spec.Node)
}

func TestFailures(t *testing.T) {
	t.Parallel()
	for want, server := range map[string]*query.Server{
		"gave no answer":           nil,
		"cannot answer: no switch": {Answer: func(context.Context, v1beta1.QuerySpec, *json.Encoder) error { return errors.New("no switch") }},
		"which is a bug: oops":     {Answer: func(context.Context, v1beta1.QuerySpec, *json.Encoder) error { panic("oops") }},
	} {
		asker, spec := node(t, server)
		if server == nil {
			asker.Patience = 100 * time.Millisecond
		}
		if _, err := query.One[line](t.Context(), asker, spec); !errors.As(err, new(query.AgentError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		awaitNoQueries(t, asker.Client, spec.Node)
	}
}

func TestAQueryIsFixedAndIsCollectedIfLeftBehind(t *testing.T) {
	t.Parallel()
	asker, spec := node(t, nil)
	left := &v1beta1.EgressQuery{Spec: spec}
	left.Name = "left"
	must(t, asker.Client.Post().Resource("egressqueries").Body(left).Do(t.Context()).Error())
	err := asker.Client.Patch(types.MergePatchType).Resource("egressqueries").Name(left.Name).Body([]byte(`{"spec": {"node": "other"}}`)).Do(t.Context()).Error()
	if err == nil || !strings.Contains(err.Error(), "cannot be changed") {
		t.Errorf("changing it gives %v", err)
	}
	server := &query.Server{Client: asker.Client, Node: spec.Node, Lifetime: 100 * time.Millisecond,
		Answer: func(context.Context, v1beta1.QuerySpec, *json.Encoder) error { return nil }}
	go server.Run(t.Context())
	awaitNoQueries(t, asker.Client, spec.Node)
}
