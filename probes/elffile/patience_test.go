package elffile

import (
	"errors"
	"testing"
)

// A stalling file answers no read until it is closed.
type stalling chan struct{}

func (s stalling) ReadAt([]byte, int64) (int, error) {
	<-s
	return 0, nil
}

func TestAStalledFileIsWaitedForOnce(t *testing.T) {
	source := make(stalling)
	h := &hurried{source: source}
	_, stalled := h.ReadAt(make([]byte, 8), 0)
	close(source)
	if _, later := h.ReadAt(make([]byte, 8), 0); !errors.Is(stalled, errStalled) || !errors.Is(later, errStalled) {
		t.Errorf("the reads end with %v and %v", stalled, later)
	}
}
