package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Format is the version of the recordings that this package writes, and the newest that it reads.
// New tables and columns do not change it.
const Format = 1

const (
	manifestName     = "manifest.json"
	maxManifestBytes = 1 << 20
)

// The reasons for which a recording is refused.
var (
	ErrNotRecording = errors.New("not a recording")
	ErrDamaged      = errors.New("damaged or cut short")
	ErrNewer        = errors.New("from a newer dmbpf; upgrade dmbpf to read it")
)

// Info describes a recording as a whole.
type Info struct {
	Host string `json:"host"`
	// Version is that of the dmbpf that recorded it.
	Version string `json:"dmbpf_version"`
	// Mode is the command, such as "run" or "attach".
	Mode string `json:"mode"`
	// Start and End bound the history. The writer sets End.
	Start int64 `json:"start_ns"`
	End   int64 `json:"end_ns"`
	// WallStart is the wall clock at Start, the only tie between the two clocks.
	WallStart time.Time `json:"wall_start"`
	// Budget is the share of a thread's time that tracing may take, or 0 for no limit.
	Budget float64 `json:"budget_ratio"`
	// Closed is false for a recording that is still growing or was cut off. The writer sets it.
	Closed bool `json:"closed"`
	// Owner, if set, is given the files by [Create]. It is not recorded.
	Owner *Owner `json:"-"`
}

// An Owner is the user and group that a file belongs to.
type Owner struct{ UID, GID int }

type manifest struct {
	Format int `json:"format"`
	Info
	// Rows counts each table of a closed recording, which shows up a missing file.
	Rows map[string]int64 `json:"rows,omitempty"`
}

func (m *manifest) write(out *os.File) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(m)
}

func readManifest(dir string) (*manifest, error) {
	path := filepath.Join(dir, manifestName)
	file, err := os.OpenFile(path, readFlags, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		reason := "it has no " + manifestName
		if _, err := os.Stat(dir); err != nil {
			reason = "it does not exist"
		}
		return nil, fmt.Errorf("%s is %w: %s. Give the folder that dmbpf wrote with -o", dir, ErrNotRecording, reason)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxManifestBytes))
	if err != nil {
		return nil, damaged(path, err)
	}

	// The version comes first, because a newer format may give the other fields other types.
	var header struct{ Format any }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, damaged(path, err)
	}
	switch format, _ := header.Format.(float64); {
	case format > Format:
		return nil, fmt.Errorf("%s has format %v and this dmbpf knows format %d: it is %w", dir, format, Format, ErrNewer)
	case format < 1:
		return nil, fmt.Errorf("%s is %w: its %s is another program's. Give the folder that dmbpf wrote with -o", dir, ErrNotRecording, manifestName)
	}
	var m manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, damaged(path, err)
	}
	return &m, nil
}

func damaged(path string, cause error) error {
	if errors.Is(cause, ErrNewer) {
		return fmt.Errorf("%s: %w", path, cause)
	}
	return fmt.Errorf("%s is %w (%w). Copy the whole recording again from where it was made", path, ErrDamaged, cause)
}

func unreadable(cause error) error {
	if errors.Is(cause, fs.ErrPermission) {
		return fmt.Errorf("%w. Ask the recording's owner for read access", cause)
	}
	return cause
}
