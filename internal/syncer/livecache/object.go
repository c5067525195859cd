package livecache

import (
	"maps"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/health"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// HelmPolicyAnnotation is "keep" on what a chart's author wants to outlive the release.
const HelmPolicyAnnotation = "helm.sh/resource-policy"

// Object is all that is kept of a live object: a kilobyte, however large the object. It never changes.
type Object struct {
	member.Ref

	UID             types.UID
	ResourceVersion string
	// Revision changes with an edit, but not with the status.
	Revision    string
	Terminating bool
	// Watched says that the object has the label by which watches select.
	Watched bool
	// Annotations are only those that Sluice reads.
	Annotations map[string]string
	// OwnedFields has, for each of Sluice's field managers, a digest of the names of its fields
	// other than spec.replicas. Whoever edits a field takes it over, so an edit changes the digest.
	OwnedFields  map[string]string
	Replicas     *int64
	OwnsReplicas bool
	// HasTTL says that it is a Job with ttlSecondsAfterFinished.
	HasTTL bool
	// UnusedClaimClass is the StorageClass of a pending claim that no pod needs yet.
	UnusedClaimClass string

	Health conditions.State
	// Rule is what Health was computed with, or nil for the built-in check.
	Rule *health.Rule
	// Workload is nil for a kind that does not keep pods running.
	Workload *Workload
}

// Workload is the state of an object's pods.
type Workload struct {
	health.Pods

	// Template is a digest of the pods' template.
	Template string
}

// NewObject keeps what is needed of an object. The rule may be nil.
func NewObject(object *unstructured.Unstructured, rule *health.Rule) *Object {
	o := &Object{
		Ref: member.RefOf(object), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(), Revision: object.GetResourceVersion(),
		Terminating: object.GetDeletionTimestamp() != nil,
		Watched:     object.GetLabels()[fleetv1.ManagedLabel] == "true",
		Annotations: map[string]string{}, OwnedFields: map[string]string{},
		Replicas: ReplicasOf(object),
		Health:   rule.Assess(object), Rule: rule, UnusedClaimClass: health.UnusedClaimClass(object),
	}
	annotations := object.GetAnnotations()
	if generation := object.GetGeneration(); generation > 0 {
		o.Revision = string(o.UID) + strconv.FormatInt(generation, 10) + inventory.Digest([]map[string]string{object.GetLabels(), annotations})
	}
	for key, value := range annotations {
		if strings.HasPrefix(key, fleetv1.GroupVersion.Group+"/") || key == HelmPolicyAnnotation {
			o.Annotations[key] = value
		}
	}
	// GetManagedFields would encode every manager's fields again.
	managers, _ := fieldAt(object.Object, "metadata", "managedFields").([]any)
	for _, item := range managers {
		manager, _ := item.(map[string]any)
		if name, _ := manager["manager"].(string); member.IsSluice(name) && manager["operation"] == string(metav1.ManagedFieldsOperationApply) {
			fields, _ := manager["fieldsV1"].(map[string]any)
			o.OwnedFields[name] = inventory.Digest(withoutReplicas(fields))
			o.OwnsReplicas = o.OwnsReplicas || fieldAt(fields, "f:spec", "f:replicas") != nil
		}
	}
	if pods, isWorkload := health.PodsOf(object); isWorkload {
		o.Workload = &Workload{pods, inventory.FieldDigest(object, "spec", "template")}
	}
	o.HasTTL = o.GroupKind() == member.JobKind && fieldAt(object.Object, "spec", "ttlSecondsAfterFinished") != nil
	return o
}

// Owner is the Placement that the object's annotation names, as namespace/name, or "".
func (o *Object) Owner() string { return o.Annotations[fleetv1.OwnerAnnotation] }

// HealthOf returns Health if o is the object with this UID, and otherwise the zero State. o may be nil.
func (o *Object) HealthOf(uid types.UID) conditions.State {
	if o == nil || o.UID != uid {
		return conditions.State{}
	}
	return o.Health
}

// ReplicasOf returns spec.replicas, or nil.
func ReplicasOf(object *unstructured.Unstructured) *int64 {
	if replicas, isNumber := fieldAt(object.Object, "spec", "replicas").(int64); isNumber {
		return &replicas
	}
	return nil
}

// fieldAt returns what is at path, not a copy of it, or nil.
func fieldAt(fields map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return value
}

func withoutReplicas(fields map[string]any) map[string]any {
	spec, hasSpec := fields["f:spec"].(map[string]any)
	if !hasSpec {
		return fields
	}
	fields, spec = maps.Clone(fields), maps.Clone(spec)
	delete(spec, "f:replicas")
	if fields["f:spec"] = spec; len(spec) == 0 {
		delete(fields, "f:spec")
	}
	return fields
}
