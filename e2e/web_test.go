package e2e

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/trace"
)

const pageDir = "../ui/web/page"

// url waits for the address of the views.
func (p *process) url() (url string) {
	p.t.Helper()
	pattern := regexp.MustCompile(`http://\S+\n`)
	p.await("the URL", func() bool { url = pattern.FindString(p.stderr()); return url != "" })
	return url[:len(url)-1]
}

// drive runs one of the page's test scripts in Chromium.
func drive(t *testing.T, script, dir string, server *process) {
	t.Helper()
	testenv.File(t, pageDir+"/node_modules/playwright-core")
	command := exec.Command(testenv.Program(t, "npm"), "--prefix", pageDir, "--silent", "run", "drive")
	command.Env = append(os.Environ(),
		"SCRIPT="+script, "CHROMIUM="+testenv.Program(t, "chromium"), "DMBPF="+binary, "URL="+server.url(), "RECORDING="+filepath.Join(dir, recordingName))
	startCommand(t, command).succeeds()
}

func TestBrowserFollowsAJobAndAgreesWithTheReport(t *testing.T) {
	dir, mpi := t.TempDir(), testenv.OpenMPI4
	tracer := runTraced(t, dir, mpi.Launch(t, 4, mpi.Compile(t, "testdata/until_stopped.c")), "--exact", "--web", "--keep-open")
	drive(t, "live", dir, tracer)
	tracer.signal(syscall.SIGINT)
	tracer.succeeds().notes("stay open")
}

func TestWebNeedsNoRecordingAndLetsABatchJobEnd(t *testing.T) {
	testenv.Root(t)
	dir := t.TempDir()
	tracer := dmbpf(t, dir, "run", "--web", "--", "sh", "-c", "until [ -e stop ]; do sleep 0.05; done; exit 3")
	response, err := http.Get(tracer.url())
	must(t, err)
	must(t, response.Body.Close())
	must(t, os.WriteFile(filepath.Join(dir, "stop"), nil, 0o644))
	if status := tracer.wait(); response.StatusCode != http.StatusOK || status != 3 {
		tracer.fatalf("HTTP status %d, exit status %d", response.StatusCode, status)
	}
}

// awkward gives a synthetic job names that look like markup, and a stretch in which one rank was sampled.
type awkward struct {
	*trace.Writer
	batches int
}

func (a *awkward) Add(batch *trace.Batch) error {
	const markup = `<img src=x><b id=made>'`
	for i := range batch.Processes {
		batch.Processes[i].Name = markup
	}
	if a.batches++; a.batches == 1 {
		batch.Regions[1].Name, batch.Sites[4].Function, batch.Components[0].Name = markup, markup, markup
	} else if a.batches == 50 {
		e := batch.Events[0]
		e.End, e.Posted = batch.Until, trace.Unknown
		since := e.End - int64(30*time.Millisecond)
		batch.Gaps = append(batch.Gaps, trace.Gap{Process: e.Process, Start: since, End: e.End, Cause: trace.Sampled})
		batch.Estimates = append(batch.Estimates, trace.Estimate{Event: e, Since: since, Count: 9, Low: 5, High: 20})
	}
	return a.Writer.Add(batch)
}

func TestBrowserShowsAGPURecordingThroughATunnel(t *testing.T) {
	dir := t.TempDir()
	writer, err := trace.Create(filepath.Join(dir, recordingName), trace.Info{Host: "synthetic", Start: synthetic.Start})
	must(t, err)
	must(t, errors.Join(synthetic.Job{Ranks: 4, Events: 12_000, GPU: true}.Play(&awkward{Writer: writer}), writer.Close()))
	server := dmbpf(t, dir, "view", recordingName)
	drive(t, "recorded", dir, server)
	server.signal(syscall.SIGTERM)
	server.succeeds()
}

func TestBrowserShowsAStragglerInEveryView(t *testing.T) {
	dir := t.TempDir()
	job := fault{name: "collective", ranks: 12}.command(t, testenv.OpenMPI4.Compile(t, "../examples/faults.c", "-fno-inline"))
	runTraced(t, dir, job).succeeds()
	drive(t, "straggler", dir, dmbpf(t, dir, "view", recordingName))
}

func TestViewRefusesWhatIsNoRecording(t *testing.T) {
	dmbpf(t, t.TempDir(), "view").refuses("needs a recording")
	dmbpf(t, t.TempDir(), "view", ".").refuses("not a recording")
}
