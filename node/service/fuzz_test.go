package service

import (
	"net"
	"strings"
	"testing"
)

func FuzzRequest(f *testing.F) {
	for _, request := range []string{
		`{}`, `{"PIDs":[1,-2],"OwnPID":3}`, `{"Job":"7","History":true,"Budget":0.01}`, `{"Launch":true,"Budget":0}`,
		`{"Launch":true,"Budget":-1e-9}`, `{"Launch":true,"Budget":0.05}`, `{"Job":"` + strings.Repeat("7", maxRequest) + `"}`,
	} {
		f.Add([]byte(request))
	}
	n := Node{Budget: 0.01, RunBudget: 0.2}
	f.Fuzz(func(t *testing.T, message []byte) {
		client, server := net.Pipe()
		defer server.Close()
		go func() {
			_, _ = client.Write(message) // The service may stop reading.
			_ = client.Close()
		}()
		request, err := readRequest(server)
		if err != nil {
			return
		}
		if len(request.Job) >= maxRequest && !strings.Contains(request.Job, "\uFFFD") {
			t.Errorf("a name of %d bytes was read", len(request.Job))
		}
		budget, err := n.budgetFor(request)
		if err == nil && (budget <= 0 || budget > n.RunBudget || !request.Launch && budget != n.Budget) {
			t.Errorf("%+v is granted a budget of %v", request, budget)
		}
	})
}
