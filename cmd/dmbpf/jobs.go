package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/service"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

func jobsCommand() *cli.Command {
	return &cli.Command{
		Name:  "jobs",
		Usage: "list your jobs that the node's service traces",
		Description: `Lists the jobs that run on this node or have just ended. Root sees everyone's.

Examples:
   dmbpf jobs
   dmbpf jobs --json | jq '.[].id'`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags:           []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print the list as JSON", DisableDefaultText: true}, socketFlag()},
		Action:          listJobs,
	}
}

func listJobs(c *cli.Context) error {
	list, err := service.Jobs(c.String("socket"))
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(c, append([]jobs.Status{}, jobs.WithUsers(list)...))
	case len(list) == 0:
		term.NewNotes(c.App.ErrWriter).Printf("you have no job on this node")
		return nil
	}
	return term.PrintJobs(c.App.Writer, jobs.WithUsers(list))
}

func saveCommand() *cli.Command {
	return &cli.Command{
		Name:  "save",
		Usage: "keep the last minutes of a job, after the fact",
		Description: `Writes what the node's service remembers of one of your jobs as a recording.
The job may be running, or have ended in the last minutes.

Examples:
   dmbpf save --job 4711 -o slowdown.dmbpf
   srun --jobid 4711 --overlap --ntasks-per-node 1 sh -c 'dmbpf save --job 4711 -o slow-$(hostname)'`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags: []cli.Flag{
			jobFlag(), &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the recording into the new folder `DIR`"}, socketFlag(),
		},
		Action: save,
	}
}

func jobFlag() cli.Flag {
	return &cli.StringFlag{Name: "job", Aliases: []string{"j"}, Usage: "the job `ID`: Slurm's number, a pod's or container's ID, or as dmbpf jobs lists it"}
}

func save(c *cli.Context) error {
	dir := c.String("output")
	if c.String("job") == "" || dir == "" {
		return errors.New("save needs --job and -o, as in `dmbpf save --job 4711 -o slowdown.dmbpf`")
	}
	client, err := service.Open(c.String("socket"), service.Request{Job: c.String("job"), History: true})
	if err != nil {
		return err
	}
	defer client.Close()
	recording, err := trace.Create(dir, recordingInfo(c, client.Grant))
	if err != nil {
		return err
	}
	untilNow, end := context.WithCancel(c.Context)
	end()
	if err := errors.Join(client.Run(untilNow, recording), recording.Close()); err != nil {
		return err
	}
	term.NewNotes(c.App.ErrWriter).Printf("saved in %s; `dmbpf report %s` reads it", dir, dir)
	return nil
}
