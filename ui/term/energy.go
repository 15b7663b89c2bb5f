package term

import "github.com/dmbpf/dmbpf/analyze"

const energyTitle = "Energy by region, estimated"

var energyColumns = []column[analyze.RegionEnergy]{
	nameColumn("REGION", func(e analyze.RegionEnergy) string { return e.Region }),
	{title: "CPU", text: func(e analyze.RegionEnergy) string { return apportioned(e.CPUJoules) }},
	{title: "GPU", text: func(e analyze.RegionEnergy) string { return apportioned(e.GPUJoules) }},
}

func apportioned(energy float64) string {
	if energy == 0 {
		return ""
	}
	return mark(analyze.About, energy, joules)
}

func printEnergy(p *page, r *analyze.Report) { printTable(p, energyTitle, r.Energy, energyColumns...) }

func energyPane() pane {
	return newPane(energyTitle, "", func(p *analyze.Pulse) []analyze.RegionEnergy { return p.Report.Energy }, energyColumns...)
}
