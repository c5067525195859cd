package member

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// These mistakes come back as internal errors, which only their text tells from an outage.
const (
	schemaMismatch = "failed to create typed patch object"
	malformedValue = "unable to convert unstructured object"
)

// invalid reports whether the API server refused an object for what it is, not for the moment.
func invalid(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), schemaMismatch) || strings.Contains(err.Error(), malformedValue)
}

var mismatchedField = regexp.MustCompile(`\.([\w.-]+): (expected \w+|field not declared)`)

// describeError words an error for a status. For a Secret it keeps only the names of the fields,
// since validation and admission errors may quote the values.
func describeError(r ref, err error) string {
	var failure apierrors.APIStatus
	if r.groupKind() != secretKind || !errors.As(err, &failure) || apierrors.IsNotFound(err) {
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
