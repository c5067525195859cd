// Package rollout makes every decision about an UpdateRun. It has no client and no clock: the
// reconciler gathers the facts, calls in here, and writes what comes back.
//
// [Plan] orders the clusters when a run initializes. [LockFor] says whether the run may lock its
// Placement. [Next] takes the run one step further, and [Compare] says what that step changed.
package rollout
