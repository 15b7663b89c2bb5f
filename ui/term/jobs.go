package term

import (
	"fmt"
	"io"
	"strconv"

	"github.com/dmbpf/dmbpf/node/jobs"
)

var jobColumns = []column[jobs.Status]{
	{title: "job", left: true, name: true, text: func(j jobs.Status) string { return j.ID }},
	{title: "kind", left: true, optional: 3, text: func(j jobs.Status) string { return string(j.Kind) }},
	{title: "user", left: true, name: true, text: jobs.Status.Owner},
	{title: "program", left: true, name: true, text: func(j jobs.Status) string { return j.Program }},
	{title: "state", left: true, text: jobs.Status.State},
	{title: "time", optional: 2, text: func(j jobs.Status) string { return clock(j.Seconds) }},
	{title: "ranks", text: func(j jobs.Status) string { return strconv.Itoa(j.Ranks) }},
	{title: "processes", optional: 4, text: func(j jobs.Status) string { return strconv.Itoa(j.Processes) }},
	{title: "calls/s", minWidth: 7, text: func(j jobs.Status) string { return mark(j.Certainty, j.PerSecond.Calls, compact) }},
	{title: "moved/s", minWidth: 10, text: func(j jobs.Status) string { return mark(j.Certainty, j.PerSecond.Bytes, size) }},
	{title: "sockets/s", minWidth: 9, optional: 1, text: func(j jobs.Status) string { return size(j.PerSecond.SocketBytes) }},
	{title: "moved", optional: 5, text: func(j jobs.Status) string { return mark(j.Certainty, j.Total.Bytes, size) }},
	{title: "history", optional: 6, text: func(j jobs.Status) string { return clock(j.HistorySeconds) }},
}

// JobTable gives the titles and the cells of a list of jobs, for a view that lays them out itself.
func JobTable(list []jobs.Status) (titles []string, rows [][]string) {
	rows = make([][]string, len(list))
	for _, c := range jobColumns {
		titles = append(titles, c.title)
		for i, job := range list {
			rows[i] = append(rows[i], Clean(c.text(job)))
		}
	}
	return titles, rows
}

// PrintJobs writes a list of jobs.
func PrintJobs(out io.Writer, list []jobs.Status) error {
	for _, line := range drawTable(canvasOf(out), jobColumns, list) {
		if _, err := fmt.Fprintln(out, line); err != nil {
			return err
		}
	}
	return nil
}
