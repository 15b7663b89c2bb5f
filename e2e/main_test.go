package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// binary is the path of dmbpf, which is built once and which any user may run.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "dmbpf-e2e")
	if err == nil {
		defer os.RemoveAll(folder)
		binary = filepath.Join(folder, "dmbpf")
		err = build(folder)
	}
	if err != nil {
		panic(err)
	}
	// Under sudo, dmbpf would start jobs as a user who cannot enter the tests' folders.
	for _, name := range []string{"SUDO_UID", "SUDO_GID", "SUDO_USER"} {
		_ = os.Unsetenv(name)
	}
	// Children inherit a signal that is ignored, as under nohup, but not one that is caught.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	m.Run()
}

func buildArguments(program string) []string {
	return []string{"build", "-buildvcs=false", "-ldflags=-extldflags=-Wl,-z,lazy", "-o", program, "../cmd/dmbpf"}
}

func build(folder string) error {
	command := exec.Command("go", buildArguments(binary)...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", command, err, output)
	}
	return os.Chmod(folder, 0o755)
}
