package web

import (
	"context"
	"html/template"
	"net/http"
	"net/url"
	"path"
)

// A Node is a list of jobs, each of which opens in the views.
type Node struct {
	Host string
	// List gives the titles of the columns, and a row for each job.
	List func() (titles []string, rows []JobRow)
	// Open follows a job until ctx ends.
	Open func(ctx context.Context, name string) (Job, error)
}

// A JobRow is one line of the list. Its first cell links to the job.
type JobRow struct {
	Name  string
	Cells []string
}

const jobParameter = "job"

const listStyle = `:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { margin: 24px } h1 { font-size: 18px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 6px 14px; border-bottom: 1px solid #8884; text-align: left; white-space: nowrap }
th { color: #888; font-weight: 500 } :is(th, td):nth-child(n + 6) { text-align: right }`

var listPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta http-equiv="refresh" content="2">
<title>dmbpf: {{.Host}}</title><link rel="icon" href="data:,"><style>` + listStyle + `</style></head>
<body><h1>Jobs on {{.Host}}</h1>
{{if .Rows}}<table><tr>{{range .Titles}}<th>{{.}}</th>{{end}}</tr>
{{range $row := .Rows}}<tr>{{range $i, $cell := .Cells}}<td>{{if $i}}{{$cell}}{{else}}<a href="{{call $.Link $row.Name}}">{{$cell}}</a>{{end}}</td>{{end}}</tr>
{{end}}</table>{{else}}<p>No job yet. One appears when a scheduler starts it, or a process loads MPI, CUDA or NCCL.</p>{{end}}
</body></html>
`))

// StartNode is [Server.Start] for a page that opens on the list.
func (s *Server) StartNode(node Node) {
	page := Handler(s.access, nil)
	s.serve(s.access.guard(func(w http.ResponseWriter, r *http.Request) {
		switch name := r.URL.Query().Get(jobParameter); {
		case name == "":
			node.writeList(w, s.access.Secret)
		case path.Base(r.URL.Path) == "ws":
			job, err := node.Open(r.Context(), name)
			views := job.Views()
			if err != nil {
				for name := range views {
					views[name] = once(func(context.Context, struct{}) (any, error) { return nil, err })
				}
			}
			converse(w, r, views)
		default:
			page.ServeHTTP(w, r)
		}
	}))
}

func (n Node) writeList(w http.ResponseWriter, secret string) {
	titles, rows := n.List()
	link := func(name string) string {
		return "?" + url.Values{secretParameter: {secret}, jobParameter: {name}}.Encode()
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; base-uri 'none'; frame-ancestors 'self'; style-src "+digest(listStyle))
	_ = listPage.Execute(w, map[string]any{"Host": n.Host, "Titles": titles, "Rows": rows, "Link": link}) // The browser has gone.
}
