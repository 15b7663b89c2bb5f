package region

import (
	"strings"
	"testing"
)

func TestParseSpec(t *testing.T) {
	for text, want := range map[string]Spec{
		"a.out:main":                    {"a.out", "main"},
		"libx.so : ns::f(int, char)":    {"libx.so", "ns::f(int, char)"},
		"/absent/../absent/app:A::B::c": {"/absent/app", "A::B::c"},
		"ns::f":                         {},
		"app:":                          {},
		":f":                            {},
	} {
		if got, err := ParseSpec(text); got != want || (err != nil) != (want == Spec{}) {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestNamesFile(t *testing.T) {
	for file, want := range map[string]bool{
		"/lib/libx.so.1.2": true, "libx.so.1.2": true, "libx.so": true, "libx": true, "lib": false, "libx.so.2": false, "/libx.so.1.2": false,
	} {
		if (Spec{File: file}).namesFile("/lib/libx.so.1.2") != want {
			t.Errorf("%s: want %v", file, want)
		}
	}
}

func TestNamesSymbol(t *testing.T) {
	for symbol, spellings := range map[string]struct{ right, wrong string }{
		"solve":             {"solve; solve()", "solv; Solve; a::solve"},
		"solve.constprop.0": {"solve; solve.constprop.0", "constprop"},
		"solve.cold":        {"solve.cold", "solve"},
		"solve_":            {"solve; SOLVE; solve_", "olve"},
		"__heat_MOD_solve":  {"solve; Solve; heat::solve", "heat; cold::solve"},
		"_ZNK3app6Solver4stepEiRKd": {
			"step; Solver::step; app::Solver::step; step(int, const double &); Solver::step(int,double const&) const; _ZNK3app6Solver4stepEiRKd",
			"tep; app::step; Solver; step(int); step(); double",
		},
		"_ZN3app4haloIfEEvT_":      {"halo; halo<float>; app::halo<float>(float); void app::halo<float>(float)", "halo<double>; float"},
		"_ZN4GridILi3EE4syncEv":    {"sync; Grid::sync; Grid<3>::sync; sync(); sync(void)", "Grid<2>::sync; Grid"},
		"_ZN12_GLOBAL__N_14stepEv": {"step; step()", "namespace"},
		"_ZN6KernelclEv":           {"Kernel::operator(); Kernel::operator()()", "Kernel"},
		"_Z4nameB5cxx11v":          {"name; name()", "cxx11"},
	} {
		for list, want := range map[string]bool{spellings.right: true, spellings.wrong: false} {
			for typed := range strings.SplitSeq(list, "; ") {
				spec := Spec{Symbol: typed}
				if got := strings.Contains(strings.ToLower(symbol), spec.stem()) && spec.namesSymbol(symbol); got != want {
					t.Errorf("%s names %s: %v, want %v", typed, symbol, got, want)
				}
			}
		}
	}
}
