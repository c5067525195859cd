package apply

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// preview returns an existing object as it is, and as writing the step would leave it. The error is
// the API server's own.
func (p *planner) preview(ctx context.Context, s *step) (before, after *unstructured.Unstructured, err error) {
	for try := 1; ; try++ {
		if after, err = p.dryRun(ctx, s); after == nil || err != nil {
			return nil, nil, err
		}
		// A dry run returns the resourceVersion that it began from.
		if before, err = p.resource(s).Get(ctx, s.Name, metav1.GetOptions{}); err != nil || try == maxTries || before.GetResourceVersion() == after.GetResourceVersion() {
			return before, after, err
		}
	}
}

// changedFields returns the paths of the fields that differ, sorted, and no value. It leaves out
// what the API server keeps for itself.
func changedFields(before, after *unstructured.Unstructured) []string {
	authored := func(object *unstructured.Unstructured) map[string]any {
		object = shallowCopy(object)
		delete(object.Object, "status")
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		object.SetGeneration(0)
		return object.Object
	}
	return slices.Sorted(slices.Values(differences("", authored(before), authored(after))))
}

func differences(path string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		if after, isMap := after.(map[string]any); isMap {
			either := maps.Clone(before)
			maps.Copy(either, after)
			for key := range either {
				paths = append(paths, differences(path+"."+key, before[key], after[key])...)
			}
			return paths
		}
	case []any:
		if after, _ := after.([]any); len(after) == len(before) {
			for i := range before {
				paths = append(paths, differences(fmt.Sprintf("%s[%d]", path, i), before[i], after[i])...)
			}
			return paths
		}
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return []string{path}
}
