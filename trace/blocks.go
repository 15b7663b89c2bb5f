package trace

import (
	"slices"

	"github.com/parquet-go/parquet-go"
)

// An EventBlock is a run of a recording's events that can be read on its own.
type EventBlock struct {
	// No event of it starts before Start, or ends outside FirstEnd to End.
	Start, FirstEnd, End int64
	Events               int64

	file  *tableFile
	group parquet.RowGroup
}

// EventBlocks lists the blocks in the order in which they were written.
func (r *Recording) EventBlocks() (blocks []EventBlock, err error) {
	for _, file := range r.files[eventsAt()] {
		err := file.guard(func() error {
			content, err := file.parse()
			if err != nil {
				return err
			}
			for _, group := range content.RowGroups() {
				block := EventBlock{Events: group.NumRows(), file: file, group: group}
				block.Start, block.End = groupSpan(group)
				block.FirstEnd, _, _ = columnBounds(group, endColumn)
				blocks = append(blocks, block)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

// Read gives the block's events, each thread's in their order, in the memory of buffer.
func (b *EventBlock) Read(buffer []Event) ([]Event, error) {
	c := cursor[Event]{table: tables[eventsAt()].(*table[Event]), loaded: buffer}
	err := b.file.guard(func() error { return c.load(b.group) })
	return c.loaded, err
}

func eventsAt() int {
	return slices.IndexFunc(tables, func(t anyTable) bool { return t.folder() == eventsTable })
}
