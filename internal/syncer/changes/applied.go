package changes

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// AsApplied cuts a live object down to the fields that desired has or manager owns. Compared with
// desired, the server's defaults then do not read as removals.
func AsApplied(live, desired *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	var owned fields
	for _, entry := range live.GetManagedFields() {
		if encoded, err := json.Marshal(entry.FieldsV1); err == nil && entry.Manager == manager {
			_ = json.Unmarshal(encoded, &owned) // Without it, only the fields that desired drops go unseen.
		}
	}
	return &unstructured.Unstructured{Object: project(live.Object, desired.Object, owned).(fields)}
}

func project(live, desired any, owned fields) any {
	switch live := live.(type) {
	case fields:
		wanted, isMap := desired.(fields)
		if !isMap {
			return live
		}
		kept := fields{}
		for key, value := range live {
			inner, isOwned := owned["f:"+key].(fields)
			if _, isWanted := wanted[key]; isWanted || isOwned {
				kept[key] = project(value, wanted[key], inner)
			}
		}
		return kept
	case []any:
		wanted, _ := desired.([]any)
		kept, liveNames, wantedNames := slices.Clone(live), namesOf(live), namesOf(wanted)
		for i := range kept {
			match := i
			if liveNames != nil && wantedNames != nil {
				match = slices.Index(wantedNames, liveNames[i])
			}
			if match >= 0 && match < len(wanted) {
				kept[i] = project(live[i], wanted[match], nil)
			}
		}
		return kept
	}
	return live
}
