// Package names derives the names of the objects that Sluice creates. Released objects are
// found by these names, so no result may change.
package names

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

// Syncer names a SyncTarget's Deployment, ServiceAccount, Role, RoleBinding and Lease.
func Syncer(target string) string {
	return "synctarget-" + target
}

// MemberNamespace is the one namespace that Sluice has on a member.
const MemberNamespace = "sluice-inventory"

// PullSyncer names, on a member, the Deployment of a syncer in Pull mode, and its account, rights, Secret, Lease and claim.
func PullSyncer(namespace, target string) string {
	return "syncer-" + namespace + "-" + target
}

// OfflineCopy names, on a member, the Secrets with a pull syncer's copy of one of a Placement's objects on the hub. The id fits in a label.
func OfflineCopy(namespace, target, placement, object string) (name, id string) {
	id = fmt.Sprintf("%.10x", sha256.Sum256([]byte(strings.Join([]string{namespace, target, placement, object}, "/"))))
	return "copy-" + placement + "-" + id, id
}

// Snapshot names a Placement's snapshot.
func Snapshot(placement string, index int32) string {
	return fmt.Sprintf("%s-%d", placement, index)
}

// SnapshotIndex is the inverse of Snapshot.
func SnapshotIndex(placement, snapshot string) (int32, bool) {
	index, err := strconv.ParseInt(strings.TrimPrefix(snapshot, placement+"-"), 10, 32)
	if err != nil || Snapshot(placement, int32(index)) != snapshot {
		return 0, false
	}
	return int32(index), true
}

// SnapshotPart names one of a snapshot's parts, by its position and its content.
func SnapshotPart(snapshot string, position int, content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%s-%d-%x", snapshot, position, sum[:5])
}

// PlacementKey names the Secret with the key that a Placement's snapshots are encrypted under.
func PlacementKey(placement string) string {
	return join("placement-key", placement)
}

// TargetKey names the Secret with the key that a SyncTarget's syncer shares with the manager.
func TargetKey(target string) string {
	return join("synctarget-key", target)
}

// Delivery names the Delivery of a Placement to a SyncTarget.
func Delivery(placement, target string) string {
	return join(placement, target)
}

// Inventory names the ConfigMap, on a member, that lists a Placement's objects.
func Inventory(namespace, placement string) string {
	return join(namespace, placement)
}

// ApprovalRequest names the request at one gate of a run. The nonce must tell it from all others.
func ApprovalRequest(run, side, stage, nonce string) string {
	return hashed(run+"-"+side+"-"+stage, nonce)
}

// Check names that of one task of a run on one SyncTarget, and also its Job. The gate must tell it from all others.
func Check(run, task, target, gate string) string {
	// A dot would keep the name of the Job's pod from being a host name.
	return hashed(strings.ReplaceAll(run+"-"+task+"-"+target, ".", "-"), gate+"/"+task+"/"+target)
}

// MaxLength is that of a label's value, which most of these names are also used as.
const MaxLength = 63

// WithSuffix returns name-suffix, with name shortened as far as it must be.
func WithSuffix(name, suffix string) string {
	return strings.TrimRight(name[:min(len(name), MaxLength-len(suffix)-1)], "-.") + "-" + suffix
}

// join always adds a hash, because ("a-b", "c") and ("a", "b-c") read the same without one.
func join(first, second string) string {
	return hashed(first+"-"+second, first+"/"+second)
}

func hashed(readable, identity string) string {
	const maxReadable = 52 // 63 with the hash

	if len(readable) > maxReadable {
		readable = strings.TrimRight(readable[:maxReadable], "-.")
	}
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s-%x", readable, sum[:5])
}
