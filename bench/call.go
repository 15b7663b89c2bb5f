package main

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
)

var barePair = tool{name: "bare", run: underBareProbes}

// callSection compares what dmbpf adds to a call with the least that any entry and return probe adds.
func callSection(dir string) error {
	t := table{
		title:   "What a traced call costs",
		columns: []string{"job", "bare probe pair, µs", "dmbpf --exact, µs", "ratio", "calls recorded", "events lost"},
	}
	// A single rank leaves the tracer a CPU of its own; two make it compete.
	for i, name := range []string{"one rank sending to itself", "ping-pong"} {
		j, err := newJob(pingpong, dir, i+1)
		if err != nil {
			return err
		}
		trials, err := j.alternate([]tool{barePair, exact})
		if err != nil {
			return err
		}
		callsARank := 2 * pingpongRounds()
		added := func(t trial) float64 { return (t.seconds - t.untraced) * 1e6 / float64(callsARank) }
		bare, traced := each(trials[barePair.name], added), each(trials[exact.name], added)

		var ratios []float64
		var recorded, lost int64
		for run, trial := range trials[exact.name] {
			ratios = append(ratios, traced[run]/bare[run])
			lost += trial.report.LostEvents
			for _, call := range trial.report.Calls {
				if call.Op == "MPI_Send" || call.Op == "MPI_Recv" {
					recorded += call.Count
				}
			}
		}
		t.add(name, meanCell(bare), meanCell(traced), ratioCell(ratios),
			fmt.Sprintf("%d of %d", recorded, callsARank*j.ranks**repetitions), fmt.Sprint(lost))
	}
	t.print()
	return nil
}

func underBareProbes(j *job) (result, error) {
	empty, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti,
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return result{}, err
	}
	defer empty.Close()
	library, err := link.OpenExecutable(j.library())
	if err != nil {
		return result{}, err
	}
	functions := []string{"PMPI_Send", "PMPI_Recv"}
	entries, err := library.UprobeMulti(functions, empty, nil)
	if err != nil {
		return result{}, err
	}
	defer entries.Close()
	returns, err := library.UretprobeMulti(functions, empty, nil)
	if err != nil {
		return result{}, err
	}
	defer returns.Close()
	return untraced.run(j)
}
