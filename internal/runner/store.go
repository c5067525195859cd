package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const (
	// retryTimeout is how long to retry while the API server is unavailable. Giving up loses state.
	retryTimeout   = 15 * time.Minute
	attemptTimeout = 30 * time.Second
)

var errWithdrawn = errors.New("the run was withdrawn, or another pod has it")

// store writes to the state Secret for as long as the run is this pod's.
type store struct {
	secrets        corev1client.SecretInterface
	name, job, pod string

	mutex sync.Mutex
}

type edit func(*corev1.Secret, *state.Record) error

// update applies change, which may be called more than once, and claims the run if no one has.
func (s *store) update(ctx context.Context, change edit) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	delay := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 10, Cap: 5 * time.Second}.DelayFunc()
	return delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		again, err := s.attempt(ctx, change)
		if again {
			fmt.Fprintln(os.Stderr, "Trying the state Secret again:", err)
			return false, nil
		}
		return true, err
	})
}

func (s *store) attempt(ctx context.Context, change edit) (again bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	secret, err := s.secrets.Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		return isTransient(err), err
	}
	record, err := state.ReadRecord(secret)
	if err != nil {
		return false, err
	}
	if run := record.Run; run == nil || run.Job != s.job || run.Pod != "" && run.Pod != s.pod {
		return false, errWithdrawn
	}
	record.Run.Pod = s.pod
	if err := change(secret, record); err != nil {
		return false, err
	}
	if err := state.WriteRecord(secret, record); err != nil {
		return false, err
	}
	_, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	return isTransient(err), err
}

// isTransient includes Forbidden, which a new pod meets until the API server has seen its RoleBinding.
func isTransient(err error) bool {
	return err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) && !apierrors.IsRequestEntityTooLargeError(err)
}
