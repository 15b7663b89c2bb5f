// Package helper runs small jobs in a child process made from the running program.
package helper

import (
	"os"
	"os/exec"
)

const variable = "DMBPF_HELPER"

// Register returns a function that prepares a child to run job. Call it while
// the package is initialised: in that child it runs the job and exits.
func Register(name string, job func()) func() *exec.Cmd {
	if os.Getenv(variable) == name {
		job()
		os.Exit(0)
	}
	return func() *exec.Cmd {
		return &exec.Cmd{Path: "/proc/self/exe", Args: []string{"dmbpf-" + name}, Env: []string{variable + "=" + name}}
	}
}
