// Package unixctl calls the commands of ovs-vswitchd that ovs-appctl does, and reads their output.
package unixctl

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// Switch is the ovs-vswitchd whose run directory this is.
type Switch string

// Call runs a command and returns its output. Arguments reach the command as they are.
func (s Switch) Call(ctx context.Context, command string, args ...string) (string, error) {
	output, err := s.call(ctx, command, args)
	if err != nil {
		return "", fmt.Errorf("ovs-vswitchd %s: %w", command, err)
	}
	return output, nil
}

func (s Switch) call(ctx context.Context, command string, args []string) (string, error) {
	pid, err := os.ReadFile(filepath.Join(string(s), "ovs-vswitchd.pid"))
	if err != nil {
		return "", err
	}
	socket := filepath.Join(string(s), "ovs-vswitchd."+strings.TrimSpace(string(pid))+".ctl")
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	request := struct {
		ID     int      `json:"id"`
		Method string   `json:"method"`
		Params []string `json:"params"`
	}{1, command, append([]string{}, args...)}
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return "", err
	}
	var reply struct{ Result, Error string }
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return "", err
	}
	if reply.Error != "" {
		return "", fmt.Errorf("%s", strings.TrimSpace(reply.Error))
	}
	return reply.Result, nil
}
