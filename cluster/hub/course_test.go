package hub

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// The hub keeps a knot for each bend, for as long as it runs.
func TestAClockSeldomBendsAndStaysWithinItsDoubt(t *testing.T) {
	const start, day, ahead = int64(time.Hour), int64(24 * time.Hour), int64(18e17)
	for name, offsetAfter := range map[string]func(elapsed float64) float64{
		"steady":   func(float64) float64 { return 0 },
		"drifting": func(elapsed float64) float64 { return 40e-6 * elapsed },
		// Its rate swings by 2 ppm either way in each hour.
		"wandering": func(elapsed float64) float64 { return 40e-6*elapsed + 2e-6*573e9*math.Sin(elapsed/573e9) },
	} {
		onHub := func(own int64) int64 { return own + ahead + int64(offsetAfter(float64(own-start))) }
		random := rand.New(rand.NewPCG(1, 2))
		latency := func() int64 { return 50_000 + int64(30_000*random.ExpFloat64()) }
		p := newPacker(trace.Info{Start: start, WallStart: time.Unix(0, onHub(start))})
		var bends, until, length, doubts int64
		for now := start; now < start+day; now += slice {
			arrived := now + latency()
			p.hear(pong{Time: onHub(arrived), Known: true}, now, arrived+latency())
			p.add(&trace.Batch{Until: now})
			for _, done := range p.done {
				if miss := done.End - onHub(done.Until); max(miss, -miss) > done.Doubt {
					t.Fatalf("%s: off by %d ns, with a doubt of %d", name, miss, done.Doubt)
				}
				if done.Until-until != length {
					bends++
				}
				until, length, doubts = done.Until, done.Until-until, doubts+done.Doubt
			}
			p.done = nil
		}
		if doubt := time.Duration(doubts / (day / slice)); bends > 2000 || doubt > 300*time.Microsecond {
			t.Errorf("%s: %d bends in a day, and a mean doubt of %v", name, bends, doubt)
		}
	}
}

func TestDoubtCoversTheSliceInWhichAClockIsBroughtIn(t *testing.T) {
	const start, ahead, wallError = int64(time.Hour), int64(18e17), int64(100 * time.Millisecond)
	p := newPacker(trace.Info{Start: start, WallStart: time.Unix(0, start+ahead+wallError)})
	var missAtStart, known int64
	for now := start; now < start+20*slice; now += slice {
		if now > start+10*slice {
			p.hear(pong{Time: now + 50_000 + ahead, Known: true}, now, now+100_000)
		}
		p.add(&trace.Batch{Until: now})
		for _, done := range p.done {
			if done.Doubt != trace.Unknown {
				if known++; missAtStart > done.Doubt {
					t.Errorf("a slice begins %d ns off, with a doubt of %d", missAtStart, done.Doubt)
				}
			}
			missAtStart = done.End - done.Until - ahead
		}
		p.done = nil
	}
	if known == 0 || missAtStart > 1e6 {
		t.Errorf("after %d slices with a doubt, the clock is %d ns off", known, missAtStart)
	}
}
