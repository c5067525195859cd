package source

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// ConfigMapNames returns the ConfigMaps that sources read.
func ConfigMapNames(sources []fleetv1.Source) sets.Set[string] {
	found := sets.New[string]()
	for _, source := range sources {
		if source.ConfigMapRef != nil {
			found.Insert(source.ConfigMapRef.Name)
		}
	}
	return found
}

// readConfigMap returns a file for each key, sorted by name.
func readConfigMap(ctx context.Context, hub client.Reader, placement *fleetv1.Placement, name string) (files []manifest.File, err error) {
	configMap := &corev1.ConfigMap{}
	if err := kubeapi.GetRequired(ctx, hub, client.ObjectKey{Namespace: placement.Namespace, Name: name}, configMap, fleetv1.ReasonSourceNotFound); err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	maps.Copy(values, configMap.BinaryData)
	for key, text := range configMap.Data {
		values[key] = []byte(text)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		files = append(files, manifest.File{Origin: fmt.Sprintf("ConfigMap %s, key %s", name, key), Data: values[key]})
	}
	if len(files) == 0 {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidManifests,
			"Placement %s: ConfigMap %s is empty, which would prune its objects; check what was meant to fill it, or take it out of the sources",
			placement.Name, name)
	}
	return files, nil
}
