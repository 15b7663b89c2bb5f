package main

import (
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/dmbpf/dmbpf/probes/elffile"
	"github.com/dmbpf/dmbpf/probes/x86"
)

var (
	// barePair is an empty program on the two instructions where dmbpf probes a call.
	barePair = tool{name: "bare", run: func(j *job) (result, error) { return underEmptyProgram(j, false) }}
	// returnPair is an empty entry probe and return probe. It is cheaper, but aborts a job that throws through MPI.
	returnPair = tool{name: "bare-return", run: func(j *job) (result, error) { return underEmptyProgram(j, true) }}
)

// callSection compares what dmbpf adds to a call with what empty probes add.
func callSection(dir string) error {
	t := table{
		title: "What a traced call costs",
		columns: []string{
			"job", "dmbpf --exact, µs", "bare probe pair, µs", "ratio", "bare pair with a return probe, µs", "ratio",
			"calls recorded", "events lost",
		},
	}
	// A single rank leaves the tracer a CPU of its own; two make it compete.
	for i, name := range []string{"one rank sending to itself", "ping-pong"} {
		j, err := newJob(pingpong, dir, i+1)
		if err != nil {
			return err
		}
		trials, err := j.alternate([]tool{barePair, returnPair, exact})
		if err != nil {
			return err
		}
		callsARank := 2 * pingpongRounds()
		added := func(t trial) float64 { return (t.seconds - t.untraced) * 1e6 / float64(callsARank) }
		bare, traced := each(trials[barePair.name], added), each(trials[exact.name], added)

		returning := each(trials[returnPair.name], added)
		var ratios, returnRatios []float64
		var recorded, lost int64
		for run, trial := range trials[exact.name] {
			ratios = append(ratios, traced[run]/bare[run])
			returnRatios = append(returnRatios, traced[run]/returning[run])
			lost += trial.report.LostEvents
			for _, call := range trial.report.Calls {
				if call.Op == "MPI_Send" || call.Op == "MPI_Recv" {
					recorded += call.Count
				}
			}
		}
		t.add(name, meanCell(traced), meanCell(bare), ratioCell(ratios), meanCell(returning), ratioCell(returnRatios),
			fmt.Sprintf("%d of %d", recorded, callsARank*j.ranks**repetitions), fmt.Sprint(lost))
	}
	t.print()
	return nil
}

func underEmptyProgram(j *job, returnProbe bool) (result, error) {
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
	entries, exits, err := probePlaces(j.library(), "PMPI_Send", "PMPI_Recv")
	if err != nil {
		return result{}, err
	}
	atEntry, err := library.UprobeMulti(nil, empty, &link.UprobeMultiOptions{Addresses: entries})
	if err != nil {
		return result{}, err
	}
	defer atEntry.Close()
	attach := library.UprobeMulti
	if returnProbe {
		attach, exits = library.UretprobeMulti, entries
	}
	atExit, err := attach(nil, empty, &link.UprobeMultiOptions{Addresses: exits})
	if err != nil {
		return result{}, err
	}
	defer atExit.Close()
	return untraced.run(j)
}

// probePlaces returns the file offsets at which a successful call of the functions begins and ends.
func probePlaces(path string, functions ...string) (entries, exits []uint64, err error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer handle.Close()
	file, err := elffile.Parse(handle, path)
	if err != nil {
		return nil, nil, err
	}
	symbols := file.Symbols(functions...)
	for _, name := range functions {
		body, err := x86.ReadBody(file, symbols[name].Address)
		if err != nil {
			return nil, nil, err
		}
		offset, _ := file.Offset(symbols[name].Address)
		entries = append(entries, offset)
		for _, exit := range body.Exits() {
			// dmbpf leaves out the test for MPI_PROC_NULL, which every call would pass.
			if offset, _ := file.Offset(exit.Address); exit.Equals == nil {
				exits = append(exits, offset)
			}
		}
	}
	return entries, exits, nil
}
