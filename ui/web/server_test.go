package web_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/dmbpf/dmbpf/ui/web"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, views web.Views) *url.URL {
	t.Helper()
	server, err := web.Listen("", []string{"portal.example"})
	must(t, err)
	server.Start(views)
	t.Cleanup(func() { must(t, server.Close()) })
	address, err := url.Parse(server.URL)
	must(t, err)
	if server.Exposed || address.Hostname() != "127.0.0.1" {
		t.Fatalf("by default it listens on %s", address.Host)
	}
	return address
}

func TestWhoIsAnswered(t *testing.T) {
	address := start(t, nil)
	secret := "?" + address.RawQuery
	for name, c := range map[string]struct {
		query, host, origin string
		status              int
	}{
		"the printed URL":         {secret, "", "http://" + address.Host, http.StatusOK},
		"a tunnel to other ports": {secret, "localhost:9", "http://localhost:9", http.StatusOK},
		"a named proxy":           {secret, "portal.example", "https://portal.example", http.StatusOK},
		"one that rewrites Host":  {secret, "", "https://portal.example", http.StatusOK},
		"no secret":               {"", "", "", http.StatusUnauthorized},
		"an empty secret":         {"?token=", "", "", http.StatusUnauthorized},
		"a wrong secret":          {secret + "x", "", "", http.StatusUnauthorized},
		"another name":            {secret, "other.example", "http://other.example", http.StatusForbidden},
		"another site's page":     {secret, "", "https://other.example", http.StatusForbidden},
		"another port's page":     {secret, "", "http://127.0.0.1:9", http.StatusForbidden},
		"a page with no origin":   {secret, "", "null", http.StatusForbidden},
	} {
		for _, path := range []string{"/", "/ws", "/node/7/", "/node/7/ws"} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address.Host+path+c.query, nil)
			must(t, err)
			request.Host = c.host
			request.Header = http.Header{"Origin": {c.origin}}
			want := c.status
			if strings.HasSuffix(path, "ws") {
				for key, value := range map[string]string{
					"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
				} {
					request.Header.Set(key, value)
				}
				if want == http.StatusOK {
					want = http.StatusSwitchingProtocols
				}
			}
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			must(t, response.Body.Close())
			if response.StatusCode != want {
				t.Errorf("%s, at %s: status %d, want %d", name, path, response.StatusCode, want)
			}
		}
	}
}

func TestAddressesAsPeopleTypeThem(t *testing.T) {
	for _, address := range []string{"0", ":0", " 127.0.0.1:0 ", "127.0.0.1", "http://127.0.0.1:0/"} {
		server, err := web.Listen(address, nil)
		must(t, err)
		if !strings.HasPrefix(server.URL, "http://127.0.0.1:") {
			t.Errorf("%q gives %s", address, server.URL)
		}
		must(t, server.Close())
	}
	if _, err := web.Listen(start(t, nil).Host, nil); err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("a busy port: %v", err)
	}
}

type client struct {
	*websocket.Conn
	t *testing.T
}

func dial(t *testing.T, address *url.URL) client {
	t.Helper()
	socket, response, err := websocket.DefaultDialer.Dial("ws://"+address.Host+"/ws?"+address.RawQuery, nil)
	must(t, err)
	must(t, response.Body.Close())
	t.Cleanup(func() { _ = socket.Close() })
	return client{socket, t}
}

func (c client) ask(request string) {
	must(c.t, c.WriteMessage(websocket.TextMessage, []byte(request)))
}

func (c client) expect(part string) {
	c.t.Helper()
	_, message, err := c.ReadMessage()
	must(c.t, err)
	if !strings.Contains(string(message), part) {
		c.t.Errorf("got %.200s, want %s", message, part)
	}
}

func TestANewQueryEndsTheOneBefore(t *testing.T) {
	c := dial(t, start(t, web.Views{"echo": web.NewView(func(ctx context.Context, query string, send func(string, bool) error) error {
		switch query {
		case "slow":
			err := send("rough", true)
			<-ctx.Done()
			return err
		case "faulty":
			panic(io.ErrUnexpectedEOF)
		}
		return send(query, false)
	})}))
	c.ask(`{"view": "echo", "id": 1, "query": "slow"}`)
	c.expect(`"id":1,"draft":true,"answer":"rough"`)
	c.ask(`{"view": "echo", "id": 2, "query": "faulty"}`)
	c.expect(`"id":2,"error":"a fault in dmbpf`)
	c.ask(`{"view": "echo", "id": 3, "query": 7}`)
	c.expect(`makes no sense`)
	c.ask(`{"view": "other", "id": 4}`)
	c.expect(`no such view`)
	c.ask(`{"view": "echo", "id": 5, "query": "fine"}`)
	c.expect(`"id":5,"answer":"fine"`)
}

func TestAPageThatStallsHoldsOneAnswerAndNoOtherPage(t *testing.T) {
	const moreThanSocketsBuffer = 32 << 20
	began := make(chan int, 100)
	address := start(t, web.Views{"text": web.NewView(func(_ context.Context, length int, send func(string, bool) error) error {
		began <- length
		return send(strings.Repeat("x", length), false)
	})})
	stalled := dial(t, address)
	for range 20 {
		must(t, stalled.WriteJSON(map[string]any{"view": "text", "query": moreThanSocketsBuffer}))
	}
	<-began
	other := dial(t, address)
	other.ask(`{"view": "text", "query": 3}`)
	other.expect(`"xxx"`)
	if len(began) != 1 {
		t.Errorf("%d more answers were made for the stalled page", len(began)-1)
	}
}
