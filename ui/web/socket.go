package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// Views holds, by name, all that a page can ask.
type Views map[string]View

// A View answers a query: it sends any number of drafts, and then one answer that is not.
type View func(ctx context.Context, query json.RawMessage, send func(answer any, isDraft bool) error) error

// NewView makes a view of a function with a query and an answer of its own types.
func NewView[Query, Answer any](answer func(context.Context, Query, func(Answer, bool) error) error) View {
	return func(ctx context.Context, raw json.RawMessage, send func(any, bool) error) error {
		var query Query
		if err := json.Unmarshal(raw, &query); err != nil {
			return fmt.Errorf("the address holds a selection that makes no sense (%w); clear it with Esc", err)
		}
		return answer(ctx, query, func(a Answer, isDraft bool) error { return send(a, isDraft) })
	}
}

type request struct {
	View  string          `json:"view"`
	ID    int64           `json:"id"`
	Query json.RawMessage `json:"query"`
}

type response struct {
	View   string `json:"view"`
	ID     int64  `json:"id"`
	Draft  bool   `json:"draft,omitempty"`
	Answer any    `json:"answer,omitempty"`
	Error  string `json:"error,omitempty"`
}

const (
	writeTimeout    = 30 * time.Second
	maxRequestBytes = 1 << 20
)

// A conversation is one page's websocket. Nothing is sent unasked, and each view has one
// query at a time, so a page that stalls holds one answer a view and causes no more work.
type conversation struct {
	socket  *websocket.Conn
	writing sync.Mutex
}

func converse(w http.ResponseWriter, r *http.Request, views Views) {
	// The handler has checked the origin.
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has told the client.
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	socket.SetReadLimit(maxRequestBytes)

	c := &conversation{socket: socket}
	abandon := map[string]func(){}
	for {
		var q request
		if socket.ReadJSON(&q) != nil {
			return
		}
		view := views[q.View]
		if view == nil {
			_ = c.send(response{View: q.View, ID: q.ID, Error: "this dmbpf has no such view; reload the page"})
			continue
		}
		if earlier := abandon[q.View]; earlier != nil {
			earlier()
		}
		abandon[q.View] = c.start(ctx, view, q)
	}
}

// start answers in the background. The function that it returns ends that, and waits.
func (c *conversation) start(ctx context.Context, view View, q request) func() {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.answer(ctx, view, q); err != nil && ctx.Err() == nil {
			_ = c.send(response{View: q.View, ID: q.ID, Error: err.Error()})
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// answer turns a panic into an error, as net/http does for a handler: a fault in a view must not end the trace.
func (c *conversation) answer(ctx context.Context, view View, q request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in dmbpf: %v", cause)
		}
	}()
	return view(ctx, q.Query, func(answer any, isDraft bool) error {
		return c.send(response{View: q.View, ID: q.ID, Draft: isDraft, Answer: answer})
	})
}

// send closes the socket if it cannot write, and the page then connects anew.
func (c *conversation) send(r response) error {
	message, err := json.Marshal(r)
	if err != nil {
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout)) // It only stores the time.
	if err = c.socket.WriteMessage(websocket.TextMessage, message); err != nil {
		_ = c.socket.Close()
	}
	return err
}
