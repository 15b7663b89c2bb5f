// Package testenv finds what tests need from the machine. A test that lacks
// something skips with the reason, and fails instead when CI=true.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const setupHint = "`scripts/setup.sh test` installs it"

// Unavailable ends a test that cannot run here.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Root is for tests that load BPF programs.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "this test needs root; `make test` runs it through sudo")
	}
}

// Program returns the path of a program, given by its path or by its name on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Unavailable(t, "%v; %s", err, setupHint)
	}
	return path
}

// File returns the first installed file or folder that matches a glob pattern.
func File(t testing.TB, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern) // A malformed pattern matches nothing.
	if len(paths) == 0 {
		Unavailable(t, "%s is missing; %s", pattern, setupHint)
	}
	return paths[0]
}

// Cached returns a path in the folder that scripts/setup.sh fills.
func Cached(t testing.TB, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "dmbpf", name)
}

// Conda returns the folder of a conda environment that scripts/setup.sh made.
func Conda(t testing.TB, name string) string {
	t.Helper()
	prefix := Cached(t, name)
	if _, err := os.Stat(filepath.Join(prefix, "conda-meta")); err != nil {
		Unavailable(t, "the conda environment %s is missing; with micromamba on PATH, %s", prefix, setupHint)
	}
	return prefix
}
