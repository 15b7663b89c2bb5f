package elffile

import (
	"errors"
	"io"
	"sync/atomic"
	"time"
)

const (
	// A read may take a millisecond, and perByte for each byte. Together, a file's reads may take patience more.
	perByte  = 10 * time.Nanosecond
	patience = time.Second
)

var errStalled = errors.New("its file system does not answer in time")

// Hurry bounds the time of all later reads, for a caller who holds up others while it waits.
// A file that has used that up reads as empty. It must not run beside another method.
func (f *File) Hurry() { f.pages.source = &hurried{source: f.handle} }

type hurried struct {
	source  io.ReaderAt
	overdue atomic.Int64
}

func (h *hurried) ReadAt(into []byte, offset int64) (int, error) {
	left, due := patience-time.Duration(h.overdue.Load()), time.Millisecond+time.Duration(len(into))*perByte
	if left <= 0 {
		return 0, errStalled
	}
	began, read := time.Now(), make(chan []byte, 1)
	defer func() { h.overdue.Add(int64(max(time.Since(began)-due, 0))) }()
	go func() {
		data := make([]byte, len(into)) // The read may end after the caller has moved on.
		n, _ := h.source.ReadAt(data, offset)
		read <- data[:n]
	}()
	select {
	case data := <-read:
		if n := copy(into, data); n < len(into) {
			return n, io.ErrUnexpectedEOF
		}
		return len(into), nil
	case <-time.After(due + left):
		return 0, errStalled
	}
}
