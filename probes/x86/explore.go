package x86

import (
	"maps"

	"golang.org/x/arch/x86/x86asm"
)

// An AccessKind tells what an [Access] does.
type AccessKind uint8

// The kinds of access.
const (
	// Load reads Size bytes at Address.
	Load AccessKind = iota
	// Store writes Value to Address.
	Store
	// Compare compares Address with Value.
	Compare
)

// An Access is one use that a function makes of memory or of a value.
type Access struct {
	Kind           AccessKind
	Address, Value Value
	Size           int
}

// Limits that keep an exploration short, whatever the file holds.
const (
	maxSteps     = 100_000
	maxCallDepth = 4
	maxVisits    = 2
	// A fork copies the machine and each cell of its memory, which counts as this much work.
	forkWork, cellWork = 256, 16
)

// A Scenario is the circumstances in which a function is explored.
type Scenario struct {
	Arguments []Value
	// Facts is what memory holds; the rest of it is unknown.
	Facts map[Value]Value
	// ErrorHandler is a function that only failing calls reach, so that paths end there.
	ErrorHandler uint64
}

// Explore walks the paths of the function at address, those with the fewest
// undecided branches first, and shows found each access until it returns true.
// It reports whether that happened.
//
// This is how a field's offset is taken from the library's own accessor:
// whatever compiler built it, the accessor stores into its result what it
// loaded from the object.
func Explore(image Image, address uint64, scenario Scenario, found func(Access) bool) bool {
	// The answer mostly lies near the surface, and the calls beside it can be long.
	for depth := 1; depth <= maxCallDepth; depth++ {
		if exploreTo(depth, image, address, scenario, found) {
			return true
		}
	}
	return false
}

func exploreTo(depth int, image Image, address uint64, scenario Scenario, found func(Access) bool) bool {
	e := explorer{image: image, maxDepth: depth, errorHandler: scenario.ErrorHandler, visits: map[visit]int{}}
	start := newMachine(image, func(access Access) { e.done = e.done || found(access) })
	maps.Copy(start.memory, scenario.Facts)
	for i, argument := range scenario.Arguments {
		if i < len(argumentRegisters) {
			start.registers[argumentRegisters[i]] = argument
		} else {
			start.memory[initial(RSP).Plus(int64(8*(1+i-len(argumentRegisters))))] = argument
		}
	}
	e.queue = []path{{machine: start, position: position{address: address}}}
	for len(e.queue) > 0 && !e.done && e.steps < maxSteps {
		next := e.queue[0]
		e.queue = e.queue[1:]
		for !e.done && e.steps < maxSteps && e.advance(&next) {
			e.steps++
		}
	}
	return e.done
}

type position struct {
	address uint64
	depth   int
	returns [maxCallDepth]uint64
}

type visit struct {
	position
	registers [32]Value
}

type path struct {
	*machine
	position
}

type explorer struct {
	image        Image
	errorHandler uint64
	maxDepth     int
	queue        []path
	visits       map[visit]int
	steps        int
	done         bool
}

// advance performs the path's next instruction, and reports whether the path goes on.
func (e *explorer) advance(p *path) bool {
	in, err := decodeAt(e.image, p.address)
	if err != nil {
		return false
	}
	p.address = in.next()
	if condition, ok := jumpConditions[in.Op]; ok {
		return e.branch(p, &in, condition)
	}
	switch in.Op {
	case x86asm.JMP:
		target, ok := in.target(e.image)
		if !ok {
			target, ok = p.read(&in, 0).InImage()
		}
		p.address = target
		return ok
	case x86asm.CALL:
		return e.call(p, &in)
	case x86asm.RET:
		if p.depth == 0 {
			return false
		}
		p.pop()
		p.depth--
		p.address, p.returns[p.depth] = p.returns[p.depth], 0
	case x86asm.UD2, x86asm.HLT, x86asm.INT:
		return false
	default:
		if condition, ok := in.moveCondition(); ok {
			if _, known := p.holds(condition); !known {
				moved := path{p.clone(), p.position}
				moved.write(&in, moved.read(&in, 1))
				return e.fork(p, moved)
			}
		}
		p.step(&in)
	}
	return true
}

func (e *explorer) branch(p *path, in *instruction, condition Condition) bool {
	target, _ := in.target(e.image)
	if holds, known := p.holds(condition); known {
		if holds {
			p.address = target
		}
		return true
	}
	taken := path{p.clone(), p.position}
	taken.address = target
	return e.fork(p, taken)
}

// fork queues both ways on from an undecided instruction. It returns false, since p itself ends there.
func (e *explorer) fork(p *path, other path) bool {
	e.image.Spend(forkWork + cellWork*len(p.memory))
	here := visit{p.position, p.registers}
	if e.visits[here]++; e.visits[here] <= maxVisits {
		e.queue = append(e.queue, *p, other)
	}
	return false
}

func (e *explorer) call(p *path, in *instruction) (goesOn bool) {
	target, ok := in.target(e.image)
	if ok {
		target, ok = throughPLT(e.image, target)
	}
	if ok && target == e.errorHandler {
		return false
	}
	if ok && p.depth < e.maxDepth {
		p.push(opaque)
		p.returns[p.depth], p.address = p.address, target
		p.depth++
		return true
	}
	p.flags.known = false
	for _, register := range callerSaved {
		p.registers[register] = opaque
	}
	// Each result is an unknown of its own, so that what is stored in a fresh allocation can be told apart.
	p.registers[RAX] = loadedFrom(Constant(int64(in.address)))
	return true
}
