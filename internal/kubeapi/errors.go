// Package kubeapi has the few patterns of using the Kubernetes API that several programs share.
package kubeapi

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrStale means that a decision was made from an object that has changed since it was read.
var ErrStale = errors.New("the cache is behind")

// IgnoreStale drops the errors that mean that an object was created, changed or deleted since it
// was read. Use it only on watched objects: the event for that change reconciles again.
func IgnoreStale(err error) error {
	if errors.Is(err, ErrStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || IsObjectNotFound(err) {
		return nil
	}
	return err
}

// IsObjectNotFound reports whether an object does not exist, as opposed to its whole kind.
func IsObjectNotFound(err error) bool { return apierrors.IsNotFound(err) && !IsKindNotServed(err) }

// IsKindNotServed reports whether a 404 is for a whole kind, and not for one object.
func IsKindNotServed(err error) bool {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && apierrors.IsNotFound(err) &&
		(apierrors.IsUnexpectedServerError(err) || failure.ErrStatus.Details == nil || failure.ErrStatus.Details.Name == "")
}
