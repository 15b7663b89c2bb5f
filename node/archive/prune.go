package archive

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const extension = ".dmbpf"

// A kept recording is finished.
type kept struct {
	path  string
	bytes int64
	ended time.Time
}

// findKept takes only what is named as the archive names things, and so removes nothing else.
func (a *Archive) findKept() {
	users, _ := fs.Glob(os.DirFS(a.folder), "uid-*/*-*-*Z"+extension) // The pattern is well formed.
	for _, name := range users {
		path := filepath.Join(a.folder, name)
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			a.kept = append(a.kept, kept{path, diskBytes(path), info.ModTime()})
		}
	}
}

// diskBytes leaves out files that vanish meanwhile, as they do when a writer merges them.
func diskBytes(folder string) (total int64) {
	const blockBytes = 512
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * blockBytes
		}
		return nil
	})
	return total
}

func (a *Archive) prune() {
	for _, path := range a.surplus(time.Now()) {
		if err := os.RemoveAll(path); err != nil {
			a.notify("cannot remove an old recording: %v", err)
		}
	}
}

// surplus picks the recordings that are too old, and then the oldest of whoever has most.
func (a *Archive) surplus(now time.Time) (paths []string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var total int64
	used := map[string]int64{}
	count := func(path string, bytes int64) {
		total, used[filepath.Dir(path)] = total+bytes, used[filepath.Dir(path)]+bytes
	}
	for path, bytes := range a.growing {
		count(path, bytes)
	}
	a.kept = slices.DeleteFunc(a.kept, func(k kept) bool {
		if now.Sub(k.ended) > a.limits.Age {
			paths = append(paths, k.path)
			return true
		}
		count(k.path, k.bytes)
		return false
	})
	for total > a.limits.Bytes && len(a.kept) > 0 {
		first := slices.MinFunc(a.kept, func(x, y kept) int {
			return cmp.Or(cmp.Compare(used[filepath.Dir(y.path)], used[filepath.Dir(x.path)]), x.ended.Compare(y.ended))
		})
		a.kept, paths = slices.DeleteFunc(a.kept, func(k kept) bool { return k == first }), append(paths, first.path)
		count(first.path, -first.bytes)
	}
	return paths
}
