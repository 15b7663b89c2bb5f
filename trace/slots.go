package trace

import (
	"math/bits"
	"math/rand/v2"
)

// slots is an open-addressed table of places in a list, counted from 1. It is at most half full, and its
// length a power of two. The built-in map would take a sixth of all that a writer may spend on an event.
type slots []int32

func (s slots) at(hash uint64) *int32 { return &s[hash&uint64(len(s)-1)] }

func (s slots) isFull(items int) bool { return 2*items >= len(s) }

func (s *slots) grow(items int, hashOf func(item int) uint64) {
	*s = make(slots, max(256, 4*len(*s)))
	for item := range items {
		hash := hashOf(item)
		for *s.at(hash) != 0 {
			hash++
		}
		*s.at(hash) = int32(item + 1)
	}
}

// A traced job cannot know the seeds, and so cannot choose sizes or tags that collide.
var seeds = [2]uint64{rand.Uint64(), rand.Uint64()}

// mix hashes two words into one.
func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^seeds[0], b^seeds[1])
	return high ^ low
}
