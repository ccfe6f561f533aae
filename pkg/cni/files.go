// Package cni is the chained plugin, and the files and the socket that it shares with the agent.
//
// The plugin tells the agent of a pod before the pod can send, and returns when its rules are in.
// With no agent answering it acts alone, from what the agent saved.
package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/outflow-io/outflow/pkg/host/firewall"
	"github.com/outflow-io/outflow/pkg/settings"
)

// Format is the version of both files' formats.
const Format = 1

// Dirs are the agent's directories. They are the plugin's whole configuration.
type Dirs struct {
	// State survives a reboot, and Run must not.
	State string `json:"stateDir"`
	Run   string `json:"runDir"`
}

// Socket is where the agent listens.
func (d Dirs) Socket() string { return filepath.Join(d.Run, "agent.sock") }

func (d Dirs) gate() string { return filepath.Join(d.State, "gate.json") }

func (d Dirs) sandboxes() string { return filepath.Join(d.Run, "sandboxes") }

func (d Dirs) sandbox(id string) string {
	return filepath.Join(d.sandboxes(), filepath.Base(id)+".json")
}

// Make creates the directories, for root alone.
func (d Dirs) Make() error {
	return errors.Join(os.MkdirAll(d.State, 0o700), os.MkdirAll(d.sandboxes(), 0o700))
}

// Remove deletes the gate, the sandboxes and the socket.
func (d Dirs) Remove() error {
	return errors.Join(os.RemoveAll(d.gate()), os.RemoveAll(d.sandboxes()), os.RemoveAll(d.Socket()))
}

// Sandbox is a pod's network, from ADD to DEL.
type Sandbox struct {
	Format    int          `json:"format"`
	ID        string       `json:"id"`
	Namespace string       `json:"namespace"`
	Pod       string       `json:"pod"`
	UID       string       `json:"uid,omitempty"`
	Addrs     []netip.Addr `json:"addrs"`
	Netns     string       `json:"netns"`
	Created   time.Time    `json:"created"`
}

// saveSandbox does not wait for the disk: a sandbox does not outlive the machine.
func (d Dirs) saveSandbox(sandbox Sandbox) error {
	sandbox.Format = Format
	text, err := json.Marshal(sandbox)
	if err != nil {
		return err
	}
	path := d.sandbox(sandbox.ID)
	if err := errors.Join(d.Make(), os.WriteFile(path+".new", text, 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Sandbox reads one sandbox. It returns nil if there is none of that id.
func (d Dirs) Sandbox(id string) (*Sandbox, error) { return load[Sandbox](d.sandbox(id)) }

// SandboxIDs lists the sandboxes.
func (d Dirs) SandboxIDs() (ids []string, err error) {
	entries, err := os.ReadDir(d.sandboxes())
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			ids = append(ids, id)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return ids, err
}

// Gate is what the plugin needs to act alone.
type Gate struct {
	Format   int               `json:"format"`
	Settings settings.Settings `json:"settings"`
	Node     firewall.Node     `json:"node"`
	// A Drop policy can select pods of the Namespaces, which are sorted, or with AllBut of all others.
	Namespaces []string `json:"namespaces"`
	AllBut     bool     `json:"allBut"`
}

// Admits reports whether a pod of the namespace may send before the agent has seen it.
func (g *Gate) Admits(namespace string) bool {
	_, listed := slices.BinarySearch(g.Namespaces, namespace)
	return listed == g.AllBut
}

// SaveGate writes the gate to the disk.
func (d Dirs) SaveGate(gate Gate) error {
	gate.Format = Format
	text, err := json.Marshal(gate)
	if err != nil {
		return err
	}
	return renameio.WriteFile(d.gate(), text, 0o600, renameio.WithTempDir(d.State))
}

// Gate reads the gate. It returns nil on a node where no agent has run.
func (d Dirs) Gate() (*Gate, error) { return load[Gate](d.gate()) }

func load[T Sandbox | Gate](path string) (*T, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return value, nil
}
