package mpi

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/testenv"
	"github.com/dmbpf/dmbpf/probes/elffile"
)

// parameters says what the declaration of an argument of each meaning looks like.
var parameters = map[string]string{
	"buffer": `void \*sendbuf`, "count": `(int|MPI_Count) \w*count$`, "counts": `(int|MPI_Count) \w+counts\[\]`,
	"type": `MPI_Datatype \w+$`, "types": `MPI_Datatype sendtypes\[\]`,
	"rcount": `(int|MPI_Count) (recv|result_|)count$`, "rcounts": `(int|MPI_Count) recvcounts\[\]`,
	"rtype": `MPI_Datatype (recvtype|result_datatype|datatype)$`, "rtypes": `MPI_Datatype recvtypes\[\]`,
	"peer": `int (dest|root|rank|target_rank)$`, "tag": `int (send)?tag$`, "source": `int (source|dest)$`, "rtag": `int (recv)?tag$`,
	"comm": `MPI_Comm |MPI_Win \*`, "window": `MPI_Win win`, "op": `MPI_Op `, "status": `MPI_Status `, "request": `MPI_Request `,
	"message": `MPI_Message \*`, "flag": `int \*flag`, "index": `int (\*ind|array_of_indices)`, "done": `int \*outcount`,
	"partitions": `int partitions`,
}

func TestTableAgreesWithTheStandardsPrototypes(t *testing.T) {
	var header []byte
	for _, name := range []string{"mpi_proto.h", "mpio.h"} {
		text, _ := os.ReadFile(filepath.Join(testenv.Conda(t, "mpich5"), "include", name))
		header = append(header, text...)
	}
	declared := 0
	for name, row := range rows {
		prototype := regexp.MustCompile(`int P` + row.Name + `\(([^)]*)\)`).FindSubmatch(header)
		if prototype == nil {
			if !strings.Contains(name, "_ordered") { // The forms' rule also names non-blocking ones that the standard lacks.
				t.Errorf("%s is not declared", row.Name)
			}
			continue
		}
		declared++
		arguments := strings.Split(strings.Join(strings.Fields(string(prototype[1])), " "), ", ")
		large := row.Traits&uint16(bpf.MPITraitTRAIT_LARGE_COUNT) != 0
		for word, meaning := range meanings {
			at := int(row.At[meaning]) - 1
			if at < 0 {
				continue
			}
			if at >= len(arguments) || !regexp.MustCompile(parameters[word]).MatchString(arguments[at]) ||
				strings.Contains(word, "count") && large != strings.Contains(arguments[at], "MPI_Count") {
				t.Errorf("argument %d of %s(%s) is not its %s", at, row.Name, strings.Join(arguments, ", "), word)
			}
		}
	}
	if declared < 300 {
		t.Errorf("only %d functions were checked", declared)
	}
}

func TestEveryOffsetIsFoundInEachLibrary(t *testing.T) {
	testenv.EachMPI(t, func(t *testing.T, mpi testenv.MPI) {
		handle, err := os.Open(mpi.Library(t))
		if err != nil {
			t.Fatal(err)
		}
		file, err := elffile.Parse(handle, handle.Name())
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = file.Close() }()
		library := new(API).Inspect(file)
		layout, _ := library.Detail.(bpf.MPILibrary)
		for _, offset := range []uint32{
			layout.TypeSize, layout.CommRank, layout.CommLocal, layout.CommRemote, layout.CommTopology,
			layout.WindowMembers, layout.RequestStatus,
		} {
			if offset == 0 || library.Problem != "" {
				t.Fatalf("%s: %+v", library.Problem, layout)
			}
		}
	})
}
