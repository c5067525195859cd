package apply

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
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

// The API server has no code for a field that cannot change, only these wordings.
var immutableWording = regexp.MustCompile(`(?i)immutable|may not change|may not be changed|cannot change|cannot be (changed|modified)|` +
	`updates to .* are forbidden|self == oldSelf`)

// immutableFields returns the fields that an error is about, if all that is wrong is that they cannot change.
func immutableFields(err error) (fields []string) {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || failure.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range failure.ErrStatus.Details.Causes {
		// A denial by an admission policy has no field, whatever it says.
		if cause.Field == "" || !immutableWording.MatchString(cause.Message) {
			return nil
		}
		fields = append(fields, cause.Field)
	}
	return fields
}

// writeError describes the API server's answer to a write. It is a Problem if a retry cannot cure it.
func writeError(r member.Ref, err error) error {
	if fields := immutableFields(err); len(fields) > 0 {
		// The server's own message starts with the whole of the field's value.
		return conditions.Problemf(fleetv1.ReasonImmutableField,
			"%s: the change to %s touches an immutable field; rename the object, or annotate it %s: %s to have it deleted and created again",
			r, conditions.Names(fields), fleetv1.RecreateAnnotation, fleetv1.RecreateEnabled)
	}
	if isInvalid(err) {
		return conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: %s", r, describeError(r, err))
	}
	return fmt.Errorf("%s: %s", r, describeError(r, err))
}

var mismatchedField = regexp.MustCompile(`\.([\w.-]+): (expected \w+|field not declared)`)

// describeError formats an error for a status. For a Secret it keeps only the names of the fields,
// since validation and admission errors may quote the values.
func describeError(r member.Ref, err error) string {
	var failure apierrors.APIStatus
	if r.GroupKind() != member.SecretKind || !errors.As(err, &failure) || apierrors.IsNotFound(err) {
		return err.Error()
	}
	status := failure.Status()
	parts := []string{"refused with status " + http.StatusText(int(status.Code))}
	if match := mismatchedField.FindStringSubmatch(status.Message); match != nil && strings.Contains(status.Message, schemaMismatch) {
		parts = []string{match[1] + ": " + match[2]}
	}
	if strings.Contains(status.Message, malformedValue) {
		parts = []string{"a value is malformed; those in data must be base64"}
	}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				parts = append(parts, cause.Field+": "+string(cause.Type))
			}
		}
	}
	return strings.Join(parts, ", ") + " (details are hidden for a Secret)"
}
