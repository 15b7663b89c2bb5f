package calls

import (
	"cmp"
	"errors"
	"slices"
)

// A Found library is one that a process maps and an API recognises.
type Found struct {
	Path, API, Description, Problem string
	Functions                       int
	// Stepped counts the functions with a probe that is single-stepped, and Endless those whose end cannot be probed.
	Stepped, Endless int
}

// Survey says what would be traced in a process, without touching it.
func Survey(pid int, apis []API) (found []Found, err error) {
	code, err := codeMappings(pid)
	code = slices.CompactFunc(code, func(a, b codeMapping) bool { return a.Inode == b.Inode })
	for _, c := range code {
		f, readErr := patiently(func() (*file, error) {
			if _, err := c.identify(); err != nil {
				return nil, err
			}
			return c.read(apis, ReturnProbesAreSafe)
		}, (*file).close)
		if readErr != nil {
			if !gone(readErr) && !errors.Is(readErr, errNotRegular) {
				err = readErr
			}
			continue
		}
		err = cmp.Or(f.refusal, err)
		for _, plan := range f.plans {
			found = append(found, plan.describe(c.name(), apis[plan.api].Name()))
		}
		f.close()
	}
	return found, err
}

func (p *plan) describe(path, api string) Found {
	found := Found{Path: path, API: api, Description: p.library.Description, Problem: p.library.Problem, Functions: len(p.placements)}
	for _, placed := range p.placements {
		if placed.steppedEntry || placed.steppedExit {
			found.Stepped++
		}
		if len(placed.exits) == 0 && !placed.row.EntryOnly {
			found.Endless++
		}
	}
	return found
}
