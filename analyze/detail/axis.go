package detail

// An axis cuts a window into columns.
type axis struct {
	interval
	columns int
	// width is a column's, in nanoseconds.
	width float64
}

func newAxis(window interval, columns int) axis {
	return axis{window, columns, float64(window.to-window.from) / float64(columns)}
}

func (a axis) isWide(start, end int64) bool { return float64(end-start) > 2*a.width }

// isMostly reports whether a few stretches of that length fill the window.
func (a axis) isMostly(start, end int64) bool { return end-start > (a.to-a.from)/16 }

func (a axis) position(time int64) float64 { return float64(time-a.from) / a.width }

func (a axis) column(time int64) int { return min(int(max(a.position(time), 0)), a.columns-1) }

// spread calls add for each column that a stretch overlaps, with the part of the column that it covers.
func (a axis) spread(start, end int64, add func(column int, part float64)) {
	from, to := max(a.position(start), 0), min(a.position(end), float64(a.columns))
	for column := int(from); float64(column) < to; column++ {
		add(column, min(to, float64(column+1))-max(from, float64(column)))
	}
}

// share spreads an amount evenly over a stretch.
func (a axis) share(columns []float64, amount, start, end int64) {
	each := float64(amount) * a.width / float64(end-start)
	a.spread(start, end, func(column int, part float64) { columns[column] += each * part })
}
