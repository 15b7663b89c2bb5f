package main

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/capture"
	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/service"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A session is where the history of run or attach comes from: a tracer of its own, or the node's service.
type session interface {
	// Begin puts the probes into the processes that run already.
	Begin() error
	Launch(command *exec.Cmd) error
	// Finished is closed once every traced process has exited, unless Run returns then.
	Finished() <-chan struct{}
	MissingLibraries() string
	Run(ctx context.Context, out trace.Sink) error
	Close()
}

func socketFlag() cli.Flag {
	return &cli.StringFlag{Name: "socket", Value: service.DefaultSocket, EnvVars: []string{"DMBPF_SOCKET"}, Usage: "the node's service listens on `PATH`"}
}

// openSession asks the service where it is named, or where it runs and the user is not root.
func openSession(c *cli.Context, options capture.Options, target service.Request) (session, service.Grant, error) {
	_, absent := os.Stat(c.String("socket"))
	if !c.IsSet("socket") && (os.Geteuid() == 0 || absent != nil) {
		own, err := openOwnTracer(options, target)
		return own, service.Grant{Since: probes.Now(), Budget: options.Budget}, err
	}
	if len(options.Only)+len(options.Regions) > 0 {
		return nil, service.Grant{}, errors.New("the node's service traces the same things in all jobs, so --only and --region need sudo")
	}
	if c.IsSet("budget") || c.Bool("exact") {
		target.Budget = &options.Budget
	}
	client, err := service.Open(c.String("socket"), target)
	if err != nil {
		return nil, service.Grant{}, err
	}
	return served{client, options.Notify}, client.Grant, nil
}

type ownTracer struct {
	*capture.Session
	begin func() error
}

func (t ownTracer) Begin() error { return t.begin() }

func openOwnTracer(options capture.Options, target service.Request) (t ownTracer, err error) {
	t.begin = func() error { return t.Attach(target.PIDs) }
	if target.Job != "" {
		if err := capture.Preflight(); err != nil {
			return t, err
		}
		scope, err := jobs.Find(target.Job)
		if err != nil {
			return t, err
		}
		t.begin = func() error { return t.Follower().FollowScope(scope) }
	}
	t.Session, err = capture.Open(options)
	return t, err
}

// served is a session in which the service has done the probing.
type served struct {
	*service.Client
	notify probes.Notify
}

func (served) Begin() error                   { return nil }
func (served) Launch(command *exec.Cmd) error { return command.Start() }
func (served) Finished() <-chan struct{}      { return nil }
func (served) MissingLibraries() string       { return "" }

func (s served) Run(ctx context.Context, out trace.Sink) error {
	err := s.Client.Run(ctx, out)
	if errors.Is(err, service.ErrCutOff) {
		s.notify("%v", err)
		return nil
	}
	return err
}
