package kubeapi

import "k8s.io/client-go/tools/cache"

// ListThenWatch is a ListWatch that a Reflector does not use for streaming lists. Those delay every
// event until a bookmark, which can take a second.
type ListThenWatch struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is what a Reflector asks.
func (ListThenWatch) IsWatchListSemanticsUnSupported() bool { return true }
