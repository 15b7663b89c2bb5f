// Package metrics serves a node's counters to Prometheus.
package metrics

import (
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/probes"
)

// A family is one metric's name, type and labels.
type family struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

func counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc("dmbpf_"+name+"_total", help, labels, nil), prometheus.CounterValue}
}

func gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc("dmbpf_"+name, help, labels, nil), prometheus.GaugeValue}
}

// ofJob puts a job's labels first. Prometheus keeps the label "job" for itself.
func ofJob(labels ...string) []string { return append([]string{"job_id", "kind", "uid"}, labels...) }

var (
	jobInfo        = gauge("job_info", "A job and its program.", ofJob("program")...)
	jobProcesses   = gauge("job_processes", "Running processes of a job.", ofJob()...)
	jobRanks       = gauge("job_ranks", "Running ranks of a job on this node.", ofJob()...)
	jobCalls       = counter("job_calls", "Calls of MPI, CUDA and NCCL functions.", ofJob("api", "op", "source")...)
	jobCallSeconds = counter("job_call_seconds", "Time that threads spent in those calls.", ofJob("api", "op", "source")...)
	jobBytes       = counter("job_transfer_bytes", "Bytes that those calls moved.", ofJob("api", "role", "source")...)
	jobSocketBytes = counter("job_socket_bytes", "Bytes through TCP and UDP sockets.", ofJob("direction")...)
	jobRetransmits = counter("job_tcp_retransmits", "TCP segments that were sent again.", ofJob()...)

	hardware = map[string]family{
		"bytes":  counter("hardware_bytes", "Bytes through a network port, or a GPU's PCIe link or NVLinks.", "component", "meter"),
		"joules": counter("hardware_energy_joules", "Energy that a socket or GPU used.", "component", "meter"),
	}

	budget       = gauge("budget_ratio", "Share of each thread's time that probes may take, or 0 for no limit.")
	lost         = counter("lost_events", "Events that happened and were not recorded.")
	lostByCause  = counter("lost_events_by_cause", "The lost events by their cause.", "cause")
	followed     = gauge("followed_processes", "Processes that the tracer knows, in a job or not.")
	historyBytes = gauge("flight_recorder_bytes", "Memory of all jobs' flight recorders.")
	lag          = gauge("history_lag_seconds", "How far the tracer is behind the clock.")
)

// A collector reads the router at each scrape, so a job's series go when the job does.
type collector struct {
	router *node.Router
	viewer node.Viewer
	budget float64
}

// Describe leaves the collector unchecked, since its series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

type emitter chan<- prometheus.Metric

func (e emitter) emit(f family, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD") // A program's name is any bytes.
	}
	e <- prometheus.MustNewConstMetric(f.Desc, f.kind, value, labels...)
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	e, figures := emitter(out), c.router.Figures(c.viewer)
	var allLost int64
	for cause, count := range figures.Losses {
		allLost += count
		e.emit(lostByCause, float64(count), cause)
	}
	e.emit(lost, float64(allLost))
	e.emit(budget, c.budget)
	e.emit(followed, float64(figures.Processes))
	e.emit(historyBytes, float64(figures.HistoryBytes))
	e.emit(lag, time.Duration(probes.Now()-figures.Until).Seconds())
	for key, total := range figures.Hardware {
		if f, ok := hardware[key.Unit]; ok {
			e.emit(f, total, key.Component, key.Meter)
		}
	}
	for _, job := range figures.Jobs {
		e.emitJob(job, figures)
	}
}

func (e emitter) emitJob(job node.JobFigures, figures node.Figures) {
	emit := func(f family, value float64, labels ...string) {
		e.emit(f, value, append([]string{job.ID, string(job.Kind), strconv.FormatUint(uint64(job.UID), 10)}, labels...)...)
	}
	emit(jobInfo, 1, job.Program)
	emit(jobProcesses, float64(job.Processes))
	emit(jobRanks, float64(job.Ranks))
	emit(jobSocketBytes, float64(job.Totals.SentBytes), "transmit")
	emit(jobSocketBytes, float64(job.Totals.ReceivedBytes), "receive")
	emit(jobRetransmits, float64(job.Totals.Retransmits))

	type series struct {
		family family
		labels [3]string
	}
	sums := map[series]float64{}
	for key, total := range job.Totals.Functions {
		op, source := figures.Ops[key.Op], "observed"
		if key.Estimated {
			source = "estimated"
		}
		sums[series{jobCalls, [...]string{op.API, op.Name, source}}] += float64(total.Calls)
		sums[series{jobCallSeconds, [...]string{op.API, op.Name, source}}] += time.Duration(total.Nanoseconds).Seconds()
		if total.Bytes > 0 {
			sums[series{jobBytes, [...]string{op.API, key.Role.String(), source}}] += float64(total.Bytes)
		}
	}
	for s, sum := range sums {
		emit(s.family, sum, s.labels[:]...)
	}
}
