package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience only ends a test that hangs, so it is far longer than any step takes on a loaded machine.
const patience = time.Minute

// A process is a running program. It is ended, with its children, when the test is.
type process struct {
	t       *testing.T
	command *exec.Cmd
	// streams is a folder that holds the files stdout and stderr.
	streams string
	exited  chan struct{}
	// patience is how long wait waits.
	patience time.Duration
}

// start runs a command line in a folder.
func start(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	command := exec.Command(args[0], args[1:]...)
	command.Dir = dir
	return startCommand(t, command)
}

func startCommand(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, streams: t.TempDir(), exited: make(chan struct{}), patience: patience}
	stdout, err := os.Create(filepath.Join(p.streams, "stdout"))
	must(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(p.streams, "stderr"))
	must(t, err)
	defer stderr.Close()
	command.Stdout, command.Stderr = stdout, stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	must(t, command.Start())
	go func() {
		_ = command.Wait() // The status is in ProcessState.
		close(p.exited)
	}()
	t.Cleanup(p.end)
	return p
}

// end asks first, because only a launcher knows its ranks.
func (p *process) end() {
	if !p.running() {
		return
	}
	_ = syscall.Kill(-p.pid(), syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
		_ = syscall.Kill(-p.pid(), syscall.SIGKILL)
		<-p.exited
	}
}

func (p *process) pid() int       { return p.command.Process.Pid }
func (p *process) stdout() string { return readFile(p.t, filepath.Join(p.streams, "stdout")) }
func (p *process) stderr() string { return readFile(p.t, filepath.Join(p.streams, "stderr")) }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	must(p.t, p.command.Process.Signal(signal))
}

// fatalf ends the test and shows what the process printed.
func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Logf("%v\nstdout:\n%s\nstderr:\n%s", p.command, p.stdout(), p.stderr())
	p.t.Fatalf(format, args...)
}

// await returns once the condition holds, which it must before the process exits.
func (p *process) await(what string, condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		running := p.running()
		switch {
		case condition():
			return
		case !running:
			p.fatalf("%v before %s", p.command.ProcessState, what)
		case time.Now().After(deadline):
			p.fatalf("gave up waiting for %s", what)
		}
	}
}

func (p *process) awaitFile(path string) {
	p.t.Helper()
	p.await(path, func() bool { return exists(path) })
}

// wait returns the exit status as a shell gives it.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(p.patience):
		p.fatalf("gave up waiting for the exit")
	}
	if status := p.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.command.ProcessState.ExitCode()
}

// succeeds waits for an exit status of 0.
func (p *process) succeeds() *process {
	p.t.Helper()
	if status := p.wait(); status != 0 {
		p.fatalf("exit status %d", status)
	}
	return p
}

// refuses waits for a failure whose message has all the phrases.
func (p *process) refuses(phrases ...string) {
	p.t.Helper()
	if p.wait() == 0 {
		p.fatalf("it succeeded")
	}
	p.notes(phrases...)
}

// notes checks that dmbpf wrote a message with all the phrases, in any case.
func (p *process) notes(phrases ...string) {
	p.t.Helper()
	message := strings.ToLower(p.stderr())
	if !strings.Contains(message, "dmbpf: ") || strings.Contains(message, "goroutine ") {
		p.fatalf("it wrote no message of its own")
	}
	for _, phrase := range phrases {
		if !strings.Contains(message, strings.ToLower(phrase)) {
			p.fatalf("the message lacks %q", phrase)
		}
	}
}

// prints checks that standard output has the phrase.
func (p *process) prints(phrase string) {
	p.t.Helper()
	if !strings.Contains(p.stdout(), phrase) {
		p.fatalf("the output lacks %q", phrase)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// publicDir is a temporary folder that any user may write to.
func publicDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	must(t, os.Chmod(dir, 0o777))
	return dir
}
