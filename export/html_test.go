package export

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/internal/testenv"
)

func TestChromiumShowsThePage(t *testing.T) {
	const pageDir, markup = "../ui/web/page", `<img src=x><b id=made>'`
	testenv.File(t, pageDir+"/node_modules/playwright-core")
	source := awkward(markup).source(analyze.Selection{})
	source.Name, source.Selection, source.Info.Host = "</title>"+markup, markup, markup
	path := filepath.Join(t.TempDir(), "job.html")
	check(t, os.WriteFile(path, written(t, writeHTML, source), 0o600))
	command := exec.Command(testenv.Program(t, "npm"), "--prefix", pageDir, "--silent", "run", "drive")
	command.Env = append(os.Environ(), "SCRIPT=exported", "CHROMIUM="+testenv.Program(t, "chromium"), "URL=file://"+path, "MARKUP="+markup)
	if printed, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, printed)
	}
}

func TestPageOfALargeJobStaysSmall(t *testing.T) {
	page := string(written(t, writeHTML, player(synthetic.Job{Ranks: 1000, Events: 1}.Play).source(analyze.Selection{})))
	if len(page) > 200_000 || !strings.Contains(page, "and 936 more") || !strings.Contains(page, "992–999 → 0–31") {
		t.Errorf("the page has %d bytes, or lacks the count of its other ranks or the last block of its matrix", len(page))
	}
}
