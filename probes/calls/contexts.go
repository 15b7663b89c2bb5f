package calls

import (
	"slices"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/probes/unwind"
	"github.com/dmbpf/dmbpf/trace"
)

// An origin is where a call came from.
type origin struct {
	site trace.SiteID
	path trace.PathID
}

// A callContext stands for the calls that the kernel gives one key; bpf/stacks.h says how.
type callContext struct {
	// origin is what its calls are put down to.
	origin
	// chain is the best stack seen in it.
	chain chain
	// split is the word of the stack that leads on to further contexts, or 0.
	split uint32
	// siteKnown is true where all of its calls have one site in the application.
	siteKnown bool
	// answered is when the kernel was last told of it.
	answered int64
}

// callContexts holds those of one process.
type callContexts struct {
	byKey map[uint64]*callContext
	// stacks holds the last one that each thread has sent.
	stacks map[uint32]*sentStack
	// spare is the emptied memory of the last one.
	spare []byte
}

type sentStack struct {
	unwind.Copy
	key uint64
	origin
}

const (
	ownStack = uint64(bpf.CallsStackRuleCONTEXT_OWN_STACK)
	// maxContexts bounds a process's contexts and stacks. Past it they are learnt afresh.
	maxContexts = 1 << 14
)

// mix has its twin in bpf/stacks.h.
func mix(key, word uint64) uint64 {
	key = (key ^ word) * 0x9e3779b97f4a7c15
	return (key ^ key>>32) &^ ownStack
}

// originOf says where the call with this key and return address came from.
func (t *Tracer) originOf(p *process, thread uint32, key, returnAddress uint64) origin {
	if key&ownStack != 0 {
		key &^= ownStack
		if s := p.contexts.stacks[thread]; s != nil && s.key == key {
			return s.origin
		}
	}
	if c := p.contexts.byKey[key]; c != nil {
		return c.origin
	}
	if key == 0 { // A region has no context.
		return origin{site: t.siteAt(p, returnAddress)}
	}
	if t.inBinding(p, returnAddress) {
		return origin{}
	}
	return t.originAlong(p, chain{hops: []hop{{address: returnAddress}}}, false)
}

// addStackPart gathers the parts of a thread's stack, which come before the record of the stack itself.
func (p *process) addStackPart(part *bpf.CallsStackPart) {
	s := keyed.Bounded(&p.contexts.stacks, maxContexts, part.Head.Thread)
	if part.Head.Notes == 0 {
		s.Copy, p.contexts.spare = unwind.Copy{Start: part.Head.ReturnAddress, Bytes: p.contexts.spare}, nil
	}
	if part.Head.ReturnAddress == s.Start+uint64(len(s.Bytes)) {
		s.Bytes = append(s.Bytes, part.Bytes[:]...)
	}
}

// addStack learns from a stack, and lets go of its contents.
func (t *Tracer) addStack(p *process, record *bpf.CallsStack) {
	s, head := keyed.Bounded(&p.contexts.stacks, maxContexts, record.Head.Thread), &record.Head
	defer func() { p.contexts.spare, s.Copy = s.Bytes[:0], unwind.Copy{} }()
	c := keyed.Bounded(&p.contexts.byKey, maxContexts, head.Context)
	if head.Notes&uint16(bpf.CallsStackRuleSTACK_UNANSWERED) != 0 && int64(head.EndNs) > c.answered {
		defer t.answer(head.Context, c)
	} else if head.Notes&uint16(bpf.CallsStackRuleSTACK_GLIMPSE) != 0 && c.siteKnown && c.split == 0 {
		s.key = 0 // A hot loop sends thousands before the answer reaches it, and they would add nothing.
		return
	}
	seen := t.unwindCall(p, record, s.Word)
	// This takes the way that the kernel will once it knows of every split.
	best := seen
	for key, splits := head.Context, 0; ; splits++ {
		c.siteKnown = c.siteKnown || seen.site == 0
		if c.split == 0 && splits < int(bpf.CallsStackRuleMAX_SPLITS) {
			t.split(p, key, c, seen)
		}
		if longer := seen.continued(c.chain); longer.borrowed {
			best = longer
		} else if len(seen.hops) >= len(c.chain.hops) || seen.whole {
			c.chain = seen
		}
		if c.siteKnown && best.site < len(best.hops) {
			c.origin = t.originAlong(p, best, false)
		}
		word, ok := s.Word(record.Frame + uint64(c.split))
		if c.split == 0 || !ok || splits == int(bpf.CallsStackRuleMAX_SPLITS) {
			break
		}
		siteKnown := c.siteKnown || seen.siteSlot() == c.split
		key = mix(key, word)
		c = keyed.Bounded(&p.contexts.byKey, maxContexts, key)
		c.siteKnown = c.siteKnown || siteKnown
	}
	early := head.Notes&uint16(bpf.CallsStackRuleSTACK_EARLY) != 0
	s.key, s.origin = head.Context, t.originAlong(p, best, early && !best.borrowed)
}

// split makes a context lead to further ones if it has to: because its calls
// come through a binding, or because a stack has shown a second path.
func (t *Tracer) split(p *process, key uint64, c *callContext, seen chain) {
	at := seen.site
	if c.siteKnown {
		at = c.chain.partsFrom(seen)
	}
	if at < 0 || at >= len(seen.hops) || seen.hops[at].slot == 0 {
		return
	}
	if c.split = seen.hops[at].slot; c.siteKnown {
		*keyed.Bounded(&p.contexts.byKey, maxContexts, mix(key, c.chain.hops[at].address)) = callContext{origin: c.origin, chain: c.chain, siteKnown: true}
	}
	t.answer(key, c)
}

// A hop is one return address on a stack.
type hop struct {
	address, function uint64
	// slot is how far above the call's own return address it lies.
	slot uint32
}

// A chain is an unwound stack, from a traced call outwards.
type chain struct {
	hops []hop
	// site indexes the application's first hop. It is their number where they end before that.
	site int
	// whole is true where it reaches the thread's start, and borrowed where its outer part is another stack's.
	whole, borrowed bool
}

func (t *Tracer) unwindCall(p *process, record *bpf.CallsStack, memory unwind.Memory) chain {
	var top unwind.Frame
	top.Set(unwind.PC, record.Head.ReturnAddress)
	top.Set(unwind.RSP, record.Frame+8)
	top.Set(unwind.RBP, record.Bp)
	top.Set(unwind.RBX, record.Bx)
	var c chain
	t.frames, c.whole = unwind.Walk(t.frames[:0], top, t.codeOf(p), memory)
	c.site, c.hops = t.applicationFrame(p, t.frames, 0), make([]hop, len(t.frames))
	for i := range t.frames {
		f := &t.frames[i]
		if c.hops[i] = (hop{address: f.PC(), function: f.Function}); !f.Interrupted {
			c.hops[i].slot = uint32(f.SP() - top.SP())
		}
	}
	return c
}

func (c chain) siteSlot() uint32 {
	if c.site == len(c.hops) {
		return 0
	}
	return c.hops[c.site].slot
}

// partsFrom returns the first hop in which two chains differ, or -1.
func (c chain) partsFrom(other chain) int {
	for i := range min(len(c.hops), len(other.hops)) {
		if c.hops[i].address != other.hops[i].address {
			return i
		}
	}
	return -1
}

// continued lengthens a chain that is cut short with the rest of one that has the same function at the same depth.
func (c chain) continued(other chain) chain {
	last := c.hops[len(c.hops)-1]
	i := slices.IndexFunc(other.hops, func(l hop) bool { return l.slot == last.slot && l.function == last.function })
	if c.whole || c.site == len(c.hops) || last.function == 0 || i < 0 || i == len(other.hops)-1 {
		return c
	}
	return chain{hops: slices.Concat(c.hops, other.hops[i+1:]), site: c.site, whole: other.whole, borrowed: true}
}
