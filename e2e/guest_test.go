package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/internal/testenv"
)

// An image is the root folder of a guest.
type image struct {
	t    *testing.T
	root string
}

func newImage(t *testing.T, init string) image {
	t.Helper()
	i := image{t, t.TempDir()}
	i.add(init, "/init")
	i.addProgram(testenv.Program(t, "busybox"), "/bin/busybox")
	return i
}

func (i image) add(source, target string) {
	i.t.Helper()
	start(i.t, "", "install", "-D", source, filepath.Join(i.root, target)).succeeds()
}

// addProgram also adds the libraries that it needs.
func (i image) addProgram(source, target string) {
	i.t.Helper()
	i.add(source, target)
	ldd := start(i.t, "", "ldd", source)
	ldd.wait() // It fails for a static program.
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(ldd.stdout(), -1) {
		if !exists(filepath.Join(i.root, library[1])) {
			i.add(library[1], library[1])
		}
	}
}

// pack returns the path of an initramfs.
func (i image) pack() string {
	i.t.Helper()
	testenv.Program(i.t, "cpio")
	archive := filepath.Join(i.t.TempDir(), "initramfs")
	start(i.t, i.root, "sh", "-c", `find . | cpio --quiet -o -H newc >"$0"`, archive).succeeds()
	return archive
}

// boot runs a guest without a network until it powers off. It returns the emulator, whose output is
// the console, and a folder with the tar archive unpacked that the guest wrote to its second serial port.
func boot(t *testing.T, kernel, initramfs, preemption string) (emulator *process, results string) {
	t.Helper()
	const emulatedPatience = 6 * time.Minute
	archive, results := filepath.Join(t.TempDir(), "results.tar"), t.TempDir()
	// With a thread for each processor, QEMU 7 can crash a kernel that patches its own code.
	// Expedited grace periods spare the guest minutes of removing perf events.
	emulator = start(t, "", testenv.Program(t, "qemu-system-x86_64"),
		"-accel", "tcg,thread=single", "-smp", "2", "-m", "1536", "-nodefaults", "-display", "none", "-no-reboot",
		"-serial", "stdio", "-serial", "file:"+archive, "-kernel", kernel, "-initrd", initramfs,
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable rcupdate.rcu_expedited=1 oops=panic preempt="+preemption)
	emulator.patience = emulatedPatience
	emulator.succeeds()
	if info, err := os.Stat(archive); err != nil || info.Size() == 0 {
		emulator.fatalf("the guest left no results")
	}
	start(t, results, "tar", "-xf", archive).succeeds()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(emulator.stdout())
		}
	})
	return emulator, results
}
