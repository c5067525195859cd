package child

import (
	"fmt"
	"os"
	"syscall"
)

// privateMemory returns what a process has resident and shares with no other, or 0 if it is gone.
func privateMemory(pid int) int64 {
	var size, resident, shared int64
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(text), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}

// limitOwnMemory stops an allocation that would be over before the parent looks. The limit is
// higher than the parent's, since it also counts what is mapped and not used.
func limitOwnMemory() error {
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: 3 * MaxMemory, Max: 3 * MaxMemory})
}
