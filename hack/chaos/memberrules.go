package main

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/names"
)

// deadlineSlack is for a write that has begun in time to be stored and seen, on a busy machine. A syncer in
// Pull mode also knows the hub's time only to the second.
const deadlineSlack = 3 * time.Second

// memberJudge follows the hub's whole history, so it knows all that was ever delivered.
type memberJudge struct {
	*judge

	member string
	// arrived has each object, with its version.
	arrived sets.Set[string]
	// lastRun has the version that each hook last ran for, as far as the member can know.
	lastRun map[string]int
}

func newMemberJudge(j *judge, member string) *memberJudge {
	return &memberJudge{j, member, sets.New[string](), map[string]int{}}
}

// placementIn returns the Placement whose objects a member's namespace has.
func placementIn(space string) string {
	if space == namespace {
		return app
	}
	return space
}

func (j *memberJudge) onWrite(w *write) error {
	if _, name, _ := w.key("configmaps"); w.Type == restored || w.Type == deleted && name == names.Inventory(namespace, chart) {
		clear(j.lastRun)
	}
	isOf := func(resource string) bool { _, _, found := w.key(resource); return found }
	if w.Type == deleted || !slices.ContainsFunc([]string{"configmaps", "deployments", "jobs"}, isOf) {
		return nil
	}
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(w.KV.Value, nil, nil)
	if err != nil {
		return err
	}
	object := decoded.(client.Object)
	label, isReleased := object.GetLabels()[versionLabel]
	if !isReleased {
		return nil
	}
	version, err := strconv.Atoi(label)
	c, name := content{placementIn(object.GetNamespace()), version, j.member}, object.GetName()
	// Later writes may be corrections, which no deadline bounds.
	if key := string(w.KV.Key) + "@" + label; !j.arrived.Has(key) {
		j.arrived.Insert(key)
		deadline, isDelivered := j.deadlines[c]
		j.require(isDelivered, "%s was never delivered", c)
		j.require(!isDelivered || w.seen.Before(deadline.Add(deadlineSlack)), "%s of %s was written %v after its deadline", name, c, w.seen.Sub(deadline))
	}
	if isOf("jobs") && w.KV.Created == w.KV.Revision {
		j.require(j.lastRun[name] != version, "%s ran twice for %s", name, c)
		j.lastRun[name] = version
		j.counts.hooks++
	}
	return err
}
