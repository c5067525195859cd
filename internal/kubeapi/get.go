package kubeapi

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

// GetRequired reads an object whose absence is a [conditions.Problem] with the given reason.
func GetRequired[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey, object P, missing conditions.Reason) error {
	kind := reflect.TypeFor[T]().Name()
	switch err := reader.Get(ctx, key, object); {
	case apierrors.IsNotFound(err):
		return conditions.Problemf(missing, "%s %s does not exist in namespace %s", kind, key.Name, key.Namespace)
	case err != nil:
		return fmt.Errorf("reading %s %s: %w", kind, key.Name, err)
	}
	return nil
}
