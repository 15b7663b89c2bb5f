package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// A workload is an MPI program that reports how long its own loop took.
type workload struct {
	name string
	// prepare writes the inputs to a folder, and returns the command line of one rank.
	prepare func(dir string) ([]string, error)
	// clock finds the seconds in the output.
	clock *regexp.Regexp
	// timer starts each rank of a program that does not time itself.
	timer []string
}

func (w workload) String() string { return w.name }

var (
	loopTime = regexp.MustCompile(`Loop time of ([0-9.]+)`)
	pingpong = workload{name: "pingpong", prepare: preparePingpong, clock: loopTime}

	allWorkloads = []workload{
		{name: "melt", prepare: lammps("melt/in.melt", 2000), clock: loopTime},
		{name: "flow", prepare: lammps("flow/in.flow.couette", 300_000), clock: loopTime},
		{name: "hpcc", prepare: prepareHPCC, clock: loopTime,
			timer: []string{"bash", "-c", `TIMEFORMAT="Loop time of %R"; time "$@"`, "bash"}},
		pingpong,
		{name: "gromacs", prepare: prepareGROMACS, clock: regexp.MustCompile(`Time: +[0-9.]+ +([0-9.]+)`)},
		{name: "espresso", prepare: prepareEspresso, clock: regexp.MustCompile(`electrons +: .* CPU +([0-9.]+)s WALL`)},
	}
)

func scaled(steps int) int { return max(1, int(float64(steps)**scale)) }

func pingpongRounds() int { return scaled(5_000_000) }

func preparePingpong(dir string) ([]string, error) {
	program := filepath.Join(dir, "pingpong")
	_, err := output("", "mpicc.openmpi", "-O2", "-o", program, "examples/pingpong.c")
	return []string{program, strconv.Itoa(pingpongRounds())}, err
}

// lammps runs one of Debian's examples for another number of steps.
func lammps(example string, steps int) func(string) ([]string, error) {
	return func(dir string) ([]string, error) {
		input, err := os.ReadFile("/usr/share/lammps/examples/" + example)
		if err != nil {
			return nil, err
		}
		input = regexp.MustCompile(`(?m)^run\s+\d+`).ReplaceAll(input, fmt.Append(nil, "run ", scaled(steps)))
		return []string{"/usr/bin/lmp", "-in", "input", "-log", "none"}, os.WriteFile(filepath.Join(dir, "input"), input, 0o644)
	}
}

// prepareHPCC takes Debian's example onto a grid of 1 by 2 ranks, with a problem that runs for seconds.
func prepareHPCC(dir string) ([]string, error) {
	input, err := os.ReadFile("/usr/share/doc/hpcc/examples/_hpccinf.txt")
	if err != nil {
		return nil, err
	}
	input = regexp.MustCompile(`(?m)^2(\s+Ps)`).ReplaceAll(input, []byte("1$1"))
	input = regexp.MustCompile(`(?m)^1000(\s+Ns)`).ReplaceAll(input, fmt.Appendf(nil, "%.0f${1}", 4000*math.Sqrt(*scale)))
	return []string{"/usr/bin/hpcc"}, os.WriteFile(filepath.Join(dir, "hpccinf.txt"), input, 0o644)
}

const (
	waterTopology = `#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
Water
[ molecules ]
`
	waterSettings = `integrator = md
dt = 0.001
nsteps = %d
coulombtype = PME
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
ld-seed = 1
`
)

// prepareGROMACS makes a box of water. Load balancing is off, so that every run makes the same calls.
func prepareGROMACS(dir string) ([]string, error) {
	for name, content := range map[string]string{"topol.top": waterTopology, "grompp.mdp": fmt.Sprintf(waterSettings, scaled(1500))} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return nil, err
		}
	}
	if _, err := output(dir, "gmx", "solvate", "-cs", "spc216", "-box", "3", "-o", "conf.gro", "-p", "topol.top"); err != nil {
		return nil, err
	}
	_, err := output(dir, "gmx", "grompp")
	return []string{"/usr/bin/gmx_mpi", "-nobackup", "mdrun", "-ntomp", "1", "-reprod", "-dlb", "no", "-notunepme", "-noconfout"}, err
}

const siliconInput = `&control pseudo_dir = '/usr/share/espresso/pseudo', disk_io = 'none' /
&system ibrav = 2, celldm(1) = 10.2, nat = 2, ntyp = 1, ecutwfc = 50 /
&electrons /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
8 8 8 1 1 1
`

// prepareEspresso finds the ground state of silicon with Quantum ESPRESSO.
func prepareEspresso(dir string) ([]string, error) {
	return []string{"/usr/bin/pw.x", "-in", "input"}, os.WriteFile(filepath.Join(dir, "input"), []byte(siliconInput), 0o644)
}

// output runs a command line in a folder and returns all that it printed.
func output(dir string, args ...string) ([]byte, error) {
	command := exec.Command(args[0], args[1:]...)
	command.Dir = dir
	printed, err := command.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", command, err, printed)
	}
	return printed, nil
}
