package web

import (
	"crypto/sha256"
	"crypto/subtle"
	_ "embed" // The page is part of the binary.
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
)

var (
	//go:embed bundle/main.js
	script string
	//go:embed bundle/main.css
	style string
)

// The page is one response, so that nothing needs a cookie: a browser would send that to every other user's port on the same host.
const pageFormat = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>dmbpf</title><link rel="icon" href="data:,"><style>%s</style></head>
<body><script type="module">%s</script></body></html>
`

const secretParameter = "token"

// Access says whom a [Handler] answers.
type Access struct {
	// Secret must be in the URL of every request.
	Secret string
	// Names are those of this machine, besides localhost and its addresses.
	Names []string
	// Proxies are the host names under which others pass the page on.
	Proxies []string
}

// Handler serves the page at every path, so under any prefix, and its websocket at those that end in /ws.
func Handler(access Access, views Views) http.Handler {
	page := fmt.Sprintf(pageFormat, style, script)
	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
		digest(script), digest(style))
	return access.guard(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == "ws" {
			converse(w, r, views)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		_, _ = io.WriteString(w, page) // The browser has gone.
	})
}

// guard passes on only the requests that are allowed.
func (a Access) guard(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		switch {
		case !a.allowsHost(r.Host):
			http.Error(w, "dmbpf does not know this host name. Behind a proxy, start dmbpf with --proxy and the proxy's name.", http.StatusForbidden)
		case !a.allowsOrigin(r):
			http.Error(w, "dmbpf answers only its own page. Behind a proxy, start dmbpf with --proxy and the proxy's name.", http.StatusForbidden)
		case a.Secret == "" || subtle.ConstantTimeCompare([]byte(r.URL.Query().Get(secretParameter)), []byte(a.Secret)) != 1:
			http.Error(w, "Open the whole URL that dmbpf printed, with its ?token=. Each start of dmbpf has a new one.", http.StatusUnauthorized)
		default:
			next(w, r)
		}
	})
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func hasName(names []string, name string) bool {
	return name != "" && slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
}

// allowsHost refuses the names that someone else's DNS could point here. Any port will do, for `ssh -L`.
func (a Access) allowsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || hasName(slices.Concat([]string{"localhost"}, a.Names, a.Proxies), name)
}

func (a Access) allowsOrigin(r *http.Request) bool {
	header := r.Header.Get("Origin")
	origin, err := url.Parse(header)
	return header == "" || err == nil && (strings.EqualFold(origin.Host, r.Host) || hasName(a.Proxies, origin.Hostname()))
}
