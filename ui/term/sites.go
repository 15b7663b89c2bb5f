package term

import (
	"fmt"
	"path"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
)

func printSites(p *page, r *analyze.Report) {
	title := "Call sites, by time"
	if r.Exact && slices.ContainsFunc(r.Sites, func(s analyze.Site) bool { return !s.Exact }) {
		title += " (≥ where some calls have no site)"
	}
	printTable(p, title, r.Sites, append([]column[analyze.Site]{
		nameColumn("CALLER", siteName),
		nameColumn("ADDRESS", func(s analyze.Site) string {
			if s.Caller == "" && s.Line == 0 {
				return ""
			}
			return sitePlace(s.CallSite)
		}).droppedAt(1),
		nameColumn("FUNCTION", func(s analyze.Site) string { return s.Op }),
	}, tallyColumns(func(s analyze.Site) analyze.Tally { return s.Tally })...)...)
}

func siteName(s analyze.Site) string {
	if s.Caller == "" {
		return siteAddress(s.CallSite)
	}
	return s.Caller
}

// DescribeSite gives all that is known of a site.
func DescribeSite(s analyze.CallSite) string {
	if s.Caller == "" {
		return sitePlace(s)
	}
	return s.Caller + " at " + sitePlace(s)
}

// sitePlace gives the source line, or else the address.
func sitePlace(s analyze.CallSite) string {
	if s.Line == 0 {
		return siteAddress(s)
	}
	return fmt.Sprintf("%s:%d", path.Base(s.Source), s.Line)
}

func siteAddress(s analyze.CallSite) string {
	if s.File == "" {
		return fmt.Sprintf("%#x", s.Offset)
	}
	return fmt.Sprintf("%s+%#x", path.Base(s.File), s.Offset)
}
