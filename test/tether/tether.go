// Package tether makes child processes die with this one, however it ends.
//
// A tethered program starts through a shell script that notes its process group. A watchdog
// reads a pipe that only this process holds open, and kills those groups when the kernel closes
// it. That covers SIGKILL and panics, and needs nothing particular to Linux.
package tether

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

// Tether holds processes.
type Tether struct {
	dir      string
	watchdog *exec.Cmd
	pipe     io.Closer
}

// New keeps its files in a new folder under dir.
func New(dir string) (t *Tether, err error) {
	t = &Tether{}
	if t.dir, err = os.MkdirTemp(dir, "tether-"); err != nil {
		return nil, err
	}
	t.watchdog = exec.CommandContext(context.Background(), "/bin/sh", "-c",
		`read -r _; for file in *.group; do note=${file%.group}; kill -s KILL -- "-${note##*.}"; done; exit 0`)
	t.watchdog.Dir = t.dir
	t.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of reach of Ctrl-C.
	if t.pipe, err = t.watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	return t, t.watchdog.Start()
}

// Close kills whatever still runs.
func (t *Tether) Close() error { return errors.Join(t.pipe.Close(), t.watchdog.Wait()) }

// script runs its arguments. Help ends by itself, and envtest asks for it outside a process group.
func script(notePrefix string) string {
	return fmt.Sprintf(`[ "$2" = --help ] || : >%s$$.group; kill -0 %d && exec "$@"`, quote(notePrefix), os.Getpid())
}

// Wrap returns a program that behaves as the given one, for a library that starts it in a
// process group of its own, one at a time, and stops it just before Close.
func (t *Tether) Wrap(program string) (string, error) {
	path := filepath.Join(t.dir, filepath.Base(program))
	// Each start forgets the one before, whose group's id is free for someone else's process.
	text := fmt.Sprintf("#!/bin/sh\nrm -f %[1]s.*.group\nset -- %[2]s \"$@\"\n%[3]s\n", quote(path), quote(program), script(path+"."))
	// A fork during the write would inherit the open file, and the exec would then find it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(text), 0o700)
}

// Sweep lets go of wrapped programs that have ended, whose group ids are free for others.
func (t *Tether) Sweep() error {
	files, err := filepath.Glob(filepath.Join(t.dir, "*.group"))
	for _, file := range files {
		group, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(file), ".group")) // The script named it.
		if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}

// Command is like exec.CommandContext, but the end of ctx sends SIGTERM first. Use [Tether.Wait] on it.
func (t *Tether) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script(t.dir + "/"), "sh", program}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = gracePeriod
	return cmd
}

// Wait waits for a started Command, then kills what it left behind in its process group.
func (t *Tether) Wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Usually there is nothing.
	// The group's id is now free for someone else's process, which the watchdog must not kill.
	_ = os.Remove(filepath.Join(t.dir, strconv.Itoa(cmd.Process.Pid)+".group"))
	return err
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
