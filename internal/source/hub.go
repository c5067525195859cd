package source

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// ConfigMapNames returns the ConfigMaps that sources read.
func ConfigMapNames(sources []fleetv1.Source) sets.Set[string] {
	found := sets.New[string]()
	for _, source := range sources {
		for _, from := range append(valuesFrom(source), fleetv1.ValuesSource{ConfigMapRef: source.ConfigMapRef}) {
			if from.ConfigMapRef != nil {
				found.Insert(from.ConfigMapRef.Name)
			}
		}
	}
	return found
}

// SecretNames returns the Secrets that sources read, for their content or for credentials.
func SecretNames(sources []fleetv1.Source) sets.Set[string] {
	found := sets.New[string]()
	for _, source := range sources {
		own := source.SecretRef
		if options := FetchOptions(source); options != nil {
			own = options.SecretRef
		}
		for _, from := range append(valuesFrom(source), fleetv1.ValuesSource{SecretRef: own}) {
			if from.SecretRef != nil {
				found.Insert(from.SecretRef.Name)
			}
		}
	}
	return found
}

// readObject returns a file for each key of a ConfigMap or else a Secret, sorted by name.
func (r Reader) readObject(ctx context.Context, configMapRef *fleetv1.ConfigMapReference, secretRef *fleetv1.SecretReference) (name string, files []manifest.File, err error) {
	key, values, confidential := client.ObjectKey{Namespace: r.Placement.Namespace}, map[string][]byte{}, false
	if configMapRef != nil {
		configMap := &corev1.ConfigMap{}
		key.Name, name = configMapRef.Name, "ConfigMap "+configMapRef.Name
		err = kubeapi.GetRequired(ctx, r.Hub, key, configMap, fleetv1.ReasonSourceNotFound)
		maps.Copy(values, configMap.BinaryData)
		for key, text := range configMap.Data {
			values[key] = []byte(text)
		}
	} else {
		secret := &corev1.Secret{}
		key.Name, name = secretRef.Name, "Secret "+secretRef.Name
		err = kubeapi.GetRequired(ctx, r.Hub, key, secret, fleetv1.ReasonSourceNotFound)
		values, confidential = secret.Data, secret.Annotations[fleetv1.ConfidentialAnnotation] != "false"
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		files = append(files, manifest.File{Origin: name + ", key " + key, Data: values[key], IsConfidential: confidential})
	}
	return name, files, err
}
