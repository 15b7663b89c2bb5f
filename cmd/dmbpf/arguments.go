package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst moves a command's flags before its other arguments, where cli
// looks for them. It leaves run alone, whose later flags are the job's.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 3 || args[1] == "run" || app.Command(args[1]) == nil {
		return args
	}
	command := app.Command(args[1])
	flags, operands := slices.Clone(args[:2]), []string{"--"}
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(flags, operands, rest[1:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case slices.Contains(cli.HelpFlag.Names(), strings.TrimLeft(arg, "-")):
			return append(flags[:2], arg) // cli would take an operand for a topic of help.
		case !takesValue(command, strings.TrimLeft(arg, "-")):
			flags = append(flags, arg)
		case len(rest) == 1:
			return append(flags, arg) // cli reports the missing value.
		default:
			flags, rest = append(flags, rest[:2]...), rest[1:]
		}
	}
	return append(flags, operands...)
}

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		described, ok := flag.(cli.DocGenerationFlag)
		return ok && described.TakesValue() && slices.Contains(flag.Names(), name)
	})
}

// usageError is a command's OnUsageError. Without it cli prints the whole help on standard output.
func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; `dmbpf %s --help` lists the flags", err, c.Command.Name)
}
