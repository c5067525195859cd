package member

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const (
	// absentVersion is one that no object has. The API server ignores it when it creates.
	absentVersion = "1"
	// maxTries bounds the writes of one step. An object's status may change between a read and a write.
	maxTries = 8
)

// send applies a step's object, provided that the live one is still as inspect found it. That makes
// the checks of ownership and replicas atomic with the write.
func (p *planner) send(ctx context.Context, s *step, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	body := editable(s.desired)
	body.SetResourceVersion(absentVersion)
	if s.live != nil {
		body.SetResourceVersion(s.live.resourceVersion)
	}
	if s.yields {
		unstructured.RemoveNestedField(body.Object, "spec", "replicas")
		if s.live.ownsReplicas {
			if err := unstructured.SetNestedField(body.Object, *s.live.replicas, "spec", "replicas"); err != nil {
				return nil, err
			}
		}
	}
	options.FieldManager = fieldManager(s.ref, p.owner)
	encoded, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return p.client(s.at, s.Namespace).Patch(ctx, s.Name, types.ApplyYAMLPatchType, escapeForYAML(encoded), options.ToPatchOptions())
}

// escapeForYAML escapes the characters that JSON leaves as they are, and that the API server, which
// reads an apply as YAML, would refuse or take for a line break.
func escapeForYAML(encoded []byte) []byte {
	var escaped []byte
	for {
		i := bytes.IndexFunc(encoded, func(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff })
		if i < 0 {
			return append(escaped, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[i:])
		escaped, encoded = fmt.Appendf(escaped, `%s\u%04x`, encoded[:i], r), encoded[i+size:]
	}
}

// dryRun returns the object as taking the step would leave it. The error is the API server's own.
func (p *planner) dryRun(ctx context.Context, s *step) (*unstructured.Unstructured, error) {
	return p.send(ctx, s, metav1.ApplyOptions{Force: true, DryRun: []string{metav1.DryRunAll}})
}

// mayRecreate reports whether the cure for refused is to delete the object: its manifest allows
// that, only immutable fields are in the way, and the API server would accept it as a new object.
// If it would not, the error says why.
func (p *planner) mayRecreate(ctx context.Context, s *step, refused error) (bool, error) {
	if s.live == nil || s.desired.GetAnnotations()[fleetv1.RecreateAnnotation] != fleetv1.RecreateEnabled || len(immutableFields(refused)) == 0 {
		return false, nil
	}
	// The name is the last thing that is checked, after validation and admission.
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
	if _, err := p.client(s.at, s.Namespace).Create(ctx, s.desired, options); client.IgnoreAlreadyExists(err) != nil {
		return false, fmt.Errorf("%w; it was not deleted, since it could not be created again", refusal(s.ref, err))
	}
	return true, nil
}

// write takes a step, and leaves the result in its live.
func (a *applier) write(ctx context.Context, s *step) error {
	for try := 1; s.needed; try++ {
		if err := a.checkShared(ctx, s); err != nil {
			return err
		}
		written, refused := a.send(ctx, s, metav1.ApplyOptions{Force: true})
		if refused == nil {
			return a.accept(ctx, s, written)
		}
		if try >= maxTries && time.Now().After(a.settledAt) {
			return refusal(s.ref, refused)
		}
		if err := a.overcome(ctx, s, refused, try); err != nil {
			return err
		}
		if err := a.inspect(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) accept(ctx context.Context, s *step, written *unstructured.Unstructured) error {
	adopted := s.live != nil && !mayWrite(a.owner, s.entry.UID, s.live)
	s.live = a.sight(written)
	if adopted {
		if err := dismissDeployers(ctx, a.client(s.at, s.Namespace), s.Name); err != nil {
			return refusal(s.ref, err)
		}
	}
	return nil
}

// overcome returns nil when another try may succeed.
func (a *applier) overcome(ctx context.Context, s *step, refused error, try int) error {
	switch {
	case apierrors.IsConflict(refused):
		return nil
	case s.wave() == customWave && time.Now().Before(a.settledAt) && (unserved(refused) || invalid(refused)):
		// Nothing can be watched for this: a definition is Established before every API server serves it.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(try*try) * 10 * time.Millisecond):
			return nil
		}
	case a.correcting:
		// An edit may have added what cannot stand beside the manifest's fields, such as a port of the same name.
		if s.live != nil && !shared(s.ref) && apierrors.IsInvalid(refused) {
			if claimed, _ := claimEdits(ctx, a.client(s.at, s.Namespace), s.Name); claimed {
				return nil
			}
		}
		return refusal(s.ref, refused)
	}

	if recreate, err := a.mayRecreate(ctx, s, refused); err != nil {
		return err
	} else if !recreate {
		return refusal(s.ref, refused)
	}
	log.FromContext(ctx).Info("Deleting an object to create it again", "object", s.String())
	if err := a.delete(ctx, s.at, s.live); err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting it to create it again: %w", refusal(s.ref, err))
	}
	return nil
}

var errSharedField = errors.New("another Placement sets one of its fields to another value")

// checkShared keeps two Placements from correcting each other's labels on a Namespace for ever.
func (a *applier) checkShared(ctx context.Context, s *step) error {
	if !a.correcting || !shared(s.ref) {
		return nil
	}
	_, err := a.send(ctx, s, metav1.ApplyOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsConflict(err) && strings.Contains(err.Error(), `with "`+sharedManagerPrefix) {
		return errSharedField
	}
	return nil
}

// delete removes an object, provided that it is still as it was seen.
func (c *Cluster) delete(ctx context.Context, at endpoint, seen *sighting) error {
	return client.IgnoreNotFound(c.client(at, seen.Namespace).Delete(ctx, seen.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &seen.uid, ResourceVersion: &seen.resourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}
