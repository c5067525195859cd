package apply

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
)

// preview returns an existing object as it is, and as writing the step would leave it, both without
// what the API server keeps for itself. The error is the API server's own.
func (p *planner) preview(ctx context.Context, s *step) (before, after *unstructured.Unstructured, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if before, err = p.resource(s).Get(ctx, s.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		s.live = p.cache.Summarize(before)
		after, err = p.dryRun(ctx, s)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, object := range []*unstructured.Unstructured{before, after} {
		delete(object.Object, "status")
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		object.SetGeneration(0)
	}
	return before, after, nil
}

// changedFields returns the paths of the fields that a step would change, and no value.
func (p *planner) changedFields(ctx context.Context, s *step) ([]string, error) {
	before, after, err := p.preview(ctx, s)
	if err != nil {
		return nil, writeError(s.Ref, err)
	}
	return differences("", before.Object, after.Object), nil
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
