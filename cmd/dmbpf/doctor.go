package main

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/capture"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/ui/term"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "say what can be traced here, what cannot, and the fix",
		Description: `Checks the kernel and, with --pid, lists the libraries that would be probed in a
process and its descendants. It does not touch the job.

Examples:
   sudo dmbpf doctor
   sudo dmbpf doctor --pid "$(pgrep -n mpirun)"`,
		HideHelpCommand: true,
		OnUsageError:    usageError,
		Flags:           []cli.Flag{&cli.StringSliceFlag{Name: "pid", Aliases: []string{"p"}, Usage: "also look at process `N`"}},
		Action:          doctor,
	}
}

func doctor(c *cli.Context) error {
	pids, err := parsePIDs(c)
	if err != nil {
		return err
	}
	for _, check := range capture.Checks {
		switch err := check.Run(); {
		case err == nil:
			printLine(c.App.Writer, "ok       %s", check.Name)
		case check.Required:
			printLine(c.App.Writer, "MISSING  %s: %v", check.Name, err)
			return cli.Exit("", 1)
		default:
			printLine(c.App.Writer, "without  %s: %v", check.Name, err)
		}
	}
	for _, pid := range pids {
		root, err := follow.Find(pid)
		if err != nil {
			return err
		}
		descendants, err := follow.Descendants([]int{root.PID})
		if err != nil {
			return err
		}
		describeProcess(c.App.Writer, root.PID, root.Comm)
		for _, process := range descendants {
			describeProcess(c.App.Writer, process.PID, process.Comm)
		}
	}
	return nil
}

func describeProcess(out io.Writer, pid int, name string) {
	printLine(out, "")
	printLine(out, "pid %d (%s)", pid, name)
	libraries, err := capture.Survey(pid)
	if err != nil {
		printLine(out, "  some of its files cannot be read: %v", err)
	} else if len(libraries) == 0 {
		printLine(out, "  maps no MPI, CUDA or NCCL library; a stripped, statically linked one cannot be found")
	}
	for _, library := range libraries {
		printLine(out, "  %s: %s, %d functions", library.Path, library.Description, library.Functions)
		if library.Problem != "" {
			printLine(out, "    %s", library.Problem)
		}
		if library.Stepped > 0 {
			printLine(out, "    %d need a slower probe", library.Stepped)
		}
		if library.Endless > 0 {
			printLine(out, "    %d have no end that is safe to probe, and are only counted", library.Endless)
		}
	}
}

func printLine(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(out, term.Clean(fmt.Sprintf(format, args...))) // Nobody is left to tell.
}
