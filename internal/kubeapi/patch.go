package kubeapi

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EditMetadata calls edit, and stores what that changed in the object's metadata. It fails with a
// conflict if the object has changed since it was read.
func EditMetadata(ctx context.Context, c client.Writer, object client.Object, edit func()) error {
	before := object.DeepCopyObject().(client.Object)
	if edit(); equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// EditFinalizer stores the result of controllerutil's AddFinalizer or RemoveFinalizer.
func EditFinalizer(ctx context.Context, c client.Writer, object client.Object, edit func(client.Object, string) bool, finalizer string) error {
	return EditMetadata(ctx, c, object, func() { edit(object, finalizer) })
}
