// Command dmbpf traces data movement in HPC and GPU jobs.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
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
		fmt.Fprintln(os.Stderr, "dmbpf:", err)
	}
	if coder, ok := errors.AsType[cli.ExitCoder](err); ok {
		os.Exit(coder.ExitCode())
	}
	os.Exit(1)
}
