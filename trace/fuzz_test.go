package trace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// fuzzFile replaces one file of a recording, which must then be read or be refused for a stated reason.
func fuzzFile(f *testing.F, name string) {
	const original = "testdata/format1"
	seed, err := os.ReadFile(filepath.Join(original, name))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add(seed[:len(seed)/2])
	dir := f.TempDir()
	if err := os.CopyFS(dir, os.DirFS(original)); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		if err := replay(dir); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) && !errors.Is(err, ErrNotRecording) {
			t.Errorf("the refusal gives no reason: %v", err)
		}
	})
}

func FuzzManifest(f *testing.F) { fuzzFile(f, manifestName) }

func FuzzTable(f *testing.F) { fuzzFile(f, "processes/000000000-000000000.parquet") }
