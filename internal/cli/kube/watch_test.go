package kube_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/cli/kube"
)

// fakeServer stands in for an API server, so that minutes of outage take no time. It has one
// ConfigMap, which is immutable from doneAt on, and its watches end without an event.
type fakeServer struct {
	began  time.Time
	doneAt time.Duration
	// fail returns the status or the error for a request, or neither.
	fail func(elapsed time.Duration, isWatch bool) (int, error)
}

func (s fakeServer) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(time.Millisecond)
	elapsed, isWatch := time.Since(s.began), request.URL.Query().Has("watch")
	status, err := s.fail(elapsed, isWatch)
	if err != nil {
		return nil, err
	}
	var body string
	if status == 0 && !isWatch {
		body = fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMapList", "metadata": {"resourceVersion": "1"},
			"items": [{"metadata": {"name": "a", "resourceVersion": "%d"}, "immutable": %t}]}`, elapsed, elapsed >= s.doneAt)
	}
	return &http.Response{
		StatusCode: cmp.Or(status, http.StatusOK), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewBufferString(body)),
	}, nil
}

func (s fakeServer) connect(g Gomega) *kube.Cluster {
	// The default handlers sleep by a global timestamp, which each synctest clock would find in its future.
	utilruntime.ErrorHandlers = nil
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	hub, err := client.NewWithWatch(&rest.Config{Host: "https://127.0.0.1:1", Transport: s}, client.Options{Mapper: mapper})
	g.Expect(err).NotTo(HaveOccurred())
	return &kube.Cluster{WithWatch: hub}
}

func TestEndingAWatchDuringItsListIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		g, server := NewWithT(t), fakeServer{began: time.Now(), fail: func(elapsed time.Duration, _ bool) (int, error) {
			if elapsed > time.Millisecond { // The first list succeeds.
				stop()
			}
			return 0, ctx.Err()
		}}
		cached, err := kube.List(ctx, server.connect(g), &corev1.ConfigMap{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(cached.Watch(ctx)).To(MatchError(context.Canceled))
		synctest.Wait()
		g.Expect(cached.Stale()).To(BeFalse())
	})
}

func TestAwaitOutlastsAShortOutageAndNoMore(t *testing.T) {
	outage := func(until time.Duration, err error) func(time.Duration, bool) (int, error) {
		return func(elapsed time.Duration, _ bool) (int, error) {
			if elapsed > time.Millisecond && elapsed < until { // The first list succeeds.
				return 0, err
			}
			return 0, nil
		}
	}
	refuseWatches := func(status int) func(time.Duration, bool) (int, error) {
		return func(_ time.Duration, isWatch bool) (int, error) {
			if isWatch {
				return status, nil
			}
			return 0, nil
		}
	}
	for name, c := range map[string]struct {
		fail   func(time.Duration, bool) (int, error)
		want   OmegaMatcher
		within time.Duration
	}{
		"a restart":                     {outage(time.Minute, syscall.ECONNREFUSED), Succeed(), 3 * time.Minute},
		"refused connections":           {outage(time.Hour, syscall.ECONNREFUSED), MatchError(syscall.ECONNREFUSED), 4 * time.Minute},
		"connections that a proxy ends": {outage(time.Hour, io.EOF), MatchError(io.EOF), 4 * time.Minute},
		"watches that are unavailable":  {refuseWatches(http.StatusServiceUnavailable), Succeed(), time.Minute},
		"no right to watch":             {refuseWatches(http.StatusForbidden), MatchError(apierrors.IsForbidden, "IsForbidden"), time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, server := NewWithT(t), fakeServer{began: time.Now(), doneAt: time.Second, fail: c.fail}
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
				_, err := kube.Await(t.Context(), server.connect(g), object, func(live *corev1.ConfigMap) bool { return ptr.Deref(live.Immutable, false) })
				g.Expect(err).To(c.want)
				g.Expect(time.Since(server.began)).To(BeNumerically("<", c.within))
			})
		})
	}
}
