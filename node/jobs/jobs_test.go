package jobs

import (
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/probes/follow"
)

func TestInCgroups(t *testing.T) {
	const pod = "0f6d2c1e-8a4b-4c7d-9e3f-5a6b7c8d9e0f"
	long, underscored := strings.Repeat("0123456789abcdef", 4), strings.ReplaceAll(pod, "-", "_")
	container := Key{Kind: Container, ID: long[:12]}
	for cgroups, want := range map[string]Key{
		"6:freezer:/slurm/uid_1000/job_42/step_0\n0::/system.slice/slurmd.service":                   {Kind: Slurm, ID: "42"},
		"3:cpu,cpuacct:/slurm_node7/uid_1000/job_42":                                                 {Kind: Slurm, ID: "42"},
		"0::/system.slice/slurmstepd.scope/job_42/step_batch/user/task_0":                            {Kind: Slurm, ID: "42"},
		"0::/system.slice/node7_slurmstepd.scope/job_42/step_0/user/task_1":                          {Kind: Slurm, ID: "42"},
		"0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0":                        {Kind: Slurm, ID: "s5K1KKYAYG5D00"},
		"1:cpu:/docker/" + long + "\n0::/slurmstepd.scope/job_42/step_0":                             {Kind: Slurm, ID: "42"},
		"0::/system.slice/slurmstepd.scope/system":                                                   {},
		"0::/user.slice/user-5.slice/user@5.service/slurm/uid_0/job_42":                              {},
		"0::/user.slice/user-5.slice/session-3.scope":                                                {},
		"4:memory:/kubepods/burstable/pod" + pod + "/" + long:                                        {Kind: Pod, ID: pod},
		"0::/kubepods.slice/kubepods-pod" + underscored + ".slice/cri-containerd-" + long + ".scope": {Kind: Pod, ID: pod},
		"0::/system.slice/docker-" + long + ".scope":                                                 container,
		"0::/user.slice/user-5.slice/user@5.service/user.slice/libpod-" + long + ".scope/container":  container,
		"0::/lxc.payload.build-1/init.scope":                                                         {Kind: Container, ID: "build-1"},
		"0::/system.slice/apptainer-4242.scope":                                                      {Kind: Container, ID: "4242"},
	} {
		if got, _, _ := InCgroups(follow.Cgroups(cgroups)); got != want {
			t.Errorf("%q is in %+v, want %+v", cgroups, got, want)
		}
	}
}

func TestIsNamed(t *testing.T) {
	slurm, container := Key{Slurm, "42", 7}, Key{Container, "0123456789ab", 7}
	for name, want := range map[string]Key{
		"42": slurm, "42.batch": slurm, "42@7": slurm, "42@8": {}, "4": {}, "012345": container, "0123456789ABCDEF": container, "0123": {},
	} {
		for _, key := range []Key{slurm, container} {
			if got := key.IsNamed(name + " "); got != (key == want) {
				t.Errorf("%q names %+v: %v", name, key, got)
			}
		}
	}
}
