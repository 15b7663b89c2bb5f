package service

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/stream"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// answerTimeout is how long a service may say nothing. It sends ten frames a second.
	answerTimeout = 30 * time.Second
	// lastRows is how long after a process's exit the tracer may date its last rows.
	lastRows = int64(100 * time.Millisecond)
)

// ErrCutOff ends a history whose service stopped. What came before is whole.
var ErrCutOff = errors.New("the node's service has stopped or does not answer, so the trace ends here")

// A Client reads the history that one request was granted.
type Client struct {
	Grant
	conn *net.UnixConn
	in   *gob.Decoder
}

// Open sends a request, and returns the refusal if there is one.
func Open(socket string, request Request) (*Client, error) {
	c, _, err := open(socket, request)
	return c, err
}

// Jobs lists the jobs that the caller may see.
func Jobs(socket string) ([]jobs.Status, error) {
	c, first, err := open(socket, Request{})
	if err != nil {
		return nil, err
	}
	c.Close()
	return first.Jobs, nil
}

func open(socket string, request Request) (_ *Client, first reply, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, first, fmt.Errorf("no service answers on this node (%w); its operator starts it with `dmbpf node`", err)
	}
	c := &Client{conn: conn, in: gob.NewDecoder(conn)}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	request.OwnPID = os.Getpid()
	sendErr := json.NewEncoder(conn).Encode(request) // A refusal may come before the request is read.
	if first, err = c.read(); err != nil {
		return nil, first, errors.Join(fmt.Errorf("the node's service does not answer: %w", err), sendErr)
	} else if first.Error != "" {
		return nil, first, errors.New(first.Error)
	}
	c.Grant = first.Grant
	return c, first, nil
}

func (c *Client) read() (r reply, err error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(answerTimeout)); err != nil {
		return r, err
	}
	err = c.in.Decode(&r)
	return r, err
}

// Run hands the history to out, up to the moment at which ctx ends or else to its end.
func (c *Client) Run(ctx context.Context, out trace.Sink) error {
	decoder := stream.NewDecoder(c.Since, out)
	ended := make(chan int64, 1)
	defer context.AfterFunc(ctx, func() { ended <- probes.Now() })()
	for !decoder.Done() {
		r, err := c.read()
		if r.End {
			break
		} else if err != nil || len(r.Frame.Data) == 0 {
			return errors.Join(ErrCutOff, decoder.Close())
		}
		select {
		case time := <-ended:
			decoder.EndAt(time + lastRows)
		default:
		}
		if err := decoder.Add(r.Frame); err != nil {
			return err
		}
	}
	return decoder.Close()
}

// Close ends the request.
func (c *Client) Close() { _ = c.conn.Close() }
