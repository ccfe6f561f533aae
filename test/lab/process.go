package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outflow-io/outflow/test/lab/netns"
)

// Command prepares a program to run on a host. On a node, the tools of Open vSwitch reach that
// node's switch. The program takes the place of the started process, so signals reach it.
func (l *Lab) Command(ctx context.Context, host string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "ip", append([]string{"netns", "exec", string(Netns(host))}, args...)...)
	cmd.Env = l.environment(host)
	return cmd
}

func (l *Lab) environment(host string) []string {
	env := append(os.Environ(), "PATH="+searchPath())
	// No proxy of the machine can be reached from the lab.
	env = append(env, "NO_PROXY=*", "no_proxy=*")
	if host == control {
		env = append(env, "KUBECONFIG="+Kubeconfig, "KUBECACHEDIR="+Dir+"/kubectl")
	}
	if l.isNode(host) {
		paths := PathsOf(host)
		env = append(env, "OVS_RUNDIR="+paths.OVSRun, "OVS_LOGDIR="+paths.OVSRun, "OVS_DBDIR="+paths.OVSDB)
	}
	return env
}

// Kubectl prepares kubectl to run as the cluster's administrator.
func (l *Lab) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	kubectl, err := Tool("kubectl")
	cmd := l.Command(ctx, control, append([]string{kubectl}, args...)...)
	cmd.Err = errors.Join(cmd.Err, err)
	return cmd
}

// Outflow prepares one of the operator's commands to run as the cluster's administrator.
func (l *Lab) Outflow(ctx context.Context, args ...string) *exec.Cmd {
	return l.Command(ctx, control, append([]string{filepath.Join(l.Programs, "outflow")}, args...)...)
}

// Run runs a program on a host, and returns its standard output.
func (l *Lab) Run(ctx context.Context, host string, args ...string) (string, error) {
	return Output(l.Command(ctx, host, args...))
}

// Output runs a command and returns its standard output. An error has its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// feed gives a script to a tool in a host's network namespace.
func feed(host, script, tool string, args ...string) error {
	path, err := Tool(tool)
	if err != nil {
		return err
	}
	cmd := exec.Command(path, args...)
	cmd.Stdin = strings.NewReader(script)
	if err := Netns(host).Do(func() error { _, err := Output(cmd); return err }); err != nil {
		return fmt.Errorf("on %s: %w\n%s", host, err, script)
	}
	return nil
}

// IP runs ip-commands, such as "link set eth0 up", on a host.
func IP(host string, commands ...string) error {
	return feed(host, strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
}

// NFT runs an nftables script on a host.
func NFT(host, script string) error { return feed(host, script+"\n", "nft", "-f", "-") }

// program is something that runs in the background.
type program struct {
	name, host string
	args       []string
	ready      func(context.Context) error
}

// LogFile returns the file that has the output of a program, such as "node1/agent", over all its runs.
func LogFile(name string) string { return filepath.Join(Dir, "log", fileName(name)+".log") }

func pidFile(name string) string { return filepath.Join(Dir, "pid", fileName(name)) }

// launch starts those of the programs that are not running, and waits until all are ready.
func (l *Lab) launch(ctx context.Context, programs ...program) error {
	for _, p := range programs {
		if err := l.spawn(p); err != nil {
			return fmt.Errorf("start %s: %w", p.name, err)
		}
	}
	for _, p := range programs {
		if err := p.await(ctx); err != nil {
			return fmt.Errorf("start %s: %w\n%s", p.name, err, logTail(p.name, 15))
		}
	}
	return nil
}

func (l *Lab) spawn(p program) error {
	if running(p.name) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(LogFile(p.name)), 0o755); err != nil {
		return err
	}
	log, err := os.OpenFile(LogFile(p.name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}

	cmd := l.Command(context.Background(), p.host, p.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return errors.Join(err, log.Close())
	}
	started := identify(cmd.Process.Pid)
	go func() {
		defer log.Close()
		fmt.Fprintf(log, "lab: %s has ended: %v\n", p.name, cmd.Wait())
	}()
	return writeJSON(pidFile(p.name), started)
}

func (p program) await(ctx context.Context) error {
	return Wait(ctx, time.Minute, func(ctx context.Context) error {
		if !running(p.name) {
			return hopeless{errors.New("it has exited")}
		}
		return p.ready(ctx)
	})
}

// answers checks that a URL, seen from a host, gives 200.
func answers(host, url string) func(context.Context) error {
	client := &http.Client{Transport: &http.Transport{DialContext: Netns(host).Dial, DisableKeepAlives: true}}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			body, _ := io.ReadAll(response.Body)
			return fmt.Errorf("%s: %s: %s", url, response.Status, bytes.TrimSpace(body))
		}
		return nil
	}
}

// process names a process for good: an id alone may be given out again.
type process struct {
	PID     int
	Started string
}

// identify returns the process that has an id now. Started is empty if none has, or if it has ended.
func identify(pid int) process {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// After the name come the state and, 19 fields later, the start time: see proc_pid_stat(5).
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return process{PID: pid}
	}
	return process{pid, fields[19]}
}

func (p process) alive() bool { return p.Started != "" && identify(p.PID) == p }

// PID returns the process id of a program, such as "node1/agent" or "controller".
func (l *Lab) PID(name string) (int, error) {
	if p := processOf(name); p.alive() {
		return p.PID, nil
	}
	return 0, fmt.Errorf("%s is not a running program", name)
}

func processOf(name string) (p process) {
	_ = readJSON(pidFile(name), &p) // never started
	return p
}

func running(name string) bool { return processOf(name).alive() }

func killPrograms(names ...string) error {
	var pids []int
	for _, name := range names {
		if p := processOf(name); p.alive() {
			pids = append(pids, p.PID)
		}
	}
	return kill(pids)
}

// kill sends SIGKILL, and waits until every thread has gone and so every socket is closed.
func kill(pids []int) error {
	var dying []unix.PollFd
	for _, pid := range pids {
		fd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			continue // it has gone
		}
		defer unix.Close(fd)
		_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) // the wait tells
		dying = append(dying, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	return Wait(context.Background(), 20*time.Second, func(context.Context) error {
		if gone, _ := unix.Poll(dying, 0); gone < len(dying) {
			return fmt.Errorf("some of the processes %v have survived SIGKILL", pids)
		}
		return nil
	})
}

// destroy ends all that runs in the namespaces, and deletes them.
func destroy(namespaces ...netns.Namespace) error {
	for { // again, for children that were born meanwhile
		pids := slices.DeleteFunc(netns.Processes(namespaces...), func(pid int) bool { return pid == os.Getpid() })
		if len(pids) == 0 {
			break
		}
		if err := kill(pids); err != nil {
			return err
		}
	}
	var errs []error
	for _, ns := range namespaces {
		errs = append(errs, ns.Delete())
	}
	return errors.Join(errs...)
}
