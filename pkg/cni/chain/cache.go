package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Uncache takes a plugin out of the configurations that libcni keeps for running pods, and returns
// their number. CRI-O tears a pod down with the configuration that it was made with, and could
// never finish once the plugin's program is gone.
func Uncache(dir, plugin string) (changes int, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		cached, failure := readFile(path)
		if content, changed := cached.cacheWithout(plugin); failure == nil && changed {
			failure = writeAtomically(path, cached.mode, bytes.NewReader(content))
			changes++
		}
		if failure != nil && !entry.IsDir() && !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("take %s out of %s: %w", plugin, path, failure))
		}
	}
	return changes, err
}

// cacheWithout reads f as an entry of libcni's cache, which has the configuration in base64.
func (f file) cacheWithout(plugin string) (content []byte, changed bool) {
	var text []byte
	var plugins []json.RawMessage
	if json.Unmarshal(f.fields["config"], &text) != nil {
		return nil, false
	}
	list := parse("", 0, text)
	if !list.runs(plugin) || json.Unmarshal(list.fields["plugins"], &plugins) != nil {
		return nil, false
	}
	// What was just decoded can be encoded.
	list.fields["plugins"], _ = json.Marshal(slices.DeleteFunc(plugins, func(entry json.RawMessage) bool {
		return parse("", 0, entry).text("type") == plugin
	}))
	delete(list.fields, copyOfKey)
	text, _ = json.Marshal(list.fields)
	f.fields["config"], _ = json.Marshal(text)
	content, _ = json.Marshal(f.fields)
	return content, true
}
