package term

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// Notes writes lines for the user without tearing the live screen. While that
// is up they show at its foot, and are written when it closes.
type Notes struct {
	mutex   sync.Mutex
	out     io.Writer
	holding bool
	// recent holds the last notes, of which the last held are not yet written.
	recent []string
	held   int
}

// keptNotes bounds the memory of a long trace.
const keptNotes = 1000

// NewNotes writes to out, normally standard error.
func NewNotes(out io.Writer) *Notes { return &Notes{out: out} }

// Printf adds a note of one line. It is safe for concurrent use.
func (n *Notes) Printf(format string, args ...any) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	note := Clean(strings.TrimSpace(fmt.Sprintf(format, args...)))
	n.recent = append(n.recent[max(len(n.recent)+1-keptNotes, 0):], note)
	if n.holding {
		n.held++
	} else {
		n.write(note)
	}
}

func (n *Notes) write(note string) { fmt.Fprintln(n.out, "dmbpf:", note) }

// hold keeps notes back until the function that it returns is called.
func (n *Notes) hold() (release func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	// Notes that go to a file or a pipe cannot tear the screen.
	_, n.holding = terminal(n.out)
	return func() {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		if n.held > len(n.recent) {
			n.write(plural(int64(n.held-len(n.recent)), "earlier note is", "earlier notes are") + " left out")
		}
		for _, note := range n.recent[max(len(n.recent)-n.held, 0):] {
			n.write(note)
		}
		n.holding, n.held = false, 0
	}
}

func (n *Notes) last(count int) []string {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return slices.Clone(n.recent[max(len(n.recent)-count, 0):])
}
