package main

import (
	"errors"
	"strings"
	"testing"
)

func TestAnErrorStaysText(t *testing.T) {
	var out strings.Builder
	printError(&out, errors.Join(errors.New("pid 7 (a\x1b[2Jb) is outside"), errors.New("and more")))
	if want := "dmbpf: pid 7 (ab) is outside\nand more\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
