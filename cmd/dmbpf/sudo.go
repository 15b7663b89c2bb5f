package main

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// sudoCaller returns the user who called sudo, if that is how dmbpf became root.
func sudoCaller() (*syscall.Credential, bool) {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, uidErr == nil && gidErr == nil && os.Getuid() == 0
}

// runAsSudoCaller gives a job the identity, groups and home that it would have had without sudo.
func runAsSudoCaller(job *exec.Cmd) {
	caller, ok := sudoCaller()
	if !ok {
		return
	}
	job.SysProcAttr = &syscall.SysProcAttr{Credential: caller}
	account, err := user.LookupId(strconv.Itoa(int(caller.Uid)))
	if err != nil {
		return // A uid without an account has no further groups and no home.
	}
	groups, _ := account.GroupIds()
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			caller.Groups = append(caller.Groups, uint32(gid))
		}
	}
	job.Env = append(os.Environ(), "HOME="+account.HomeDir, "USER="+account.Username, "LOGNAME="+account.Username)
}
