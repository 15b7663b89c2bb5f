package node

import (
	"errors"
	"slices"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// A tree is some processes and their descendants.
type tree struct {
	roots []trace.ProcessID
	// belowOnly leaves out the roots themselves.
	belowOnly bool
	// members holds those that are running, whoever owns them. left is when the last one exited.
	members map[trace.ProcessID]bool
	left    int64
}

// WatchTree subscribes to the processes of the viewer among the roots and their descendants, from now on.
func (r *Router) WatchTree(viewer Viewer, roots []trace.ProcessID, belowOnly bool) (*Subscription, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.closed {
		return nil, errStopping
	}
	s := r.subscribe(viewer, probes.Now())
	s.tree, r.trees[s] = tree{roots: roots, belowOnly: belowOnly, members: map[trace.ProcessID]bool{}}, true
	for _, p := range r.processes {
		if r.descends(p, roots) {
			r.admit(s, p)
		}
	}
	return s, nil
}

func (r *Router) descends(p *process, roots []trace.ProcessID) bool {
	for n := 0; p != nil && n < maxAncestors; p, n = r.processes[p.Parent], n+1 {
		if slices.Contains(roots, p.ID) {
			return true
		}
	}
	return false
}

// offer shows a tree a process that is new or has changed.
func (r *Router) offer(s *Subscription, p *process) {
	if t := &s.tree; t.members[p.ID] || t.members[p.Parent] || slices.Contains(t.roots, p.ID) || slices.Contains(t.roots, p.Parent) {
		r.admit(s, p)
	}
}

func (r *Router) admit(s *Subscription, p *process) {
	t := &s.tree
	if p.End != 0 {
		delete(t.members, p.ID)
		t.left = max(t.left, p.End)
		return
	}
	t.members[p.ID] = true
	if s.viewer.Sees(p.origin.Owner) && (!t.belowOnly || !slices.Contains(t.roots, p.ID)) {
		r.seat(p, s.feed)
	}
}

func (r *Router) endTrees() (err error) {
	for s := range r.trees {
		if t := &s.tree; len(t.members) == 0 && t.left != 0 && r.until-t.left > lastRows {
			err = errors.Join(err, r.end(s))
		}
	}
	return err
}
