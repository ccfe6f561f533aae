package chain

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/libcni"

	"github.com/outflow-io/outflow/test/nettest"
)

const (
	flannel = `{"cniVersion": "1.0.0", "name": "net", "plugins": [{"type": "flannel"}, {"type": "portmap"}]}`
	calico  = `{"cniVersion": "0.3.1", "name": "net", "type": "calico", "big": 9007199254740993}`
	multus  = `{"cniVersion": "0.3.1", "name": "multus", "type": "multus-shim", "clusterNetwork": "/host/10-flannel.conflist"}`
)

type fixture struct {
	*Chainer
	Config
	t     *testing.T
	alarm nettest.Alarm
}

func start(t *testing.T) *fixture {
	f := &fixture{t: t, alarm: nettest.NewAlarm(), Config: Config{
		Binary: filepath.Join(t.TempDir(), "plugin"), BinDir: t.TempDir(), ConfDir: t.TempDir(), Plugin: []byte(`{"type": "outflow-cni"}`),
	}}
	var err error
	f.Chainer, err = New(f.alarm.Ring)
	f.must(errors.Join(err, os.WriteFile(f.Binary, []byte("one"), 0o600)))
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) write(name, content string) {
	f.must(os.WriteFile(filepath.Join(f.ConfDir, name), []byte(content), 0o600))
}

func (f *fixture) apply() Result {
	f.t.Helper()
	result, err := f.Apply(f.Config)
	f.must(err)
	return result
}

// active loads the first configuration as a runtime does, and returns its name and plugins.
func (f *fixture) active() string {
	f.t.Helper()
	paths, err := libcni.ConfFiles(f.ConfDir, []string{".conf", ".conflist", ".json"})
	if f.must(err); len(paths) == 0 {
		return ""
	}
	first := slices.Min(paths)
	words := []string{filepath.Base(first)}
	if list, err := libcni.NetworkConfFromFile(first); err == nil {
		for _, plugin := range list.Plugins {
			words = append(words, plugin.Network.Type)
		}
	}
	return strings.Join(words, " ")
}

func (f *fixture) expect(want string) {
	f.t.Helper()
	f.apply()
	if got := f.active(); got != want {
		f.t.Fatalf("runtimes get %q, want %q", got, want)
	}
	if again := f.apply(); again.Changes != 0 || !strings.HasPrefix(want, again.Active) {
		f.t.Fatalf("the second time: %+v", again)
	}
}

func names(dir string) (all []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

func TestChainAndRemove(t *testing.T) {
	type files = map[string]string
	for _, c := range []struct {
		files       files
		want, fault string
	}{
		{files{"10-flannel.conflist": flannel, "99-other.conf": calico}, "00-outflow.conflist flannel portmap outflow-cni", ""},
		{files{"10-calico.conf": calico, "0-kubeconfig": "x"}, "00-outflow.conflist calico outflow-cni", ""},
		{files{"00-multus.conf": multus, "10-flannel.conflist": flannel}, "00-multus-outflow.conflist multus-shim outflow-cni", ""},
		{files{"00-multus.conflist": flannel}, "00-multus.conf-outflow.conflist flannel portmap outflow-cni", ""},
		{files{"10-outflow.conflist": flannel}, "00-outflow.conflist flannel portmap outflow-cni", ""},
		{files{}, "", "has not written"},
		{files{"10-a.conflist": flannel[:30], "20-b.conf": calico}, "10-a.conflist", "not complete JSON"},
		{files{"10-a.conf": `{"cniVersion": "0.2.0", "type": "bridge"}`}, "10-a.conf", "needs 0.3.0"},
		{files{"10-a.conflist": `{"cniVersion": "1.0.0", "plugins": []}`}, "10-a.conflist", "names no plugin"},
	} {
		f := start(t)
		for name, content := range c.files {
			f.write(name, content)
		}
		f.expect(c.want)
		if got := f.apply().Fault; !strings.Contains(got, c.fault) || (got == "") != (c.fault == "") {
			t.Errorf("%s: fault %q, want %q", c.want, got, c.fault)
		}
		_, err := f.Remove(f.Config)
		if got := names(f.ConfDir); err != nil || !slices.Equal(got, slices.Sorted(maps.Keys(c.files))) || names(f.BinDir) != nil {
			t.Errorf("%s: Remove left %v and %v: %v", c.want, got, names(f.BinDir), err)
		}
	}
}

func TestFollowsTheOriginal(t *testing.T) {
	f := start(t)
	f.write("10-cni.conflist", flannel)
	f.write("99-other.conf", calico)
	const chained = "00-outflow.conflist flannel portmap outflow-cni"
	f.expect(chained)
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { f.write("10-cni.conflist", flannel[:30]) }, chained},
		{func() { f.write("10-cni.conflist", strings.Replace(flannel, "portmap", "tuning", 1)) }, "00-outflow.conflist flannel tuning outflow-cni"},
		{func() { f.write("00-multus.conf", multus) }, "00-multus-outflow.conflist multus-shim outflow-cni"},
		{func() { f.write("00-multus-outflow.conflist", "") }, "00-multus-outflow.conflist multus-shim outflow-cni"},
		{func() { f.must(os.Remove(f.ConfDir + "/00-multus.conf")) }, "00-multus-outflow.conflist multus-shim outflow-cni"},
	} {
		f.alarm.Settle()
		step.change()
		f.alarm.Wait(t, step.want)
		f.expect(step.want)
	}

	f.grace, f.orphaned = 100*time.Millisecond, time.Time{}
	f.write("10-cni.conflist", flannel)
	f.alarm.Settle()
	f.apply()
	f.alarm.Wait(t, "the grace period")
	f.expect(chained)
	if info, err := os.Stat(filepath.Join(f.ConfDir, usualName)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the copy is not as private as its original: %v", err)
	}
	f.grace = 0
	f.must(errors.Join(os.Remove(f.ConfDir+"/10-cni.conflist"), os.Remove(f.ConfDir+"/99-other.conf")))
	f.expect("")
}

func TestNeverChainsTwice(t *testing.T) {
	f := start(t)
	f.write("10-cni.conflist", flannel)
	f.apply()

	f.write("00-multus.conf", strings.Replace(multus, "10-flannel.conflist", usualName, 1))
	f.expect("00-multus.conf")
	if _, err := f.Remove(f.Config); err == nil || !slices.Contains(names(f.ConfDir), usualName) {
		t.Errorf("the copy that Multus delegates to must stay: %v, %v", names(f.ConfDir), err)
	}

	f.must(os.Remove(f.ConfDir + "/00-multus.conf"))
	f.write("10-cni.conflist", strings.Replace(flannel, "portmap", "outflow-cni", 1))
	f.expect("10-cni.conflist flannel outflow-cni")
}

func TestBinaryIsKeptCurrent(t *testing.T) {
	f := start(t)
	target := filepath.Join(f.BinDir, "outflow-cni")
	for i, change := range []func() error{
		func() error { return nil },
		func() error { return os.WriteFile(f.Binary, []byte("newer"), 0o600) },
		func() error { return os.Chmod(target, 0o600) },
		func() error { return os.Remove(target) },
	} {
		f.alarm.Settle()
		if f.must(change()); i > 1 {
			f.alarm.Wait(t, "damage to the plugin")
		}
		changes := f.apply().Changes
		info, err := os.Stat(target)
		if f.must(err); changes != 1 || info.Mode() != executable || !slices.Equal(digest(target), digest(f.Binary)) {
			t.Errorf("step %d: %d changes, mode %s", i, changes, info.Mode())
		}
	}
}

func FuzzChained(f *testing.F) {
	f.Add("10-a.conflist", flannel)
	f.Add("00-a.conf", calico)
	f.Fuzz(func(t *testing.T, name, content string) {
		copied, err := parse(name, 0, []byte(content)).chained([]byte(`{"type": "ours"}`))
		if err != nil || !isConf(name) || name == usualName {
			return
		}
		if copied.name >= name || !parse("", 0, copied.content).runs("ours") {
			t.Errorf("%q became %q:\n%s", name, copied.name, copied.content)
		}
	})
}
