package main

import (
	"runtime/debug"
	"strings"
)

// version names the commit. Go's own version holds it unless the commit has a tag.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	for _, setting := range info.Settings {
		if commit := setting.Value[:min(len(setting.Value), 12)]; setting.Key == "vcs.revision" && !strings.Contains(info.Main.Version, commit) {
			return info.Main.Version + " (" + commit + ")"
		}
	}
	return info.Main.Version
}
