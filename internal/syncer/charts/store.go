package charts

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/secretstore"
)

const (
	// secretType has the version of the format: gzipped JSON of a storedBundle, cut into pieces.
	secretType corev1.SecretType = "fleet.sluice.dev/rendered.v1"

	inventoryLabel = "fleet.sluice.dev/inventory"
	contentLabel   = "fleet.sluice.dev/content"

	maxBytes = 3 * manifest.MaxTextBytes
)

type storedBundle struct {
	DefaultNamespace string               `json:"defaultNamespace"`
	Objects          []storedObject       `json:"objects"`
	HealthRules      []fleetv1.HealthRule `json:"healthRules,omitempty"`
	ChartSecrets     []string             `json:"chartSecrets,omitempty"`
}

type storedObject struct {
	Object  map[string]any      `json:"object"`
	Ignored []fleetv1.FieldPath `json:"ignored,omitempty"`
}

// Store keeps one Placement's rendered bundles in Secrets, beside its inventory.
type Store struct {
	Member *member.Client
	Owner  member.Owner
}

func (s Store) inventoryName() string { return names.Inventory(s.Owner.Namespace, s.Owner.Name) }

func (s Store) valueOf(content fleetv1.DeliveryContent) secretstore.Value {
	id := manifest.ContentID(content)
	return secretstore.Value{
		Member: s.Member, Owner: s.Owner, Name: s.inventoryName() + "-" + id, Type: secretType,
		Labels: map[string]string{inventoryLabel: s.inventoryName(), contentLabel: id},
	}
}

// Stored is a bundle, still compressed.
type Stored []byte

// Load returns nil if the content's bundle is not stored, or not whole.
func (s Store) Load(ctx context.Context, content fleetv1.DeliveryContent) (Stored, error) {
	stored, err := s.valueOf(content).Load(ctx)
	if err != nil && !conditions.IsProblem(err) {
		return nil, fmt.Errorf("reading what the chart rendered: %w", err)
	}
	return stored, err
}

// Bundle unpacks what Load has returned.
func (s Stored) Bundle() (manifest.Bundle, error) {
	var stored storedBundle
	if encoded, err := gzipped.Decompress(s, maxBytes); err != nil || utiljson.Unmarshal(encoded, &stored) != nil || len(stored.Objects) == 0 {
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonInvalidInventory,
			"the Secrets in %s with what the chart rendered are damaged; delete them, and create a new run", inventory.Namespace)
	}
	bundle := manifest.Bundle{
		DefaultNamespace: stored.DefaultNamespace, HealthRules: stored.HealthRules, ChartSecrets: stored.ChartSecrets,
		Ignored: map[*unstructured.Unstructured][]fleetv1.FieldPath{},
	}
	for _, item := range stored.Objects {
		object := &unstructured.Unstructured{Object: item.Object}
		bundle.Ignored[object] = item.Ignored
		if hook, isHook := manifest.HookOf(object); isHook {
			bundle.Hooks = append(bundle.Hooks, hook)
		} else {
			bundle.Objects = append(bundle.Objects, object)
		}
	}
	return bundle, nil
}

// Save stores a content's bundle.
func (s Store) Save(ctx context.Context, content fleetv1.DeliveryContent, bundle manifest.Bundle) error {
	stored := storedBundle{DefaultNamespace: bundle.DefaultNamespace, HealthRules: bundle.HealthRules, ChartSecrets: bundle.ChartSecrets}
	for _, object := range bundle.ObjectsAndHooks() {
		stored.Objects = append(stored.Objects, storedObject{object.Object, bundle.Ignored[object]})
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if err := s.Member.EnsureNamespace(ctx, inventory.Namespace); err != nil {
		return err
	}
	if err := s.valueOf(content).Save(ctx, gzipped.Compress(encoded)); err != nil {
		return fmt.Errorf("storing what the chart rendered: %w", err)
	}
	return nil
}

// Trim deletes the bundles of all other contents, and reports whether any is left.
func (s Store) Trim(ctx context.Context, keep ...fleetv1.DeliveryContent) (anyLeft bool, _ error) {
	secrets, err := s.Member.ListSecretMetadata(ctx, inventory.Namespace, inventoryLabel+"="+s.inventoryName())
	for _, secret := range secrets {
		if slices.ContainsFunc(keep, func(content fleetv1.DeliveryContent) bool {
			return manifest.ContentID(content) == secret.Labels[contentLabel]
		}) {
			anyLeft = true
		} else if err == nil {
			err = client.IgnoreNotFound(s.Member.Core.Secrets(inventory.Namespace).Delete(ctx, secret.Name, metav1.DeleteOptions{}))
		}
	}
	if err != nil {
		return true, fmt.Errorf("deleting what the chart rendered before: %w", err)
	}
	return anyLeft, nil
}
