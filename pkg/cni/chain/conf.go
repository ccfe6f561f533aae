package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/version"
)

const (
	// usualName sorts before every CNI's file but Multus's, which must stay ahead of a copy that
	// it delegates to.
	usualName = "00" + suffix
	suffix    = "-outflow.conflist"
	// copyOfKey, in a copy, names its original. Runtimes ignore keys that they do not know.
	copyOfKey = "outflowCopyOf"
)

// file is a CNI configuration.
type file struct {
	name    string
	mode    fs.FileMode
	content []byte
	fields  map[string]json.RawMessage // nil if the content is no JSON object
}

// readDir returns our copies and the other configurations, in the order that runtimes take them.
func readDir(dir string) (copies, others []file, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || !isConf(entry.Name()) {
			continue
		}
		f, err := readFile(filepath.Join(dir, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, nil, err
		case f.name == usualName || strings.HasSuffix(f.name, suffix) && (f.fields == nil || f.text(copyOfKey) != ""):
			copies = append(copies, f)
		default:
			others = append(others, f)
		}
	}
	return copies, others, nil
}

func isConf(name string) bool {
	return slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(name))
}

func readFile(path string) (file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return file{}, err
	}
	content, err := os.ReadFile(path)
	return parse(filepath.Base(path), info.Mode().Perm(), content), err
}

func parse(name string, mode fs.FileMode, content []byte) file {
	f := file{name: name, mode: mode, content: content}
	if json.Unmarshal(content, &f.fields) != nil {
		f.fields = nil
	}
	return f
}

func (f file) text(key string) (s string) {
	_ = json.Unmarshal(f.fields[key], &s) // empty if absent or of another type
	return s
}

// has reports whether f has a key with a value at any depth, as in the delegates of Multus.
func (f file) has(key, value string) bool {
	var compact bytes.Buffer
	return json.Compact(&compact, f.content) == nil && bytes.Contains(compact.Bytes(), fmt.Appendf(nil, `%q:%q`, key, value))
}

func (f file) runs(plugin string) bool { return f.has("type", plugin) }

func (f file) isMultus() bool { return f.runs("multus") || f.runs("multus-shim") }

// delegatesToCopy reports whether f names our copy as the configuration to run.
func (f file) delegatesToCopy() bool { return bytes.Contains(f.content, []byte(usualName)) }

// original picks the file to copy from others, or none if the first runs our plugin by itself.
func original(others []file, plugin string) (f file, needed bool) {
	first := others[0]
	if !first.runs(plugin) && !first.delegatesToCopy() {
		return first, true
	}
	// A Multus that came after us took our copy for the CNI's own file, and goes on reading it.
	if first.isMultus() && first.name < usualName && len(others) > 1 && !others[1].runs(plugin) {
		return others[1], true
	}
	return file{}, false
}

// chained returns a copy of f, as a list with plugin at its end, under a name that sorts before f's.
func (f file) chained(plugin json.RawMessage) (file, error) {
	list := maps.Clone(f.fields)
	var plugins []json.RawMessage
	switch {
	case f.fields == nil:
		return file{}, fmt.Errorf("CNI configuration %s is not complete JSON", f.name)
	case f.text("type") != "" && f.fields["plugins"] == nil:
		plugins = []json.RawMessage{f.content}
		list = map[string]json.RawMessage{"cniVersion": f.fields["cniVersion"], "name": f.fields["name"]}
	case json.Unmarshal(f.fields["plugins"], &plugins) != nil || len(plugins) == 0:
		return file{}, fmt.Errorf("CNI configuration %s names no plugin", f.name)
	}
	if ok, _ := version.GreaterThanOrEqualTo(f.text("cniVersion"), "0.3.0"); !ok && f.fields["cniVersions"] == nil {
		return file{}, fmt.Errorf("CNI configuration %s has cniVersion %q: chaining needs 0.3.0 or later", f.name, f.text("cniVersion"))
	}
	var err error
	if list["plugins"], err = json.Marshal(append(plugins, plugin)); err != nil {
		return file{}, err
	}
	if list[copyOfKey], err = json.Marshal(f.name); err != nil {
		return file{}, err
	}
	content, err := json.MarshalIndent(list, "", "  ")
	return file{name: copyName(f.name), mode: f.mode, content: append(content, '\n')}, err
}

// copyName keeps as much of an early name as it can, since Multus passes over files that start like
// its own when it looks for the CNI's. A dash sorts before a dot and before any letter.
func copyName(original string) string {
	if original > usualName {
		return usualName
	}
	if stem, ok := strings.CutSuffix(original, "list"); ok {
		return stem + suffix
	}
	return strings.TrimSuffix(original, filepath.Ext(original)) + suffix
}
