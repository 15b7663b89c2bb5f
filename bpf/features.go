package bpf

import (
	"os"
	"slices"
	"strings"
)

// Disabled reports whether DMBPF_DISABLE names a kernel feature, which forces the fallback for it.
func Disabled(feature string) bool {
	return slices.Contains(strings.Split(os.Getenv("DMBPF_DISABLE"), ","), feature)
}
