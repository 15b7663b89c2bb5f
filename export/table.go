package export

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

// A field is one that `report --json` prints, by its path through embedded and nested structs.
type field struct {
	name string
	path []int
	kind reflect.Type
}

// fieldsOf flattens a struct, and names a nested field as in finished.bytes.
func fieldsOf(row reflect.Type) (fields []field) {
	for i := range row.NumField() {
		f := row.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		kind := f.Type
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if !f.IsExported() || name == "-" {
			continue
		} else if kind.Kind() != reflect.Struct {
			fields = append(fields, field{name, []int{i}, kind})
			continue
		}
		for _, inner := range fieldsOf(kind) {
			fields = append(fields, field{strings.TrimPrefix(name+"."+inner.name, "."), append([]int{i}, inner.path...), inner.kind})
		}
	}
	return fields
}

func reportTables() []field {
	return slices.DeleteFunc(fieldsOf(reflect.TypeFor[analyze.Report]()), func(f field) bool {
		return f.kind.Kind() != reflect.Slice || f.kind.Elem().Kind() != reflect.Struct
	})
}

// Table gives the format of a CSV file that holds the events, or one of the report's lists.
func Table(name string) (Format, error) {
	names := []string{"events"}
	if name == names[0] {
		return Format{Name: "csv", Write: writeEvents}, nil
	}
	for _, table := range reportTables() {
		if names = append(names, table.name); table.name == name {
			return Format{Name: "csv", Write: table.writeRows}, nil
		}
	}
	return Format{}, fmt.Errorf("--table %q is none of %s", name, strings.Join(names, ", "))
}

// writeRows leaves out the lists within a row.
func (table field) writeRows(out io.Writer, source Source) error {
	report, err := source.report()
	if err != nil {
		return err
	}
	columns := slices.DeleteFunc(fieldsOf(table.kind.Elem()), func(f field) bool {
		return f.kind.Kind() == reflect.Slice || f.kind.Kind() == reflect.Map
	})
	var c cells
	for _, column := range columns {
		c.raw(column.name)
	}
	c.endLine()
	for _, row := range reflect.ValueOf(report).Elem().FieldByIndex(table.path).Seq2() {
		for _, column := range columns {
			value, _ := row.FieldByIndexErr(column.path) // Behind a nil pointer there is no value.
			c.raw(cellOf(reflect.Indirect(value)))
		}
		c.endLine()
	}
	_, err = out.Write(c)
	return err
}

func cellOf(value reflect.Value) string {
	switch {
	case !value.IsValid():
		return ""
	case value.Kind() == reflect.String:
		return textCell(value.String())
	case value.CanFloat():
		return strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
