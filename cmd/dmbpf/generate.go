package main

import (
	"embed"
	"fmt"
	"io"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"
)

//go:embed templates
var templateFiles embed.FS

// generateCommand is for packagers, so the help leaves it out.
func generateCommand() *cli.Command {
	return &cli.Command{
		Name:      "generate",
		Usage:     "print the man page or a shell's completions",
		ArgsUsage: "man|bash|zsh|fish",
		Hidden:    true,
		Action:    generate,
	}
}

func generate(c *cli.Context) error {
	switch kind := c.Args().First(); kind {
	case "fish":
		script, err := c.App.ToFishCompletion()
		if err == nil {
			_, err = io.WriteString(c.App.Writer, script)
		}
		return err
	case "man", "bash", "zsh":
		functions := template.FuncMap{"roff": escapeRoff, "dashed": dashedNames, "cut": cutAtTab}
		templates, err := template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*")
		if err != nil {
			return err
		}
		return templates.ExecuteTemplate(c.App.Writer, kind+".tmpl", c.App)
	default:
		return fmt.Errorf("generate %q: give one of %s", kind, c.Command.ArgsUsage)
	}
}

// escapeRoff keeps text from being read as requests, and dashes and quotes as they must be typed.
func escapeRoff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n", "\n\\&").Replace(text)
}

func dashedNames(flag cli.Flag) (names []string) {
	for _, name := range flag.Names() {
		names = append(names, "--"[:min(len(name), 2)]+name)
	}
	return names
}

// cutAtTab parts a flag's line of help into its form and its meaning.
func cutAtTab(flag cli.Flag) [2]string {
	form, meaning, _ := strings.Cut(flag.String(), "\t")
	return [2]string{form, meaning}
}
