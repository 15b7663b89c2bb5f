// Package units writes figures for people to read.
package units

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Scaled gives three digits in the smallest unit that holds them.
func Scaled(value, step float64, units ...string) string {
	unit := 0
	for ; value >= 999.5 && unit < len(units)-1; unit++ {
		value /= step
	}
	decimals := 0
	switch {
	case unit == 0 && value == math.Trunc(value):
	case value < 9.995:
		decimals = 2
	case value < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + units[unit]
}

// Size writes a number of bytes.
func Size(bytes float64) string {
	return Scaled(bytes, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB")
}

// Compact writes a count or a rate.
func Compact(value float64) string { return Scaled(value, 1000, "", "k", "M", "G", "T") }

// Duration writes a length of time.
func Duration(seconds float64) string {
	switch {
	case seconds == 0:
		return "0 s"
	case seconds >= 999.5:
		return (time.Duration(math.Round(seconds)) * time.Second).String()
	}
	return Scaled(math.Round(seconds*1e9), 1000, " ns", " µs", " ms", " s")
}

// Ranges writes a set of numbers as in "0-3,7", and cuts a long list short.
func Ranges(numbers []int32) string {
	const most = 8
	var parts []string
	for rest := slices.Compact(slices.Sorted(slices.Values(numbers))); len(rest) > 0; {
		if len(parts) == most {
			return fmt.Sprintf("%s and %d more", strings.Join(parts, ","), len(rest))
		}
		n := 1
		for n < len(rest) && rest[n] == rest[n-1]+1 {
			n++
		}
		part := strconv.Itoa(int(rest[0]))
		if n > 1 {
			part += "-" + strconv.Itoa(int(rest[n-1]))
		}
		parts, rest = append(parts, part), rest[n:]
	}
	return strings.Join(parts, ",")
}
