package apply

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/merge"
)

// These mistakes come back as internal errors, which only their text tells from an outage.
const (
	schemaMismatch = "failed to create typed patch object"
	malformedValue = "unable to convert unstructured object"
)

// isInvalid reports whether the API server refused an object for what it is, not for the moment.
func isInvalid(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), schemaMismatch) || strings.Contains(err.Error(), malformedValue)
}

// causesOf returns what an Invalid error says of each field. A denial by an admission policy has no field.
func causesOf(err error) []metav1.StatusCause {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || failure.ErrStatus.Details == nil {
		return nil
	}
	return failure.ErrStatus.Details.Causes
}

// hasChanged reports whether a write failed because the object is no longer as it was read.
func hasChanged(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func says(err error, wordings ...string) bool {
	return err != nil && slices.ContainsFunc(wordings, func(wording string) bool { return strings.Contains(err.Error(), wording) })
}

const webhookFailure = "failed calling webhook"

// isWebhookDown reports whether an admission webhook gave no answer, as opposed to a denial.
func isWebhookDown(err error) bool { return says(err, webhookFailure) }

func isWebhookTimeout(err error) bool {
	return says(err, "deadline exceeded", "Timeout exceeded", "i/o timeout")
}

func isDryRunUnsupported(err error) bool {
	return says(err, "does not support dry run", "dryRun is not supported")
}

// isAdmissionRefusal reports whether a refusal may depend on other objects, which validation never does.
func isAdmissionRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || says(err, "admission webhook", "ValidatingAdmissionPolicy")
}

// isConversionFailure reports whether the API server could not fit a live object to a schema, such
// as that of an API version in its managedFields.
func isConversionFailure(err error) bool {
	return apierrors.ReasonForError(err) != metav1.StatusReasonInvalid &&
		says(err, "failed to convert", "failed to prune fields", "failed add back owned items", "failed to create typed live object", "request to convert CR")
}

// mergeMayCure reports whether server-side apply may have refused what `kubectl apply` would take.
func mergeMayCure(err error, exists bool) bool {
	if says(err, "duplicate entries for key") {
		return true
	}
	return exists && (isConversionFailure(err) || len(verdictOf(err).Fields) > 0 && len(immutableFields(err)) == 0)
}

// isMalformedPatch reports whether a merge patch gave an object that cannot be decoded.
func isMalformedPatch(err error) bool {
	return slices.ContainsFunc(causesOf(err), func(cause metav1.StatusCause) bool { return cause.Field == "patch" })
}

func verdictOf(err error) merge.Verdict {
	verdict := merge.Verdict{Accepted: err == nil}
	for _, cause := range causesOf(err) {
		if cause.Field == "" || cause.Field == "patch" {
			return merge.Verdict{}
		}
		verdict.Fields = append(verdict.Fields, cause.Field)
		if cause.Type == metav1.CauseTypeFieldValueRequired || immutableWording.MatchString(cause.Message) {
			verdict.Needed = append(verdict.Needed, cause.Field)
		}
	}
	return verdict
}

// The API server has no code for a field that cannot change, only these wordings.
var immutableWording = regexp.MustCompile(`(?i)immutable|may not change|may not be changed|cannot change|cannot be (changed|modified)|` +
	`updates to .* are forbidden|self == oldSelf`)

// immutableFields returns the fields that an error is about, if all that is wrong is that they cannot change.
func immutableFields(err error) (fields []string) {
	for _, cause := range causesOf(err) {
		if cause.Field == "" || !immutableWording.MatchString(cause.Message) {
			return nil
		}
		fields = append(fields, cause.Field)
	}
	return fields
}

// writeError describes the API server's answer to a write. It is a Problem if a retry cannot cure it.
func (s *step) writeError(err error) error {
	r := s.Ref
	if fields := immutableFields(err); len(fields) > 0 {
		// The server's own message starts with the whole of the field's value.
		return conditions.Problemf(fleetv1.ReasonImmutableField,
			"%s: the change to %s touches an immutable field; rename the object, or annotate it %s: %s to have it deleted and created again",
			r, conditions.Names(fields), fleetv1.RecreateAnnotation, fleetv1.RecreateEnabled)
	}
	if conditions.IsProblem(err) {
		return err
	}
	if isInvalid(err) {
		return conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: %s", r, s.describeError(err))
	}
	return fmt.Errorf("%s: %s", r, s.describeError(err))
}

var mismatchedField = regexp.MustCompile(`\.([\w.-]+): (expected \w+|field not declared)`)

// describeError formats an error for a status.
func describeError(r member.Ref, err error) string {
	if r.GroupKind() == member.SecretKind {
		return withoutValues(err, "a Secret")
	}
	return err.Error()
}

func (s *step) describeError(err error) string {
	if s.GroupKind() != member.SecretKind && manifest.IsConfidential(s.desired) {
		return withoutValues(err, "an object with secret values")
	}
	return describeError(s.Ref, err)
}

// withoutValues keeps only the names of the fields, since validation and admission errors may quote the values.
func withoutValues(err error, subject string) string {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) || apierrors.IsNotFound(err) {
		return err.Error()
	}
	status := failure.Status()
	parts := []string{"refused with status " + http.StatusText(int(status.Code))}
	if match := mismatchedField.FindStringSubmatch(status.Message); match != nil && strings.Contains(status.Message, schemaMismatch) {
		parts = []string{match[1] + ": " + match[2]}
	}
	if isWebhookDown(err) {
		parts = []string{webhookFailure}
	}
	if says(err, malformedValue, "illegal base64") {
		parts = []string{"a value is malformed; those in data must be base64"}
	}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				parts = append(parts, cause.Field+": "+string(cause.Type))
			}
		}
	}
	return strings.Join(parts, ", ") + " (details are hidden for " + subject + ")"
}
