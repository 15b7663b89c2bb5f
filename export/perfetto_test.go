package export

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/synthetic"
)

// A decoded message holds each field's values: numbers, or the bytes of texts and messages.
type decoded struct {
	numbers map[protowire.Number]uint64
	parts   map[protowire.Number][][]byte
}

func decode(t *testing.T, data []byte) decoded {
	t.Helper()
	d := decoded{map[protowire.Number]uint64{}, map[protowire.Number][][]byte{}}
	for len(data) > 0 {
		field, kind, n := protowire.ConsumeField(data)
		check(t, protowire.ParseError(n))
		switch value := data[protowire.SizeTag(field):n]; kind {
		case protowire.VarintType:
			d.numbers[field], _ = protowire.ConsumeVarint(value)
		case protowire.Fixed64Type:
			d.numbers[field], _ = protowire.ConsumeFixed64(value)
		default:
			part, _ := protowire.ConsumeBytes(value)
			d.parts[field] = append(d.parts[field], part)
		}
		data = data[n:]
	}
	return d
}

// readTrace gives a line for each slice, counter value and flow, by the rules of Perfetto's
// importer. It has the schema's numbers of its own, so that a slip in the writer's shows.
func readTrace(t *testing.T, data []byte) (lines []string) {
	t.Helper()
	tracks, texts := map[uint64]string{0: ""}, map[[2]uint64]string{}
	var events []decoded
	for i, raw := range decode(t, data).parts[1] {
		packet := decode(t, raw)
		if packet.numbers[10] == 0 || (i == 0) != (packet.numbers[13] == 1) {
			t.Fatalf("packet %d has no sequence, or the wrong flags: %v", i, packet.numbers)
		}
		for _, raw := range packet.parts[60] {
			d := decode(t, raw)
			tracks[d.numbers[1]] = tracks[d.numbers[5]] + "/" + string(d.parts[2][0])
		}
		for field, entries := range decode(t, slices.Concat(packet.parts[12]...)).parts {
			for _, raw := range entries {
				entry := decode(t, raw)
				texts[[2]uint64{uint64(field), entry.numbers[1]}] = string(entry.parts[2][0])
			}
		}
		for _, raw := range packet.parts[11] {
			event := decode(t, raw)
			event.numbers[0] = packet.numbers[8]
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b decoded) int { return cmp.Compare(a.numbers[0], b.numbers[0]) })
	open, flows := map[uint64][]decoded{}, map[uint64]string{}
	for _, e := range events {
		time, track, first := e.numbers[0], e.numbers[11], e
		switch stack := open[track]; e.numbers[9] {
		case 1:
			open[track] = append(stack, e)
		case 2:
			first, open[track] = stack[len(stack)-1], stack[:len(stack)-1]
		case 4:
			lines = append(lines, fmt.Sprint(tracks[track], " @", time, " = ", math.Float64frombits(e.numbers[44])))
			continue
		}
		name := fmt.Sprint(texts[[2]uint64{2, first.numbers[10]}], " @", first.numbers[0])
		if id := e.numbers[47]; id != 0 {
			flows[id] = name
		} else if from := flows[e.numbers[48]]; from != "" {
			lines = append(lines, from+" -> "+name)
		}
		if e.numbers[9] == 1 {
			continue
		}
		line := fmt.Sprint(tracks[track], " ", name, "-", time)
		for _, raw := range first.parts[4] {
			a := decode(t, raw).numbers
			line += " " + texts[[2]uint64{3, a[1]}] + "=" + cmp.Or(texts[[2]uint64{29, a[17]}], fmt.Sprint(int64(a[4]|a[7])))
		}
		lines = append(lines, line)
	}
	for track, stack := range open {
		if len(stack) > 0 {
			t.Errorf("%s has a slice with no end", tracks[track])
		}
	}
	return lines
}

func TestPerfettoShowsEveryKindOfRow(t *testing.T) {
	const a, b = "/Processes/rank 0: halo, pid 1000", "/Processes/rank 1: solver, pid 1001"
	all := strings.Join(readTrace(t, written(t, writePerfetto, awkward("halo").source(analyze.Selection{}))), "\n")
	for _, want := range []string{
		a + " MPI_Send @200-300 role=send bytes=64 peer=1 caller=halo at job+0x10\n",
		a + " cuMemcpyHtoD @250-280 role=host_to_device bytes=64 within=MPI_Send",
		b + " MPI_Irecv @800-800 role=receive bytes=8 peer=0 within=MPI_Wait flags=part",
		b + " MPI_Irecv @500-510 role=post_receive peer=any",
		"MPI_Send @200 -> MPI_Recv @100",
		"MPI_Send @700 -> MPI_Irecv @800",
		a + " MPI_Send @1000-1010 role=send peer=1 result=6 flags=failed",
		a + " MPI_Send @1100-1110 role=send bytes=unknown",
		a + " MPI_Send @1300-1300 role=send bytes=unknown peer=1 flags=unfinished",
		a + "/regions, from first call to last halo @200-750",
		a + "/not probed MPI_Send not probed: sampled @4000-8000",
		a + "/not probed MPI_Recv not probed: sampled @5000-8500",
		a + "/estimated calls ~MPI_Send @8000-8000 count=40 count_low=30 count_high=55 over_last_ns=4000 mean_duration_ns=50 role=send mean_bytes=8",
		a + "/socket bytes sent so far @2000 = 70",
		b + " still in MPI_Recv @9000-9000 for_ns=6000 peer=0 tag=any",
		"/Hardware/eth0/net_tx @0 = 2e+06",
		"/Hardware/eth0/lower bounds net_tx may be too low @0-0",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("no %q in\n%s", want, all)
		}
	}
}

func TestPerfettoHasEachCallAndMessageOfTheReport(t *testing.T) {
	for _, selection := range []analyze.Selection{{}, {Ops: []string{"MPI_Isend", "MPI_Irecv"}}} {
		source := player(synthetic.Job{Ranks: 8, Events: 5000}.Play).source(selection)
		var calls, flows, messages int64
		for _, line := range readTrace(t, written(t, writePerfetto, source)) {
			if strings.Contains(line, " -> ") {
				flows++
			} else if strings.Contains(line, "caller=") && !strings.Contains(line, "flags=part") {
				calls++
			}
		}
		report, err := source.report()
		check(t, err)
		for _, pair := range report.Pairs {
			messages += pair.Messages
		}
		if calls != report.Total.Count || flows != messages || flows == 0 {
			t.Errorf("the trace has %d calls and %d flows, the report %d and %d", calls, flows, report.Total.Count, messages)
		}
	}
}
