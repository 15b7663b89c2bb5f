package trace

import (
	"slices"
	"unsafe"

	"github.com/dmbpf/dmbpf/internal/columnar"
)

// A shape is the words of an [Event] from Bytes on: all but its times and its match.
type shape [9]uint64

// The compiler checks that a shape ends where an event does.
var _ [unsafe.Sizeof(Event{}) - unsafe.Offsetof(Event{}.Bytes)]byte = [unsafe.Sizeof(shape{})]byte{}

func shapeOf(e *Event) *shape { return (*shape)(unsafe.Pointer(&e.Bytes)) }

func (s *shape) hash() uint64 {
	return mix(mix(s[0]^s[1], s[2]^s[3]), mix(s[4]^s[5], s[6]^s[7]<<7)^s[8])
}

// shapedEvents holds the events of a row group, with each shape once. A job repeats
// itself, so most columns are encoded from a few hundred shapes instead of every row.
type shapedEvents struct {
	columns []column[Event]
	work    *workspace

	// examples has the first event of each shape, and shapes each row's place in it.
	examples []Event
	slots    slots
	shapes   []int32
	// own is indexed as columns is, and has each row's cell where a column is no part of a shape.
	own []columnar.Cells
}

func newShapedEvents(columns []column[Event], work *workspace) waiting[Event] {
	return &shapedEvents{columns: columns, work: work, own: make([]columnar.Cells, len(columns))}
}

func (s *shapedEvents) len() int { return len(s.shapes) }

func (s *shapedEvents) add(events []Event) {
	s.shapes = makeRoom(s.shapes, len(events))
	// Every column passes over a chunk while that is in the first-level cache.
	for chunk := range slices.Chunk(events, 128) {
		for i := range chunk {
			s.shapes = append(s.shapes, s.number(&chunk[i]))
		}
		s.work.nullKinds.reset(len(chunk))
		for i := range s.columns {
			if c, own := &s.columns[i], &s.own[i]; c.own {
				cells := c.cells(chunk, s.work)
				own.Values = append(makeRoom(own.Values, len(chunk)), cells.Values...)
				own.Defined = append(makeRoom(own.Defined, len(cells.Defined)), cells.Defined...)
			}
		}
	}
}

func (s *shapedEvents) number(e *Event) int32 {
	if s.slots.isFull(len(s.examples)) {
		s.slots.grow(len(s.examples), func(i int) uint64 { return shapeOf(&s.examples[i]).hash() })
	}
	for i, a := shapeOf(e).hash(), shapeOf(e); ; i++ {
		slot := s.slots.at(i)
		if *slot == 0 {
			s.examples = append(makeRoom(s.examples, 1), *e)
			*slot = int32(len(s.examples))
			return *slot - 1
		}
		// Why Posted is NULL goes into a column of the shape. A loop or == would take twice as long.
		example := &s.examples[*slot-1]
		if b := shapeOf(example); (a[0]^b[0])|(a[1]^b[1])|(a[2]^b[2])|(a[3]^b[3])|(a[4]^b[4])|(a[5]^b[5])|(a[6]^b[6])|(a[7]^b[7])|(a[8]^b[8]) == 0 &&
			min(e.Posted, 0) == min(example.Posted, 0) {
			return *slot - 1
		}
	}
}

func (s *shapedEvents) write(file *columnar.File) error {
	if s.len() == 0 {
		return nil
	}
	rows, shapes := s.byThread()
	s.work.nullKinds.reset(len(s.examples))
	return file.WriteGroup(s.len(), &s.work.Scratch, func(i int) *columnar.Cells {
		cells := s.columns[i].cells(s.examples, s.work)
		if cells.Picks = shapes; s.columns[i].own {
			cells = &s.own[i]
			cells.Picks = rows
		}
		return cells
	})
}

// byThread lists the rows and their shapes with each thread's together, by a counting sort.
// One thread's calls repeat, and so compress well; several threads' calls interleaved do not.
func (s *shapedEvents) byThread() (rows, shapes []int32) {
	type thread struct {
		process ProcessID
		id      int32
	}
	numbers, threads := map[thread]int{}, make([]int32, len(s.examples))
	for i := range s.examples {
		key := thread{s.examples[i].Process, s.examples[i].Thread}
		if _, known := numbers[key]; !known {
			numbers[key] = len(numbers)
		}
		threads[i] = int32(numbers[key])
	}
	next := make([]int32, len(numbers))
	for _, shape := range s.shapes {
		next[threads[shape]]++
	}
	var total int32
	for thread, count := range next {
		next[thread], total = total, total+count
	}
	s.work.picks = slices.Grow(s.work.picks[:0], 2*s.len())[:2*s.len()]
	rows, shapes = s.work.picks[:s.len()], s.work.picks[s.len():]
	for row, shape := range s.shapes {
		at := &next[threads[shape]]
		rows[*at], shapes[*at] = int32(row), shape
		*at++
	}
	return rows, shapes
}

func (s *shapedEvents) reset() {
	s.examples, s.shapes = s.examples[:0], s.shapes[:0]
	clear(s.slots)
	for i := range s.own {
		s.own[i].Reset(0)
	}
}
