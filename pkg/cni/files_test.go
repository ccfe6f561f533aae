package cni_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outflow-io/outflow/pkg/cni"
	"github.com/outflow-io/outflow/pkg/settings"
)

// The files in testdata are what the first release wrote. They must open in every later one.
func TestFormat1Opens(t *testing.T) {
	dirs := cni.Dirs{State: filepath.Join("testdata", "format1"), Run: filepath.Join("testdata", "format1")}
	gate, err := dirs.Gate()
	if err != nil || gate == nil {
		t.Fatal(gate, err)
	}
	if diff := cmp.Diff(fmt.Sprint(settings.Default()), fmt.Sprint(gate.Settings)); diff != "" {
		t.Error(diff)
	}
	if got := fmt.Sprint(gate.Node.Gated, gate.Admits("shop"), gate.Admits("blog")); got != "[198.18.0.0-198.18.255.255] false true" {
		t.Errorf("gated, and admits shop and blog: %s", got)
	}
	ids, err := dirs.SandboxIDs()
	if err != nil || len(ids) != 1 {
		t.Fatal(ids, err)
	}
	sandbox, err := dirs.Sandbox(ids[0])
	if err != nil || fmt.Sprint(sandbox.Namespace, "/", sandbox.Pod, sandbox.Addrs, sandbox.Netns) != "shop/web[198.18.1.10 fd00:1::10]/run/netns/web" {
		t.Errorf("%+v, %v", sandbox, err)
	}
}

func TestUnderAClusterDropPolicyOnlyListedNamespacesAreAdmitted(t *testing.T) {
	dirs := cni.Dirs{State: t.TempDir()}
	if gate, err := dirs.Gate(); gate != nil || err != nil {
		t.Errorf("on a new node: %v, %v", gate, err)
	}
	if err := dirs.SaveGate(cni.Gate{Settings: settings.Default(), Namespaces: []string{"blog"}, AllBut: true}); err != nil {
		t.Fatal(err)
	}
	if gate, err := dirs.Gate(); err != nil || !gate.Admits("blog") || gate.Admits("made-later") {
		t.Errorf("%+v, %v", gate, err)
	}
}
