package term

import "slices"

// halfWidth is the least width of a pane that stands beside another.
const halfWidth = 78

// arrange draws panes one under another, and on a wide canvas all but the first two abreast in twos.
func arrange(c canvas, room int, panes []pane, focus pane) []string {
	var bands [][]pane
	for i, p := range panes {
		if c.width > 2*halfWidth && i > 2 && i%2 == 1 {
			bands[len(bands)-1] = append(bands[len(bands)-1], p)
		} else {
			bands = append(bands, []pane{p})
		}
	}
	// On a low canvas, show the bands around the focus.
	for len(bands) > 1 && len(bands)*(paneFrame+1) > room {
		if slices.Contains(bands[len(bands)-1], focus) {
			bands = bands[1:]
		} else {
			bands = bands[:len(bands)-1]
		}
	}
	var lines []string
	for i, height := range shareRows(bands, room-len(bands)*paneFrame) {
		lines = append(lines, drawBand(c, bands[i], height, focus)...)
	}
	return lines
}

// shareRows deals rows to the bands in turn while they have more to show, two at a time to the first.
func shareRows(bands [][]pane, rows int) []int {
	heights := make([]int, len(bands))
	for round, dealt := 0, true; dealt; round++ {
		dealt = false
		for i, band := range bands {
			turn := 1
			if i == 0 && round > 0 {
				turn = 2
			}
			wanted := slices.MaxFunc(band, func(a, b pane) int { return a.length() - b.length() }).length()
			if turn = min(turn, rows, wanted-heights[i]); turn > 0 {
				heights[i], rows, dealt = heights[i]+turn, rows-turn, true
			}
		}
	}
	return heights
}

func drawBand(c canvas, band []pane, height int, focus pane) []string {
	if len(band) == 1 {
		return band[0].draw(c, height, band[0] == focus)
	}
	left := canvas{c.width * 3 / 5, c.color}
	right := canvas{c.width - left.width - len(gutter), c.color}
	lines := band[0].draw(left, height, band[0] == focus)
	for i, line := range band[1].draw(right, height, band[1] == focus) {
		lines[i] += padding(lines[i], left.width) + gutter + line
	}
	return lines
}
