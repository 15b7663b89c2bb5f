// Command bench measures dmbpf and prints Markdown tables. `make bench` runs it from the repository's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// A section prints its tables. It has a folder of its own for scratch files.
type section struct {
	name string
	run  func(dir string) error
}

func (s section) String() string { return s.name }

var (
	sections = choice("sections", []section{
		{"call", callSection},
		{"cuda", cudaSection},
		{"overhead", overheadSection},
		{"pipeline", pipelineSection},
		{"soak", soakSection},
		{"sampling", samplingSection},
		{"node", nodeSection},
		{"views", viewsSection},
		{"findings", findingsSection},
		{"report", reportSection},
		{"hub", hubSection},
		{"export", exportSection},
	})
	repetitions = flag.Int("repetitions", 10, "traced runs of each kind, at least 2")
	scale       = flag.Float64("scale", 1, "multiplies the steps of the workloads that have steps")
	dmbpf       = flag.String("dmbpf", "bin/dmbpf", "the binary to measure")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() (err error) {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see --help", flag.Arg(0))
	case *repetitions < 2:
		return errors.New("an interval needs at least 2 repetitions")
	case os.Geteuid() != 0:
		return errors.New("probes need root; `make bench` runs this through sudo")
	}
	if *dmbpf, err = filepath.Abs(*dmbpf); err != nil {
		return err
	}
	// Traced and untraced jobs must run as the same user.
	for _, name := range []string{"SUDO_UID", "SUDO_GID", "SUDO_USER"} {
		_ = os.Unsetenv(name)
	}
	if err := describeMachine(); err != nil {
		return err
	}
	for _, s := range *sections {
		if err := inScratchFolder(s.run); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return nil
}

func describeMachine() error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return err
	}
	kernel, err := proc.SysctlStrings("kernel.osrelease")
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d CPUs, Linux %s, %s. Intervals are 95%% confidence intervals over %d runs.\n",
		cpus[0].ModelName, len(cpus), kernel[0], time.Now().Format(time.DateOnly), *repetitions)
	return nil
}

func inScratchFolder(work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "dmbpf-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return work(dir)
}

// choice defines a flag that picks some of the options by name. By default it picks all.
func choice[T fmt.Stringer](name string, options []T) *[]T {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = option.String()
	}
	picked := options
	flag.Func(name, "some of `"+strings.Join(names, ",")+"`", func(list string) error {
		picked = nil
		for wanted := range strings.SplitSeq(list, ",") {
			i := slices.Index(names, strings.TrimSpace(wanted))
			if i < 0 {
				return fmt.Errorf("%q is none of %s", wanted, strings.Join(names, ", "))
			}
			picked = append(picked, options[i])
		}
		return nil
	})
	return &picked
}
