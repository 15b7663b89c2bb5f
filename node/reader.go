package node

import (
	"context"
	"errors"
	"io"

	"github.com/dmbpf/dmbpf/node/stream"
	"github.com/dmbpf/dmbpf/trace"
)

// Run hands the subscription's history to out until either that or ctx ends, and closes it.
func (s *Subscription) Run(ctx context.Context, out trace.Sink) error {
	defer s.Close()
	decoder := stream.NewDecoder(s.Since, out)
	for {
		frame, err := s.Next(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return decoder.Close()
		}
		if err := decoder.Add(frame); err != nil {
			return err
		}
	}
}
