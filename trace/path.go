package trace

// A PathID numbers the paths of one history densely from 1; 0 means none.
type PathID uint32

// A Path is a call path: a site, and the path of the call that led into the site's function.
// A caller always has a lower ID.
type Path struct {
	ID PathID
	// Caller is 0 at the outermost frame.
	Caller PathID
	Site   SiteID
	// Cut marks an outermost frame beyond which the stack is unknown.
	Cut bool
	// Observed says that an event with this path had its own stack unwound. Any other event's site is
	// its own too, but its callers are an estimate: those of a like call whose stack was sampled.
	Observed bool
}

var pathsTable = &table[Path]{
	name: "paths", rows: func(b *Batch) *[]Path { return &b.Paths },
	key: func(p *Path) uint64 { return uint64(p.ID) },
	columns: []column[Path]{
		integer("path_id", steady, func(p *Path) *PathID { return &p.ID }),
		optional("caller_path_id", steady, func(p *Path) *PathID { return &p.Caller }),
		integer("site_id", steady, func(p *Path) *SiteID { return &p.Site }),
		boolean("cut", func(p *Path) *bool { return &p.Cut }),
		boolean("observed", func(p *Path) *bool { return &p.Observed }),
	},
}
