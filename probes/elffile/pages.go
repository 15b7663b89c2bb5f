package elffile

import (
	"io"
	"sync"
)

const (
	pageBytes = 32 << 10
	maxPages  = 256
)

// A pageCache serves the many small reads of decoding. Mapping the file instead
// would let its owner crash the tracer by truncating it.
type pageCache struct {
	source io.ReaderAt
	size   uint64
	mutex  sync.Mutex
	pages  map[uint64][]byte
}

func (c *pageCache) clear() { c.pages = map[uint64][]byte{} }

func (c *pageCache) read(offset uint64, size int) []byte {
	within := int(offset % pageBytes)
	if within+size > pageBytes {
		return c.fetch(offset, size)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	page, ok := c.pages[offset/pageBytes]
	if !ok {
		if len(c.pages) == maxPages {
			c.clear()
		}
		page = c.fetch(offset-uint64(within), pageBytes)
		c.pages[offset/pageBytes] = page
	}
	return page[min(within, len(page)):min(within+size, len(page))]
}

func (c *pageCache) fetch(offset uint64, size int) []byte {
	data := make([]byte, min(uint64(size), c.size-min(offset, c.size)))
	n, _ := c.source.ReadAt(data, int64(offset)) // Callers treat a short read as the end of the contents.
	return data[:n]
}
