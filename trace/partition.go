package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A recording that several tracers share has a whole recording in each folder host=NAME/tracer=N.
const (
	hostKey   = "host="
	tracerKey = "tracer="
)

// CreatePartition starts a recording in a new partition of dir, which other tracers may be writing to as well.
// It refuses if this host has a partition that was finished before launched, since that is of an earlier run.
func CreatePartition(dir string, info Info, launched time.Time) (*Writer, error) {
	entries, _ := os.ReadDir(dir) // Making it, below, says what is wrong with it.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), hostKey) {
			return nil, occupied(dir)
		}
	}
	name := strings.ReplaceAll(url.QueryEscape(cmp.Or(info.Host, "unnamed")), "+", "%20")
	hostDir := filepath.Join(dir, hostKey+name)
	host, err := openOrMake(hostDir, info.Owner)
	// Another tracer can win the race for each folder on the way.
	for range strings.Count(hostDir, "/") + 1 {
		if errors.Is(err, fs.ErrExist) {
			host, err = openOrMake(hostDir, info.Owner)
		}
	}
	if err != nil {
		return nil, unwritable(dir, err)
	}
	defer host.Close()
	for number := 0; ; number++ {
		name := tracerKey + strconv.Itoa(number)
		own, err := host.makeFolder(name)
		if err == nil {
			defer own.Close()
			return Create(filepath.Join(hostDir, name), info)
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, unwritable(dir, err)
		}
		if m, err := readManifest(filepath.Join(hostDir, name)); err == nil && m.Closed && m.WallStart.Add(time.Duration(m.End-m.Start)).Before(launched) {
			return nil, occupied(dir)
		}
	}
}

// Partitions lists the recordings in a folder that several tracers share, or in one host's part of it.
// Any other path is its own only partition.
func Partitions(dir string) (dirs []string, err error) {
	entries, _ := os.ReadDir(dir) // Open says what is wrong with it.
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), tracerKey):
			dirs = append(dirs, path)
		case strings.HasPrefix(entry.Name(), hostKey):
			tracers, err := os.ReadDir(path)
			if err != nil {
				return nil, fmt.Errorf("a node's part cannot be listed: %w", unreadable(err))
			}
			for _, tracer := range tracers {
				if strings.HasPrefix(tracer.Name(), tracerKey) {
					dirs = append(dirs, filepath.Join(path, tracer.Name()))
				}
			}
		}
	}
	if len(dirs) == 0 {
		return []string{dir}, nil
	}
	return dirs, nil
}

// Dir is the folder that the writer fills.
func (w *Writer) Dir() string { return w.dir }
