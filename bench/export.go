package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/dmbpf/dmbpf/export"
	"github.com/dmbpf/dmbpf/internal/synthetic"
)

// A byteCount is an output that keeps only its size, so that no disk is measured.
type byteCount int64

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

// exportSection measures each format on a small and a large made-up recording.
func exportSection(dir string) error {
	t := table{title: "dmbpf export, 64 ranks", columns: []string{"format", "events", "seconds", "ns an event", "output MB", "peak MB"}}
	for _, events := range []int{100_000, 10_000_000} {
		job, recording := synthetic.Job{Ranks: 64, Events: int64(scaled(events))}, filepath.Join(dir, strconv.Itoa(events))
		if err := job.Record(recording); err != nil {
			return err
		}
		for _, format := range export.Formats {
			var size byteCount
			command, began := exec.Command(*dmbpf, "export", "--format", format.Name, recording), time.Now()
			command.Stdout, command.Stderr = &size, os.Stderr
			if err := command.Run(); err != nil {
				return err
			}
			elapsed, peak := time.Since(began), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10
			t.add(format.Name, strconv.FormatInt(job.Events, 10), fmt.Sprintf("%.2f", elapsed.Seconds()),
				strconv.FormatInt(elapsed.Nanoseconds()/job.Events, 10), fmt.Sprintf("%.2f", float64(size)/1e6), strconv.FormatInt(peak/1e6, 10))
		}
	}
	t.print()
	return nil
}
