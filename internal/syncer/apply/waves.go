package apply

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const (
	// FirstWave has what even a pre hook may need: Namespaces, and what is in a chart's crds folder.
	FirstWave = math.MinInt
	// LastWave is after every other.
	LastWave = math.MaxInt
)

func (p *planner) waveOf(object *unstructured.Unstructured) int {
	if member.RefOf(object).GroupKind() == member.NamespaceKind || object.GetAnnotations()[fleetv1.CRDsFolderAnnotation] == "true" {
		return FirstWave
	}
	return p.release.WaveOf(object)
}

func (p *Plan) upTo(lastWave int) []*step {
	return slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return s.wave > lastWave })
}

// Waves returns those of the release's objects, without FirstWave, in no order.
func (p *Plan) Waves() sets.Set[int] {
	waves := sets.New[int]()
	for _, s := range p.steps {
		waves.Insert(s.wave)
	}
	return waves.Delete(FirstWave)
}

// NextWave returns the first in which Apply has something left to write, or LastWave. It passes over FirstWave.
func (p *Plan) NextWave() int {
	next := LastWave
	for _, s := range p.steps {
		if s.isPending() && s.wave != FirstWave {
			next = min(next, s.wave)
		}
	}
	return next
}

// EntriesUpTo is like Entries, for the objects up to a wave.
func (p *Plan) EntriesUpTo(lastWave int) []inventory.Entry { return entriesOf(p.upTo(lastWave)) }

// FindsWorkload reports whether the member already has one of the release's workloads, whoever made it.
func (p *Plan) FindsWorkload() bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return s.live != nil && s.mode == "" && s.batch() == workloadBatch })
}
