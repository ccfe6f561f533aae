package journal_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/outflow-io/outflow/pkg/agent/journal"
	"github.com/outflow-io/outflow/pkg/plan"
	"github.com/outflow-io/outflow/test/plantest"
)

func load(dir string) (*plan.Planner, bool, error) {
	planner := plan.New(plantest.Node)
	planner.SetLocal(plan.Local{Serving: true})
	found, err := journal.Load(dir, planner)
	if err == nil {
		planner.Update(time.Time{})
	}
	return planner, found, err
}

func write(t testing.TB, text []byte) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, journal.File), text, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAnAgentStartsWithThePlanThatItHad(t *testing.T) {
	const seed = 1
	r, dir := plantest.NewRandom(seed), t.TempDir()
	planner, j := plantest.Plan(plantest.Node, r.Cluster()...), journal.New(dir)
	for step := range 30 {
		for range 1 + step*step { // Enough in all to have the file written anew.
			for _, object := range []plan.Object{r.Object(), r.Object()} {
				if ref := object.Ref(); r.IntN(5) == 0 && planner.Delete(ref) {
					j.Note(ref, nil)
				} else if ref.Kind != plan.SandboxObjects && planner.Set(object) {
					j.Note(ref, object)
				}
			}
		}
		planner.Update(time.Unix(int64(step)*100, 0))
		planner.Update(time.Unix(int64(step)*100+50, 0))
		if err := j.Commit(planner); err != nil {
			t.Fatal(err)
		}
		if loaded, found, err := load(dir); err != nil || !found || !reflect.DeepEqual(loaded.Parts(), planner.Parts()) {
			t.Fatalf("seed %d, step %d: found %t, %v, or another plan", seed, step, found, err)
		}
	}
	if text, err := os.ReadFile(filepath.Join(dir, journal.File)); err != nil || bytes.Count(text, []byte("\n")) > 11_000 {
		t.Errorf("%d lines, %v", bytes.Count(text, []byte("\n")), err)
	}
}

// The file in testdata is what the first release wrote. It must open in every later one.
func TestFormat1Opens(t *testing.T) {
	planner, found, err := load(filepath.Join("testdata", "format1"))
	if err != nil || !found {
		t.Fatal(found, err)
	}
	var parts []string
	for _, part := range planner.Parts() {
		if _, class := part.(*plan.Class); !class {
			parts = append(parts, plan.Describe(part))
		}
	}
	want := "node node1; peer node2; exit dev eth1; address web; policy shop/web; pod shop/web at 198.18.1.10"
	if got := strings.Join(parts, "; "); got != want || planner.Address(7).Exit != 42 {
		t.Errorf("got %s, with exit %d", got, planner.Address(7).Exit)
	}
}

func TestDamagedFiles(t *testing.T) {
	const header, namespace = `{"format":1}` + "\n", `{"kind":"Namespace","set":{"name":"shop"}}` + "\n"
	if _, found, err := load(t.TempDir()); found || err != nil {
		t.Errorf("no file: %t, %v", found, err)
	}
	if _, found, err := load(write(t, []byte(header+namespace+`{"kind":"Po`))); !found || err != nil {
		t.Errorf("a last line cut short: %t, %v", found, err)
	}
	for text, want := range map[string]string{
		"":                                      "line 1",
		`{"format":2}` + "\n":                   "format 2",
		header + "\x00\x00\n" + namespace:       "line 2",
		header + `{"kind":"X","set":{}}` + "\n": `unknown kind "X"`,
	} {
		if _, _, err := load(write(t, []byte(text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	seed, err := os.ReadFile(filepath.Join("testdata", "format1", journal.File))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, found, err := load(write(t, text)); found == (err != nil) {
			t.Errorf("found %t, error %v", found, err)
		}
	})
}
