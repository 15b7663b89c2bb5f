package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/cluster/hub"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

const nodesCategory = "As one of many nodes:"

var launched = time.Now()

func hubKeyFlag() cli.Flag {
	return &cli.StringFlag{Name: "hub-key", Category: nodesCategory, Usage: "the `FILE` with the hub's secret", DefaultText: "~/.config/dmbpf/hub.key"}
}

// nodesFlags are those of a tracer that is one of many.
func nodesFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "hub", Category: nodesCategory, Usage: "also send the trace to the hub at `ADDRESS`"},
		hubKeyFlag(),
		&cli.BoolFlag{Name: "shared", Category: nodesCategory, Usage: "share the folder of -o with other tracers", DefaultText: "with --hub, or under srun or mpirun"},
	}
}

// readHubKey looks in the home of the user who called sudo. With orMake, it writes a key where there is none.
func readHubKey(c *cli.Context, orMake bool) (key hub.Key, path string, err error) {
	uid, home := os.Getuid(), os.Getenv("HOME")
	if caller, ok := sudoCaller(); ok {
		uid, home = int(caller.Uid), ""
		if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			home = account.HomeDir
		}
		if orMake {
			return nil, "", errors.New("the hub needs no privilege, and its key must be yours; run it without sudo")
		}
	}
	if path = c.String("hub-key"); path == "" && home == "" {
		return nil, "", errors.New("there is no home folder to hold the hub's key; name its file with --hub-key")
	} else if path == "" {
		path = filepath.Join(home, ".config", "dmbpf", "hub.key")
	}
	if orMake {
		if err := hub.MakeKey(path); err != nil {
			return nil, "", fmt.Errorf("making the hub's key: %w; --hub-key names another file", err)
		}
	}
	key, err = hub.ReadKey(path, uid)
	return key, path, err
}

// createRecording writes a partition where the tracer is one of many.
func createRecording(c *cli.Context, dir string, info trace.Info) (*trace.Writer, error) {
	if c.Bool("shared") || !c.IsSet("shared") && (c.IsSet("hub") || follow.WorldSize(os.Getpid()) > 1) {
		return trace.CreatePartition(dir, info, launched)
	}
	return trace.Create(dir, info)
}

// An uplink is the way to a hub. It is nil without --hub.
type uplink struct {
	address hub.Address
	key     hub.Key
	sender  *hub.Sender
}

// parseUplink comes first, so that a wrong address or key leaves no recording behind.
func parseUplink(c *cli.Context) (u *uplink, err error) {
	if !c.IsSet("hub") {
		return nil, nil
	}
	u = &uplink{}
	if u.address, err = hub.ParseAddress(c.String("hub")); err == nil {
		u.key, _, err = readHubKey(c, false)
	}
	return u, err
}

// start adds the hub to those who are shown the trace.
func (u *uplink) start(t *tracing, info trace.Info) (err error) {
	if u == nil {
		return nil
	}
	options := hub.SenderOptions{Info: info, Now: probes.Now, Notify: t.notes.Printf}
	if t.recorder.Recording != nil {
		options.Recording = t.recorder.Recording.Dir()
	}
	u.sender, err = hub.Dial(u.address, u.key, options)
	t.recorder.View = analyze.Sinks{t.recorder.View, u.sender}
	return err
}

func (u *uplink) close() {
	if u != nil && u.sender != nil {
		u.sender.Close()
	}
}
