// Package subprocess makes child processes die with this one, however it ends.
//
// A supervised program starts through a shell script that notes its process group. A watchdog
// reads a pipe that only this process keeps open, and kills those groups when the kernel closes
// it. That covers SIGKILL and panics, and needs nothing particular to Linux.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const gracePeriod = 10 * time.Second

// Supervisor kills the processes that were started through it, when it is closed or this process ends.
type Supervisor struct {
	dir      string
	watchdog *exec.Cmd
	pipe     io.Closer
}

// NewSupervisor keeps its files in a new folder under dir.
func NewSupervisor(dir string) (s *Supervisor, err error) {
	s = &Supervisor{}
	if s.dir, err = os.MkdirTemp(dir, "supervisor-"); err != nil {
		return nil, err
	}
	s.watchdog = exec.CommandContext(context.Background(), "/bin/sh", "-c",
		`read -r _; for file in *.group; do note=${file%.group}; kill -s KILL -- "-${note##*.}"; done; exit 0`)
	s.watchdog.Dir = s.dir
	s.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of reach of Ctrl-C.
	if s.pipe, err = s.watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	return s, s.watchdog.Start()
}

// Close kills whatever still runs.
func (s *Supervisor) Close() error { return errors.Join(s.pipe.Close(), s.watchdog.Wait()) }

// script runs its arguments. Help ends by itself, and envtest asks for it outside a process group.
func script(notePrefix string) string {
	return fmt.Sprintf(`[ "$2" = --help ] || : >%s$$.group; kill -0 %d && exec "$@"`, quote(notePrefix), os.Getpid())
}

// Wrap returns a program that behaves as the given one, for a library that starts it in a
// process group of its own, one at a time, and stops it just before Close.
func (s *Supervisor) Wrap(program string) (string, error) {
	path := filepath.Join(s.dir, filepath.Base(program))
	// Each start forgets the one before, whose group's id is free for someone else's process.
	text := fmt.Sprintf("#!/bin/sh\nrm -f %[1]s.*.group\nset -- %[2]s \"$@\"\n%[3]s\n", quote(path), quote(program), script(path+"."))
	// A fork during the write would inherit the open file, and the exec would then find it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(text), 0o700)
}

// ForgetEnded drops wrapped programs that have ended, since other processes may get their group ids.
func (s *Supervisor) ForgetEnded() error {
	files, err := filepath.Glob(filepath.Join(s.dir, "*.group"))
	for _, file := range files {
		group, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(file), ".group")) // The script named it.
		if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}

// Command is like exec.CommandContext, but the end of ctx sends SIGTERM first. Use [Supervisor.Wait] on it.
func (s *Supervisor) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script(s.dir + "/"), "sh", program}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = gracePeriod
	return cmd
}

// Wait waits for a started Command, then kills what it left behind in its process group.
func (s *Supervisor) Wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Usually there is nothing.
	// The group's id is now free for someone else's process, which the watchdog must not kill.
	_ = os.Remove(filepath.Join(s.dir, strconv.Itoa(cmd.Process.Pid)+".group"))
	return err
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
