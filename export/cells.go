package export

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/trace"
	"github.com/dmbpf/dmbpf/ui/term"
)

var (
	// A spreadsheet takes these for a formula, a number, a date or a truth value.
	notText = regexp.MustCompile(`(?i)^([^\pL_/]|(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]*\d[\d ,./-]*)\s*$)`)
	// Where the list separator is a semicolon, a new cell starts after each.
	formulaInside = regexp.MustCompile(`;([\s"]*[=+@-])`)
)

// textCell gives a name as a CSV field that a spreadsheet leaves as text.
func textCell(name string) string {
	name = formulaInside.ReplaceAllString(term.Clean(name), ";'$1")
	if notText.MatchString(name) {
		name = "'" + name
	}
	if strings.ContainsAny(name, `",;`) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}

// cells are lines of CSV in the making. encoding/csv would want a string made for each number.
type cells []byte

// raw adds a field that needs no quotes, or has them.
func (c *cells) raw(field string) { *c = append(append(*c, field...), ',') }

func (c *cells) blanks(n int) {
	for range n {
		*c = append(*c, ',')
	}
}

func (c *cells) integer(value int64) { *c = append(strconv.AppendInt(*c, value, 10), ',') }

func (c *cells) observed(value int64) {
	if word := standIn(value); word != "" || value == trace.None {
		c.raw(word)
	} else {
		c.integer(value)
	}
}

// identifier is in hexadecimal, since a spreadsheet keeps only 15 digits of a number.
func (c *cells) identifier(id uint64) {
	if id != 0 {
		*c = strconv.AppendUint(append(*c, "0x"...), id, 16)
	}
	c.blanks(1)
}

func (c *cells) endLine() { (*c)[len(*c)-1] = '\n' }
