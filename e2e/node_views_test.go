package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/gorilla/websocket"

	"github.com/dmbpf/dmbpf/internal/sandbox"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/follow"
)

// get returns the body of a page, or nothing while its server is not up.
func get(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (n *node) printedURL(after string) string {
	return regexp.MustCompile(after + ` (http\S+)`).FindStringSubmatch(n.stderr())[1]
}

// startPrometheus scrapes a target, and returns a function that gives the values of a query.
func startPrometheus(t *testing.T, target, tokenFile string) (*process, func(string) []string) {
	t.Helper()
	dir := publicDir(t)
	config := fmt.Sprintf("scrape_configs: [{job_name: dmbpf, scrape_interval: 250ms, authorization: {credentials_file: %s}, static_configs: [{targets: ['%s']}]}]", tokenFile, target)
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o644))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	server := start(t, dir, sandbox.As(bob, testenv.Program(t, "prometheus"), "--config.file", "prometheus.yml",
		"--storage.tsdb.path", "data", "--web.listen-address", free.Addr().String())...)
	return server, func(query string) (values []string) {
		var answer struct {
			Error string
			Data  struct{ Result []struct{ Value [2]any } }
		}
		_ = json.Unmarshal([]byte(get("http://"+free.Addr().String()+"/api/v1/query?query="+url.QueryEscape(query))), &answer) // It may be starting.
		if answer.Error != "" {
			t.Fatalf("%s: %s", query, answer.Error)
		}
		for _, series := range answer.Data.Result {
			values = append(values, fmt.Sprint(series.Value[1]))
		}
		return values
	}
}

func TestPrometheusScrapesTheNode(t *testing.T) {
	token := filepath.Join(rootsDir(t), "token")
	must(t, os.WriteFile(token, []byte("secret\n"), 0o644))
	n := startNode(t, "--metrics", "0", "--metrics-token-file", token, "--history", "1s")
	endpoint, err := url.Parse(n.printedURL("metrics are at"))
	must(t, err)
	server, query := startPrometheus(t, endpoint.Host, token)
	job := n.startPaced(t, alice, compilePaced(t, testenv.OpenMPI4), 1000)
	n.awaitJobs(t, 1, hasTwoRanks)
	job.send()
	sent := fmt.Sprintf(`dmbpf_job_transfer_bytes_total{job_id="pid-%d",uid="%d",api="mpi",role="send",source="observed"}`, job.pid(), alice)
	server.await(sent, func() bool { return fmt.Sprint(query(sent)) == fmt.Sprintf("[%d]", job.totalBytes()) })

	scraped := get(endpoint.String())
	check := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(scraped)
	if startCommand(t, check).succeeds(); !strings.Contains(scraped, "MPI_Sendrecv") {
		t.Errorf("root's scrape lacks the job:\n%s", scraped)
	}
	for uid, sees := range map[int]bool{alice: true, bob: false} {
		fetch := fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%s; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3`, endpoint.Port())
		got := start(t, "/", sandbox.As(uid, "bash", "-c", fetch)...).succeeds().stdout()
		if strings.Contains(got, "job_id") != sees || !strings.Contains(got, "dmbpf_lost_events_total 0") {
			t.Errorf("user %d scrapes:\n%s", uid, got)
		}
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(readFile(t, "../deploy/grafana.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expression := strings.NewReplacer("$instance", ".*", "$job_id", ".*", "$__rate_interval", "1m").Replace(target.Expr)
			if query(expression); !strings.Contains(expression, "energy") { // Few virtual machines count that.
				server.await(expression, func() bool { return len(query(expression)) > 0 })
			}
		}
	}
	job.finish()
	server.await("the job's series to expire", func() bool { return len(query("dmbpf_job_info")) == 0 })
}

func TestNodeViewsOpenOnTheListOfJobs(t *testing.T) {
	cgroup, dir := newCgroup(t, follow.Cgroup{}), rootsDir(t)
	command := exec.Command(binary, "node", "--cgroup", string(cgroup), "--socket", "socket", "--ready-file", "ready", "--web")
	command.Dir, command.Env = dir, append(os.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 40, Cols: 160})
	must(t, err)
	t.Cleanup(func() { _, _, _ = command.Process.Kill(), command.Wait(), terminal.Close() })
	screen := &transcript{}
	go func() { _, _ = io.Copy(screen, terminal) }()

	n := &node{cgroup: cgroup, socket: filepath.Join(dir, "socket")}
	program := compilePaced(t, testenv.OpenMPI4)
	job := n.startPaced(t, alice, copyFile(t, program, filepath.Join(filepath.Dir(program), "<b>old"), 0o755), 1000)
	shows := func(text string) {
		t.Helper()
		job.await(text, func() bool { return strings.Contains(screen.String(), text) })
	}
	shows("<b>old")
	n.process = job.process
	n.awaitJobs(t, 1, hasTwoRanks)
	job.send()
	_, err = terminal.WriteString("\r")
	must(t, err)
	shows("MPI_Sendrecv")

	address := regexp.MustCompile(`open (http://\S+/)(\?token=\w+)`).FindStringSubmatch(screen.String())
	list := get(address[1] + address[2])
	link := regexp.MustCompile(`<a href="([^"]+)">pid-` + strconv.Itoa(job.pid())).FindStringSubmatch(list)
	if link == nil || !strings.Contains(list, "&lt;b&gt;old") || strings.Contains(get(address[1]), "pid-") {
		t.Fatalf("the list is:\n%s", list)
	}
	socket, response, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(address[1], "http")+"ws"+html.UnescapeString(link[1]), nil)
	must(t, err)
	defer response.Body.Close()
	defer socket.Close()
	job.await("the job's figures", func() bool {
		must(t, socket.WriteMessage(websocket.TextMessage, []byte(`{"view": "figures", "query": {}}`)))
		_, answer, err := socket.ReadMessage()
		must(t, err)
		return strings.Contains(string(answer), "MPI_Sendrecv")
	})
}

// A transcript holds all that was written to a terminal.
type transcript struct {
	mutex sync.Mutex
	text  []byte
}

func (s *transcript) Write(text []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.text = append(s.text, text...)
	return len(text), nil
}

func (s *transcript) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return string(s.text)
}
