package web_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/ui/web"
)

// The views are called directly, because the websocket would turn a panic into an answer.
func FuzzQueries(f *testing.F) {
	index := detail.New(synthetic.Start, "", detail.Limits{})
	defer index.Close()
	if err := (synthetic.Job{Ranks: 3, Events: 300, GPU: true}).Play(index); err != nil {
		f.Fatal(err)
	}
	index.Finish()
	views := web.Job{Index: index, Findings: func(context.Context) ([]analyze.Finding, error) { return nil, nil }}.Views()

	f.Add(`{"from":1000,"to":90000000,"columns":100,"lanes":8,"open":[0,2],"selection":{"ranks":[1]}}`)
	f.Add(`{"from":9223372036854775807,"to":-9223372036854775808,"columns":2000000000,"lanes":-1,"open":[-1,99],"sketch":true}`)
	f.Add(`{"from":5,"to":6,"ranks":[0,-7],"ops":["ncclAllReduce"],"pid":1000,"end":12345}`)
	f.Add(`{"from":1,"to":9223372036854775807,"selection":{"from":9223372036854775806,"to":9223372036854775807}}`)
	f.Add(`{"columns":40,"lanes":2,"differential":true,"unfolded":[0,-3],"measure":"seconds","modules":["job",""]}`)
	f.Fuzz(func(t *testing.T, query string) {
		const mostBytes = 16 << 20
		for name, view := range views {
			// It may refuse the query.
			_ = view(t.Context(), json.RawMessage(query), func(answer any, _ bool) error {
				message, err := json.Marshal(answer)
				if err != nil || len(message) > mostBytes {
					t.Errorf("%s answers with %d bytes: %v", name, len(message), err)
				}
				return nil
			})
		}
	})
}
