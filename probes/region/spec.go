package region

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A Spec names a function whose calls are a region.
type Spec struct {
	// File is a path, or a file's name with or without its version.
	File string
	// Symbol is the function as its source or the symbol table writes it, and names the region.
	Symbol string
}

func (s Spec) String() string { return s.File + ":" + s.Symbol }

// fileAndSymbol splits at the first colon that is not half of C++'s "::".
var fileAndSymbol = regexp.MustCompile(`^(.*?[^:]):([^:].*)$`)

// ParseSpec reads FILE:SYMBOL.
func ParseSpec(text string) (Spec, error) {
	parts := fileAndSymbol.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Spec{}, errors.New("give the program or library and the function as FILE:SYMBOL, such as libsolver.so:Solver::step")
	}
	s := Spec{strings.TrimSpace(parts[1]), strings.TrimSpace(parts[2])}
	// A process knows its files by their real paths.
	if path, err := filepath.Abs(s.File); err == nil && strings.Contains(s.File, "/") {
		if s.File, err = filepath.EvalSymlinks(path); err != nil {
			s.File = path // It may be a path in a container.
		}
	}
	return s, nil
}

func (s Spec) namesFile(path string) bool {
	return path == s.File || strings.HasPrefix(filepath.Base(path)+".", s.File+".")
}

var (
	templateArguments = regexp.MustCompile(`<[^<>]*>`)
	lastIdentifier    = regexp.MustCompile(`(\w*)\W*$`)
	outerScope        = regexp.MustCompile(`^[\w*&]+(<[^()]*?>)?(::| )`)
	abiTag            = regexp.MustCompile(`\[abi:\w+\]`)
	constAfterType    = regexp.MustCompile(`([\w:]+) const\b`)
	// A compiler's copy of a function has a suffix. A cold part is no function of its own.
	cloneSuffix = regexp.MustCompile(`(\.(constprop|isra|part|llvm|lto_priv|__uniq)\.\d+)+$`)
)

// stem returns text that every matching symbol holds, in lower case.
func (s Spec) stem() string {
	name, _, _ := strings.Cut(s.Symbol, "(")
	if strings.Contains(name, "operator") {
		return ""
	}
	for templateArguments.MatchString(name) {
		name = templateArguments.ReplaceAllString(name, "")
	}
	return strings.ToLower(lastIdentifier.FindStringSubmatch(name)[1])
}

// namesSymbol reports whether a symbol is the function. Of a C++ name, the outer
// scopes, the template arguments and the parameters may each be left out.
func (s Spec) namesSymbol(symbol string) bool {
	plain, lower := cloneSuffix.ReplaceAllString(symbol, ""), strings.ToLower(s.Symbol)
	module, procedure, inModule := strings.Cut(lower, "::")
	switch {
	case symbol == s.Symbol, plain == s.Symbol:
		return true
	case strings.Contains(plain, "."):
		return false
	case plain == lower+"_", strings.HasSuffix(plain, "_MOD_"+lower), strings.HasSuffix(plain, "_mp_"+lower+"_"),
		inModule && plain == "__"+module+"_MOD_"+procedure:
		return true // Fortran.
	}
	wanted := compact(s.Symbol)
	return plain+"()" == wanted || slices.ContainsFunc(spellings, func(options []demangle.Option) bool {
		return namesScoped(strings.ReplaceAll(demangle.Filter(plain, options...), "(anonymous namespace)::", ""), wanted)
	})
}

var spellings = [][]demangle.Option{{demangle.NoParams, demangle.NoTemplateParams}, {demangle.NoParams}, {demangle.NoTemplateParams}, nil}

// namesScoped reports whether wanted is the name, or the name without its return type and some outer scopes.
func namesScoped(name, wanted string) bool {
	for {
		if compact(name) == wanted {
			return true
		}
		outer := outerScope.FindString(name)
		if outer == "" {
			return false
		}
		name = name[len(outer):]
	}
}

// compact removes the differences between how people and demanglers write a name.
func compact(name string) string {
	name = constAfterType.ReplaceAllString(abiTag.ReplaceAllString(strings.TrimSuffix(name, " const"), ""), "const $1")
	return strings.ReplaceAll(strings.Join(strings.Fields(name), ""), "(void)", "()")
}
