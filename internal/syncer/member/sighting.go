package member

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
)

// sighting is all that is kept of a live object: a kilobyte, however large the object. It never changes.
type sighting struct {
	ref

	uid             types.UID
	resourceVersion string
	// revision changes with an edit, but not with the status.
	revision    string
	terminating bool
	// watched says that the object has the label by which watches select.
	watched bool
	// annotations are only those that Sluice reads.
	annotations map[string]string
	// ownedFields holds, for each of Sluice's field managers, a digest of the names of its fields
	// other than spec.replicas. Whoever edits a field takes it over, so an edit changes the digest.
	ownedFields  map[string]string
	replicas     *int64
	ownsReplicas bool
	// expires says that it is a Job with a TTL.
	expires bool

	health conditions.State
	// rule is what health was judged by.
	rule *health.Rule
	// workload is nil for a kind that does not keep pods running.
	workload *workload
}

type workload struct {
	health.Pods

	// template is a digest of the pods' template.
	template string
}

func (s *sighting) owner() string { return s.annotations[fleetv1.OwnerAnnotation] }

// sight judges an object by the rules of the Placement that it names as its owner.
func (c *Cluster) sight(object *unstructured.Unstructured) *sighting {
	namespace, name, _ := strings.Cut(text(object.Object, "metadata", "annotations", fleetv1.OwnerAnnotation), "/")
	return newSighting(object, c.rulesOf(Owner{Namespace: namespace, Name: name})[refOf(object).groupKind()])
}

func newSighting(object *unstructured.Unstructured, rule *health.Rule) *sighting {
	s := &sighting{
		ref: refOf(object), uid: object.GetUID(), resourceVersion: object.GetResourceVersion(), revision: object.GetResourceVersion(),
		terminating: object.GetDeletionTimestamp() != nil,
		watched:     object.GetLabels()[fleetv1.ManagedLabel] == "true",
		annotations: map[string]string{}, ownedFields: map[string]string{},
		replicas: replicasOf(object),
		health:   rule.Judge(object), rule: rule,
	}
	annotations := object.GetAnnotations()
	if generation := object.GetGeneration(); generation > 0 {
		s.revision = string(s.uid) + strconv.FormatInt(generation, 10) + digest([]map[string]string{object.GetLabels(), annotations})
	}
	for key, value := range annotations {
		if strings.HasPrefix(key, fleetv1.GroupVersion.Group+"/") || key == helmPolicyAnnotation {
			s.annotations[key] = value
		}
	}
	managers, _ := field(object.Object, "metadata", "managedFields").([]any)
	for _, manager := range managers {
		if name := text(manager, "manager"); isSluice(name) && text(manager, "operation") == string(metav1.ManagedFieldsOperationApply) {
			fields, _ := field(manager, "fieldsV1").(map[string]any)
			s.ownedFields[name] = digest(withoutReplicas(fields))
			s.ownsReplicas = field(fields, "f:spec", "f:replicas") != nil
		}
	}
	if pods, scales := health.PodsOf(object); scales {
		s.workload = &workload{pods, digest(field(object.Object, "spec", "template"))}
	}
	s.expires = s.groupKind() == jobKind && field(object.Object, "spec", "ttlSecondsAfterFinished") != nil
	return s
}

func replicasOf(object *unstructured.Unstructured) *int64 {
	if replicas, isNumber := field(object.Object, "spec", "replicas").(int64); isNumber {
		return &replicas
	}
	return nil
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
