package main

import (
	"context"
	"os"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
	"github.com/dmbpf/dmbpf/ui/web"
)

// nodeViews show all jobs to the operator. A job is analysed only while someone looks at it.
type nodeViews struct {
	router *node.Router
	notes  *term.Notes
}

func (v nodeViews) list() []jobs.Status { return jobs.WithUsers(v.router.Jobs(node.Operator)) }

// watch feeds a job's history, from the start of its flight recorder, to a summary and to more.
func (v nodeViews) watch(ctx context.Context, name string, more func(since int64) (sink trace.Sink, ended func())) (*analyze.Summary, error) {
	history, err := v.router.WatchJob(node.Operator, name, true)
	if err != nil {
		return nil, err
	}
	summary := analyze.NewSummary()
	summary.CountFrom(history.Since)
	sink, ended := more(history.Since)
	go func() {
		defer ended()
		if err := history.Run(ctx, analyze.Sinks{summary, sink}); err != nil {
			v.notes.Printf("job %s: %v", name, err)
		}
	}()
	return summary, nil
}

func (v nodeViews) terminal() term.Node {
	return term.Node{Jobs: v.list, Watch: func(ctx context.Context, job jobs.Key) (*analyze.Summary, error) {
		return v.watch(ctx, job.FullName(), func(int64) (trace.Sink, func()) { return analyze.Sinks{}, func() {} })
	}}
}

func (v nodeViews) browser() web.Node {
	host, _ := os.Hostname() // It is only a label.
	return web.Node{
		Host: host,
		List: func() (titles []string, rows []web.JobRow) {
			list := v.list()
			titles, cells := term.JobTable(list)
			for i, job := range list {
				rows = append(rows, web.JobRow{Name: job.FullName(), Cells: cells[i]})
			}
			return titles, rows
		},
		Open: func(ctx context.Context, name string) (web.Job, error) {
			job := web.Job{Title: "job " + name, Host: host}
			summary, err := v.watch(ctx, name, func(since int64) (trace.Sink, func()) {
				index := detail.New(since, "", detail.Limits{})
				job.Index = index
				return index, func() {
					index.Finish()
					context.AfterFunc(ctx, func() { _ = index.Close() }) // It has no files.
				}
			})
			job.Findings = findingsOf(summary)
			return job, err
		},
	}
}
