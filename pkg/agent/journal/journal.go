// Package journal saves the objects that a node's plan was made from, so that an agent can start
// while the API server is away.
//
// The file has one JSON value a line: a header, then changes in order. A change is written before
// the datapath follows it. So the file is never older than the datapath, and an agent that starts
// from it undoes nothing.
package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/outflow-io/outflow/pkg/plan"
)

// Format is the version of the file's format.
const Format = 1

// File is the journal's name in the state directory.
const File = "objects.jsonl"

// line is the header or a change. One field is set; Kind goes with Set.
type line struct {
	Format  int             `json:"format,omitempty"`
	Kind    plan.ObjectKind `json:"kind,omitempty"`
	Set     json.RawMessage `json:"set,omitempty"`
	Delete  *plan.Ref       `json:"delete,omitempty"`
	Numbers *plan.Numbers   `json:"numbers,omitempty"`
}

// Load gives the saved objects and numbers to a new planner, and reports whether there were any.
// After an error the planner is of no use.
func Load(dir string, planner *plan.Planner) (bool, error) {
	path := filepath.Join(dir, File)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	if err := replay(bufio.NewReader(file), planner); err != nil {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	return true, nil
}

func replay(from *bufio.Reader, planner *plan.Planner) error {
	var numbers plan.Numbers
	for n := 1; ; n++ {
		text, err := from.ReadBytes('\n')
		if errors.Is(err, io.EOF) && n > 1 {
			planner.Restore(numbers)
			return nil // A last line without its end was being written, and so was never applied.
		}
		var l line
		if err == nil {
			err = json.Unmarshal(text, &l)
		}
		switch {
		case err != nil:
		case n == 1 && l.Format != Format:
			err = fmt.Errorf("format %d is not this release's %d", l.Format, Format)
		case l.Numbers != nil:
			numbers = *l.Numbers
		case l.Delete != nil:
			planner.Delete(*l.Delete)
		case l.Set != nil:
			err = set(planner, l)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
}

func set(planner *plan.Planner, l line) error {
	object := plan.NewObject(l.Kind)
	if object == nil {
		return fmt.Errorf("unknown kind %q", l.Kind)
	}
	if err := json.Unmarshal(l.Set, object); err != nil {
		return err
	}
	planner.Set(object)
	return nil
}

// Journal writes a planner's changes. Sync may be called from any goroutine, the rest from one.
type Journal struct {
	path    string
	pending []change
	numbers plan.Numbers
	// room is how many more changes are appended before the file is written anew.
	room int

	mu       sync.Mutex
	file     *os.File
	unsynced bool
}

// change has an object that was set, or with none the reference of one that was deleted.
type change struct {
	ref    plan.Ref
	object plan.Object
}

// New returns a Journal whose first Commit replaces the file.
func New(dir string) *Journal { return &Journal{path: filepath.Join(dir, File)} }

// Note records that an object was set or, with nil, deleted.
func (j *Journal) Note(ref plan.Ref, object plan.Object) {
	j.pending = append(j.pending, change{ref, object})
}

// Commit writes what was noted, and the planner's numbers. That outlives this process, and after
// a Sync the machine. If it cannot, it removes the file, since a stale one is worse than none.
func (j *Journal) Commit(planner *plan.Planner) error {
	changes, numbers := j.pending, planner.Numbers()
	j.pending = nil
	var err error
	if j.room -= len(changes); j.room <= 0 {
		err = j.rewrite(planner, numbers)
	} else if renumbered := !numbers.Equal(j.numbers); renumbered || len(changes) > 0 {
		err = j.append(changes, numbers, renumbered)
	}
	j.numbers = numbers
	if err != nil {
		j.room = 0
		return errors.Join(fmt.Errorf("save the node's state: %w", err), os.RemoveAll(j.path))
	}
	return nil
}

func encode(to io.Writer, changes []change, numbers *plan.Numbers) error {
	encoder := json.NewEncoder(to)
	for _, c := range changes {
		l := line{Delete: &c.ref}
		if c.object != nil {
			text, err := json.Marshal(c.object)
			if err != nil {
				return err
			}
			l = line{Kind: c.ref.Kind, Set: text}
		}
		if err := encoder.Encode(l); err != nil {
			return err
		}
	}
	if numbers == nil {
		return nil
	}
	return encoder.Encode(line{Numbers: numbers})
}

func (j *Journal) append(changes []change, numbers plan.Numbers, renumbered bool) error {
	var text bytes.Buffer
	var changed *plan.Numbers
	if renumbered {
		changed = &numbers
	}
	if err := encode(&text, changes, changed); err != nil {
		return err
	}
	_, err := j.file.Write(text.Bytes())
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unsynced = true
	return err
}

func (j *Journal) rewrite(planner *plan.Planner, numbers plan.Numbers) error {
	var all []change
	for object := range planner.Objects() {
		if ref := object.Ref(); ref.Kind != plan.SandboxObjects {
			all = append(all, change{ref, object})
		}
	}
	var text bytes.Buffer
	if err := errors.Join(json.NewEncoder(&text).Encode(line{Format: Format}), encode(&text, all, &numbers)); err != nil {
		return err
	}
	if err := renameio.WriteFile(j.path, text.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(j.path))); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	j.room = 2*len(all) + 10_000
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file, file = file, j.file; file != nil {
		return file.Close()
	}
	return nil
}

// Sync waits until what was committed is on the disk.
func (j *Journal) Sync() error {
	j.mu.Lock()
	file, needed := j.file, j.unsynced
	j.unsynced = false
	j.mu.Unlock()
	if !needed {
		return nil
	}
	if err := file.Sync(); !errors.Is(err, os.ErrClosed) { // A closed one was replaced by a synced one.
		return err
	}
	return nil
}
