// Package chain puts a plugin behind the cluster's CNI.
//
// CNIs rewrite their configuration whenever they start, so theirs is never edited. A copy of it,
// with the plugin appended, is kept under a name that sorts first, and runtimes use that.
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
	"strings"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Config says what to install where.
type Config struct {
	Binary  string          // the plugin's executable, which is copied
	BinDir  string          // such as /opt/cni/bin
	ConfDir string          // such as /etc/cni/net.d
	Plugin  json.RawMessage // the plugin's entry; its "type" is the name that Binary is installed under
}

func (c Config) String() string {
	return fmt.Sprintf("install %s in %s\nchain %s in %s\n", c.Binary, c.BinDir, c.Plugin, c.ConfDir)
}

func (c Config) pluginName() (string, error) {
	name := parse("", 0, c.Plugin).text("type")
	if !filepath.IsLocal(name) || strings.ContainsRune(name, '/') {
		return "", fmt.Errorf("plugin entry %s needs a file's name as its type", c.Plugin)
	}
	return name, nil
}

// Result is the outcome of an Apply.
type Result struct {
	Changes int
	Active  string // the configuration that new pods get; empty if there is none
	Fault   string // what is wrong with it, such as why it does not run the plugin
}

// Chainer applies a Config. It is for one goroutine.
type Chainer struct {
	wake    func()
	watcher *fsnotify.Watcher
	plugin  atomic.Value // the name of the binary, for the goroutine that watches
	binary  installer

	// grace is how long a copy outlives its original. A CNI that restarts may delete its file and
	// write it again, and no pod should start in between without the plugin.
	grace    time.Duration
	orphaned time.Time
	reminder *time.Timer
}

// New returns a Chainer that calls wake, which must not block, when a configuration or the
// installed plugin changes, and when a copy is due to go.
func New(wake func()) (*Chainer, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch the CNI's directories: %w", err)
	}
	c := &Chainer{wake: wake, watcher: watcher, grace: 30 * time.Second, reminder: time.AfterFunc(time.Hour, wake)}
	c.reminder.Stop()
	go c.watch()
	return c, nil
}

func (c *Chainer) watch() {
	for {
		select {
		case event, open := <-c.watcher.Events:
			if !open {
				return
			}
			if isConf(event.Name) || c.plugin.Load() == filepath.Base(event.Name) {
				c.wake()
			}
		case _, open := <-c.watcher.Errors: // events were lost
			if !open {
				return
			}
			c.wake()
		}
	}
}

// Close stops watching and leaves the files as they are.
func (c *Chainer) Close() {
	c.reminder.Stop()
	_ = c.watcher.Close()
}

// Apply installs the plugin, and then brings the copy up to date.
func (c *Chainer) Apply(config Config) (Result, error) {
	plugin, err := config.pluginName()
	if err != nil {
		return Result{}, err
	}
	c.plugin.Store(plugin)
	for _, dir := range []string{config.BinDir, config.ConfDir} {
		if err := c.watcher.Add(dir); err != nil {
			return Result{}, fmt.Errorf("watch %s: %w", dir, err)
		}
	}
	installed, err := c.binary.install(config.Binary, filepath.Join(config.BinDir, plugin))
	if err != nil {
		return Result{}, fmt.Errorf("install %s: %w", plugin, err)
	}
	result, err := c.syncCopy(config, plugin)
	result.Changes += installed
	if err != nil {
		return result, fmt.Errorf("chain %s: %w", plugin, err)
	}
	return result, nil
}

func (c *Chainer) syncCopy(config Config, plugin string) (Result, error) {
	copies, others, err := readDir(config.ConfDir)
	if err != nil {
		return Result{}, err
	}
	// An original that is gone or half-written will soon be back, and its copy serves meanwhile.
	if c.mayWait(len(copies) > 0 && awaitsOriginal(copies[0], others)) {
		return Result{Active: copies[0].name}, nil
	}
	want, result := plan(others, plugin, config.Plugin)
	current := func(f file) bool {
		return f.name == want.name && f.mode == want.mode && bytes.Equal(f.content, want.content)
	}
	if want.name != "" && !slices.ContainsFunc(copies, current) {
		if err := writeAtomically(filepath.Join(config.ConfDir, want.name), want.mode, bytes.NewReader(want.content)); err != nil {
			return result, err
		}
		result.Changes++
	}
	deleted, err := deleteFiles(config.ConfDir, slices.DeleteFunc(copies, func(f file) bool { return f.name == want.name }))
	result.Changes += deleted
	return result, err
}

// plan returns the copy that should exist, which has no name if none should.
func plan(others []file, plugin string, entry json.RawMessage) (file, Result) {
	if len(others) == 0 {
		return file{}, Result{Fault: "the CNI has not written a configuration yet"}
	}
	from, needed := original(others, plugin)
	if !needed {
		return file{}, Result{Active: others[0].name}
	}
	want, err := from.chained(entry)
	if err != nil {
		return file{}, Result{Active: others[0].name, Fault: err.Error()}
	}
	result := Result{Active: min(want.name, others[0].name)}
	if first := others[0]; first.has(copyOfKey, first.name) {
		result.Fault = fmt.Sprintf("Multus took our copy of %s for the CNI's file and now runs itself twice: restart it once more", first.name)
	}
	return want, result
}

// awaitsOriginal reports whether the first sound configuration, if any, is behind copied's original,
// or an earlier one is half-written.
func awaitsOriginal(copied file, others []file) bool {
	name := copied.text(copyOfKey)
	if name == "" {
		return false
	}
	if slices.ContainsFunc(others, func(f file) bool { return f.name <= name && f.fields == nil }) {
		return true
	}
	return len(others) == 0 || others[0].name > name
}

// mayWait keeps the time of the grace period.
func (c *Chainer) mayWait(waiting bool) bool {
	if !waiting {
		c.orphaned = time.Time{}
		return false
	}
	if c.orphaned.IsZero() {
		c.orphaned = time.Now()
		c.reminder.Reset(c.grace)
	}
	return time.Since(c.orphaned) < c.grace
}

// Remove deletes the copy and then the plugin, and returns the number of files. It refuses while
// another configuration depends on them, since no pod could start afterwards.
func (c *Chainer) Remove(config Config) (int, error) {
	plugin, err := config.pluginName()
	if err != nil {
		return 0, err
	}
	copies, others, err := readDir(config.ConfDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	for _, f := range others {
		if f.runs(plugin) || f.delegatesToCopy() {
			return 0, fmt.Errorf("CNI configuration %s runs %s: take it out, or point Multus at the CNI's own file, and try again", f.name, plugin)
		}
	}
	deleted, err := deleteFiles(config.ConfDir, copies)
	if err != nil {
		return deleted, err
	}
	binaries, err := deleteFiles(config.BinDir, []file{{name: plugin}})
	return deleted + binaries, err
}

func deleteFiles(dir string, files []file) (deleted int, err error) {
	for _, f := range files {
		if err := os.Remove(filepath.Join(dir, f.name)); err == nil {
			deleted++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return deleted, err
		}
	}
	return deleted, nil
}
