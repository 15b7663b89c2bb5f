package jobs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dmbpf/dmbpf/probes/follow"
)

// A job's ID comes from names that users can choose, and ends up in file names and labels.
func FuzzInCgroups(f *testing.F) {
	f.Add("0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_1\n")
	f.Add("4:memory:/slurm_n1/uid_1000/job_12/step_batch\n0::/\n")
	f.Add("0::/n1_slurmstepd.scope/s8FXJCCS3F9Z00/step_0\n")
	f.Add("0::/kubepods/burstable/pod0f6d2c1e-8a4b-4c7d-9e3f-5a6b7c8d9e0f/" + strings.Repeat("ab", 32))
	f.Add("0::/user.slice/user-1000.slice/user@1000.service/apptainer-...scope/a")
	plain := regexp.MustCompile(`^[\w.-]+$`)
	f.Fuzz(func(t *testing.T, text string) {
		key, top, ok := InCgroups(follow.Cgroups(text))
		if !ok {
			return
		}
		if !plain.MatchString(key.ID) || !key.IsNamed(key.FullName()) || !strings.Contains(text, top.Path) {
			t.Errorf("the job is %+v in %+v", key, top)
		}
		if key.Kind != Container && delegated.MatchString(top.Path) {
			t.Errorf("a user's own cgroup passes for %+v", key)
		}
	})
}
