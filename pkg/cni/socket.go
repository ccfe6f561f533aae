package cni

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

// The plugin sends a sandbox's id on a line. The agent reads that sandbox's file, or finds it gone,
// and answers with a line once the rules agree. If it cannot, it hangs up.
const (
	done = "done\n"
	// Patience is how long the plugin waits for that.
	Patience = 10 * time.Second
)

func (d Dirs) tellAgent(id string) error {
	conn, err := net.DialTimeout("unix", d.Socket(), Patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(conn, id); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, make([]byte, len(done)))
	return err
}

// Request is a plugin that waits for the agent.
type Request struct {
	ID      string
	Arrived time.Time
	conn    net.Conn
}

// Answer lets the plugin go on. Without applied, it acts alone.
func (r Request) Answer(applied bool) {
	if applied {
		_, _ = io.WriteString(r.conn, done) // A plugin that has given up acts alone as well.
	}
	_ = r.conn.Close()
}

// Listen opens the agent's socket, for root alone, and hands on requests until it is closed.
func (d Dirs) Listen(handle func(Request)) (io.Closer, error) {
	if err := errors.Join(d.Make(), os.Chmod(d.Run, 0o700), os.RemoveAll(d.Socket())); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", d.Socket())
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				go receive(conn, handle)
			}
		}
	}()
	return listener, os.Chmod(d.Socket(), 0o600)
}

func receive(conn net.Conn, handle func(Request)) {
	request := Request{Arrived: time.Now(), conn: conn}
	err := conn.SetDeadline(request.Arrived.Add(Patience))
	if err == nil {
		request.ID, err = bufio.NewReaderSize(io.LimitReader(conn, 256), 256).ReadString('\n')
	}
	if err != nil {
		request.Answer(false)
		return
	}
	request.ID = strings.TrimSpace(request.ID)
	handle(request)
}
