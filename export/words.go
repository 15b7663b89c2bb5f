package export

import (
	"strings"

	"github.com/dmbpf/dmbpf/trace"
)

// flagTexts holds the words for each set of flags, in the order of their bits. Late says nothing of the job.
var flagTexts = func() (texts [2 * trace.Resent]string) {
	names := [...]string{"part", "failed", "unfinished", "async", "inferred", "synchronizing", "pinned", "pageable", "", "resent"}
	for flags := range texts {
		var words []string
		for bit, name := range names {
			if flags>>bit&1 != 0 && name != "" {
				words = append(words, name)
			}
		}
		texts[flags] = strings.Join(words, " ")
	}
	return texts
}()

func flagWords(flags trace.Flags) string { return flagTexts[int(flags)%len(flagTexts)] }

// standIn is the word for a value that applies but is no number. It is empty for any other.
func standIn(value int64) string {
	switch value {
	case trace.Unknown:
		return "unknown"
	case trace.Any:
		return "any"
	}
	return ""
}
