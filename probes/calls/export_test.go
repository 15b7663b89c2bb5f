package calls

import "os"

// Inspect plans the probes of a file as a scan does, and returns where they lie in it.
func Inspect(handle *os.File, apis []API) (offsets []uint64, err error) {
	var f file
	if err := f.inspect(handle, handle.Name(), apis, func() bool { return true }); err != nil {
		return nil, err
	}
	for _, plan := range f.plans {
		for _, placed := range plan.placements {
			f.elf.FunctionName(placed.address)
			for _, p := range append(placed.exits, placed.entry) {
				offsets = append(offsets, p.offset)
			}
		}
	}
	return offsets, nil
}
