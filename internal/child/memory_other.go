//go:build !linux

package child

// The images run on Linux. Elsewhere, as in a sandbox on a laptop, a child has only its deadline.

func privateMemory(int) int64 { return 0 }

func limitOwnMemory() error { return nil }
