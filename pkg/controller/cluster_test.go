package controller_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/build"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/controller"
	"github.com/outflow-io/outflow/test/apitest"
)

const namespace = "outflow-system"

// cluster is the shared API server, as one test has it.
type cluster struct {
	t      *testing.T
	script *testscript.TestScript
	// api is an admin's client. The controllers and agents go through the proxy.
	api         client.Client
	proxy       *proxy
	agents      *fakeAgents
	options     controller.Options
	controllers map[string]func() error
}

var installed sync.Once

func newCluster(t *testing.T) *cluster {
	config := apitest.Shared(t).Config
	c := &cluster{t: t, proxy: newProxy(t, config), controllers: map[string]func() error{}}
	c.options = controller.Options{Namespace: namespace, OrphanGrace: time.Hour, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	c.must(v1beta1.AddToScheme(scheme.Scheme))
	c.api = c.connect(config)
	installed.Do(c.installAccessRules)
	for _, kind := range []string{"egp", "egcp", "egw", "ega", "egt", "egci", "node", "pod", "lease", "event"} {
		c.must(c.delete([]string{kind, "--all"}))
	}
	for i := 1; i <= 3; i++ {
		c.must(c.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node",
			"metadata": {"name": "node%d", "labels": {"egress": "%t"}}, "spec": {"podCIDR": "198.18.%[1]d.0/24"},
			"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.%[1]d"}], "conditions": [{"type": "Ready", "status": "True"}]}}`,
			i, i > 1)))
	}
	c.agents = newFakeAgents(t, c.connect(c.proxy.config))
	t.Cleanup(func() {
		for _, stop := range c.controllers {
			c.must(stop())
		}
	})
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) connect(config *rest.Config) client.Client {
	api, err := client.New(config, client.Options{})
	c.must(err)
	return api
}

// installAccessRules applies the shipped manifest's namespace, accounts, roles and bindings.
func (c *cluster) installAccessRules() {
	wanted := regexp.MustCompile(`(?m)^kind: (Namespace|ServiceAccount|(Cluster)?Role(Binding)?)$`)
	for document := range strings.SplitSeq(build.Manifest, "\n---\n") {
		if wanted.MatchString(document) {
			c.must(c.apply(document))
		}
	}
}

func (c *cluster) controller(args []string) error {
	verb, name := args[0], args[1]
	if verb == "stop" {
		defer delete(c.controllers, name)
		return c.controllers[name]()
	}
	options := c.options
	if len(args) > 2 {
		var err error
		if options.OrphanGrace, err = time.ParseDuration(args[2]); err != nil {
			return err
		}
	}
	config := rest.CopyConfig(c.proxy.config)
	config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":outflow-controller"
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- controller.Run(ctx, config, options) }()
	c.controllers[name] = func() error {
		cancel()
		return <-ended
	}
	return nil
}

// proxy passes connections to the API server, and can cut them all.
type proxy struct {
	config *rest.Config

	mutex sync.Mutex
	cut   bool
	open  []net.Conn
}

func newProxy(t *testing.T, config *rest.Config) *proxy {
	server, parseErr := url.Parse(config.Host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(parseErr, err); err != nil {
		t.Fatal(err)
	}
	p := &proxy{config: rest.CopyConfig(config)}
	p.config.Host = "https://" + listener.Addr().String()
	t.Cleanup(func() { _, _ = listener.Close(), p.command([]string{"stop"}) })
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			p.pass(front, server.Host)
		}
	}()
	return p
}

func (p *proxy) pass(front net.Conn, server string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.cut {
		front.Close()
		return
	}
	back, err := net.Dial("tcp", server)
	if err != nil {
		front.Close()
		return
	}
	p.open = append(p.open, front, back)
	for _, ends := range [][2]net.Conn{{front, back}, {back, front}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

func (p *proxy) command(args []string) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.cut = args[0] == "stop"; p.cut {
		for _, conn := range p.open {
			conn.Close()
		}
		p.open = nil
	}
	return nil
}
