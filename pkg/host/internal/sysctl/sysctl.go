// Package sysctl reads and writes the settings of one link, in the calling thread's network namespace.
package sysctl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Setting is the value of net.<Family>.conf.<link>.<Name>.
type Setting struct {
	Family, Name, Value string
}

// IPv4 returns a setting of net.ipv4.conf.
func IPv4(name, value string) Setting { return Setting{"ipv4", name, value} }

// IPv6 returns a setting of net.ipv6.conf.
func IPv6(name, value string) Setting { return Setting{"ipv6", name, value} }

// root can be moved because a container's /proc/sys is read-only. Wherever it is mounted, it shows
// the network namespace of the thread that reads it.
var root = cmp.Or(os.Getenv("OUTFLOW_PROC_SYS_NET"), "/proc/sys/net")

func (s Setting) path(link string) string {
	return filepath.Join(root, s.Family, "conf", link, s.Name)
}

// Holds reports whether link has the setting.
func (s Setting) Holds(link string) (bool, error) {
	value, err := os.ReadFile(s.path(link))
	return strings.TrimSpace(string(value)) == s.Value, err
}

// Apply writes the settings that differ and returns their number. It skips those that the kernel
// does not have, such as all of IPv6's on a host that was booted without it.
func Apply(link string, settings ...Setting) (changes int, err error) {
	for _, s := range settings {
		holds, err := s.Holds(link)
		if holds || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.WriteFile(s.path(link), []byte(s.Value), 0); err != nil {
			return changes, fmt.Errorf("set %s=%s: %w", s.Name, s.Value, err)
		}
		changes++
	}
	return changes, nil
}
