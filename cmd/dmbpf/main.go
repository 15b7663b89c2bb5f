// Command dmbpf traces data movement in HPC and GPU jobs.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/dmbpf/dmbpf/ui/term"
)

func main() {
	app := &cli.App{
		Name:            "dmbpf",
		Usage:           "trace data movement in HPC and GPU jobs",
		Version:         version(),
		HideHelpCommand: true,
		Commands:        []*cli.Command{runCommand(), attachCommand(), nodeCommand(), jobsCommand(), saveCommand(), reportCommand(), viewCommand(), compareCommand(), exportCommand(), hubCommand(), doctorCommand(), generateCommand()},
		ExitErrHandler:  func(*cli.Context, error) {},
	}
	err := app.Run(flagsFirst(app, os.Args))
	if err == nil {
		return
	}
	if err.Error() != "" {
		printError(os.Stderr, err)
	}
	if coder, ok := errors.AsType[cli.ExitCoder](err); ok {
		os.Exit(coder.ExitCode())
	}
	os.Exit(1)
}

// printError cleans each line, since an error may quote a name from a job or a recording.
func printError(out io.Writer, err error) {
	for line := range strings.SplitSeq("dmbpf: "+err.Error(), "\n") {
		fmt.Fprintln(out, term.Clean(line))
	}
}
