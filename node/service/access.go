package service

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/node"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

// maxPIDs bounds the work of one request.
const maxPIDs = 1024

// A Node is the tracer that a [Server] gives access to.
type Node struct {
	Router   *node.Router
	Follower *follow.Follower
	Scope    follow.Scope
	// Budget is that of every process, or 0 for none.
	Budget float64
	// RunBudget is what a launched job has instead, and the most that it may ask for. At 1 it may ask for exact tracing.
	RunBudget float64
}

// A watch is a request that has been granted.
type watch struct {
	*node.Subscription
	budget    float64
	endLaunch func()
}

func (w *watch) close() {
	if w.Close(); w.endLaunch != nil {
		w.endLaunch()
	}
}

func (n *Node) grant(peer *unix.Ucred, request Request) (w *watch, err error) {
	viewer, w := node.Viewer(peer.Uid), &watch{}
	if w.budget, err = n.budgetFor(request); err != nil {
		return nil, err
	}
	switch {
	case request.Launch:
		return w, n.launch(viewer, int(peer.Pid), w)
	case request.Job != "":
		w.Subscription, err = n.Router.WatchJob(viewer, request.Job, request.History)
		return w, err
	case request.OwnPID != int(peer.Pid):
		return nil, errors.New("the pids in this container are not those of the node's service; give --job, or attach from outside")
	case len(request.PIDs) > maxPIDs:
		return nil, fmt.Errorf("the node's service takes at most %d pids; give their launcher's", maxPIDs)
	}
	var roots []trace.ProcessID
	for _, pid := range request.PIDs {
		stat, err := n.find(viewer, pid)
		if err != nil {
			return nil, err
		}
		roots = append(roots, follow.IDOf(stat))
	}
	w.Subscription, err = n.Router.WatchTree(viewer, roots, false)
	return w, err
}

// find only gives a clear refusal early. What protects others is that the router looks at the owner of every row.
func (n *Node) find(viewer node.Viewer, pid int) (procfs.ProcStat, error) {
	stat, err := follow.Find(pid)
	if err != nil && viewer != node.Operator {
		return stat, fmt.Errorf("no running process of yours has pid %d on this node; `pgrep -a NAME` lists pids", pid)
	} else if err != nil {
		return stat, err
	}
	switch origin := follow.OriginOf(follow.IDOf(stat)); {
	case !viewer.Sees(origin.Owner):
		return stat, fmt.Errorf("pid %d belongs to another user, or runs with privileges; you may trace only your own processes, and `dmbpf jobs` lists your jobs", pid)
	case !n.Scope.Holds(origin.Cgroups):
		return stat, fmt.Errorf("pid %d (%s) is outside the cgroup that the node's service traces; start the job through the scheduler, or use sudo", pid, stat.Comm)
	}
	return stat, nil
}

func (n *Node) launch(viewer node.Viewer, pid int, w *watch) error {
	launcher, err := n.find(viewer, pid)
	if err != nil {
		return err
	}
	if w.endLaunch, err = n.Follower.BeginLaunch(launcher, w.budget); err != nil {
		return err
	}
	if w.Subscription, err = n.Router.WatchTree(viewer, []trace.ProcessID{follow.IDOf(launcher)}, true); err != nil {
		w.endLaunch()
	}
	return err
}

// usualRunBudget is that of a launched job that asks for none, where the operator allows as much.
const usualRunBudget = 0.05

// budgetFor keeps what a user asks for to their own new processes, and to what the operator
// allows: all jobs share one ring, which a job without a budget can fill.
func (n *Node) budgetFor(request Request) (float64, error) {
	asked := *cmp.Or(request.Budget, &n.Budget)
	switch {
	case request.Budget == nil && request.Launch && n.Budget != 0:
		return min(usualRunBudget, n.RunBudget), nil
	case asked == n.Budget:
		return asked, nil
	case n.Budget == 0:
		return 0, errors.New("the node's service traces every call, so it takes no --budget")
	case !request.Launch:
		return 0, fmt.Errorf("the node's service holds running jobs to a budget of %g%%; --exact and --budget work with `dmbpf run`, or with sudo", 100*n.Budget)
	case asked == 0 && n.RunBudget == 1, asked >= 0.001 && asked <= n.RunBudget:
		return asked, nil
	}
	return 0, fmt.Errorf("the node's service allows a --budget of at most %g%%, so that no job crowds out the others' events; "+
		"its operator can raise --run-budget, and at 100%% that allows --exact", 100*n.RunBudget)
}
