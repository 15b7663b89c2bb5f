package term

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/units"
)

// mark puts before a figure how it was obtained. A lower bound of nothing says nothing.
func mark(certainty analyze.Certainty, value float64, format func(float64) string) string {
	switch {
	case certainty == analyze.About:
		return "~" + format(value)
	case certainty == analyze.AtLeast && value == 0:
		return "?"
	case certainty == analyze.AtLeast:
		return "≥" + format(value)
	}
	return format(value)
}

// withBounds adds the bounds of an estimate.
func withBounds(figure string, low int64, high *int64, format func(float64) string) string {
	if high == nil {
		return fmt.Sprintf("%s (≥%s)", figure, format(float64(low)))
	}
	return fmt.Sprintf("%s (%s–%s)", figure, format(float64(low)), format(float64(*high)))
}

func countFigure(count int64, a analyze.Accuracy) string {
	figure := mark(a.OfCount(), float64(count), whole)
	if a.Estimated && a.Bounds != nil {
		high := a.CountHigh
		if high != nil {
			high = new(threeDigits(*high, math.Ceil))
		}
		return withBounds(figure, threeDigits(a.CountLow, math.Floor), high, compact)
	}
	return figure
}

// threeDigits rounds a bound outwards, so that it still holds the count beside it, which has all its digits.
func threeDigits(count int64, round func(float64) float64) int64 {
	step := math.Pow10(max(len(strconv.FormatInt(count, 10))-3, 0))
	return int64(round(float64(count)/step) * step)
}

func bytesFigure(bytes int64, a analyze.Accuracy) string {
	figure := mark(a.OfBytes(), float64(bytes), size)
	if a.Estimated && a.Bounds != nil && a.BytesLow != nil && bytes > 0 {
		return withBounds(figure, *a.BytesLow, a.BytesHigh, size)
	}
	return figure
}

func timeFigure(t analyze.Tally) string { return mark(t.OfSeconds(), t.Seconds, duration) }

func whole(value float64) string { return humanize.Comma(int64(value)) }

// nonzero leaves a cell blank rather than show a 0.
func nonzero(value int64) string {
	if value == 0 {
		return ""
	}
	return humanize.Comma(value)
}

func plural(count int64, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return humanize.Comma(count) + " " + many
}

var scaled, size, compact, duration = units.Scaled, units.Size, units.Compact, units.Duration

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// bar draws a share from 0 to 1.
func bar(share float64, width int) string {
	filled := min(int(math.Round(share*float64(width))), width)
	return strings.Repeat("■", filled) + strings.Repeat("·", width-filled)
}

// sparkline draws values from zero to their peak. Only a zero is blank.
func sparkline(values []float64) string {
	levels := []rune(" ▁▂▃▄▅▆▇")
	peak := math.SmallestNonzeroFloat64
	for _, value := range values {
		peak = max(peak, value)
	}
	line := make([]rune, len(values))
	for i, value := range values {
		line[i] = levels[int(math.Ceil(value/peak*float64(len(levels)-1)))]
	}
	return string(line)
}

// rankName shows a world rank, after its job's number where there are several.
func rankName(world int, rank *int32) string {
	switch {
	case rank == nil:
		return "-"
	case world == 0:
		return strconv.Itoa(int(*rank))
	}
	return fmt.Sprintf("%d:%d", world, *rank)
}

func roleName(role string) string { return strings.ReplaceAll(role, "_", " ") }
