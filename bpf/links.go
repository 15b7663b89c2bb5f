package bpf

import (
	"sync"

	"github.com/cilium/ebpf/link"
)

// CloseTogether closes links side by side, because each can wait for the kernel.
func CloseTogether(links []link.Link) {
	var closing sync.WaitGroup
	for _, attached := range links {
		closing.Go(func() { _ = attached.Close() }) // Closing a descriptor of our own cannot fail.
	}
	closing.Wait()
}
