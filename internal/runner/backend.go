package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// backend is OpenTofu's `http` backend, on loopback. Its `kubernetes` backend would need to list
// every Secret in the namespace, and takes a lock that outlives a killed pod.
type backend struct {
	address string
	store   *store
	server  *http.Server

	mutex   sync.Mutex
	text    []byte
	unsaved bool
}

func serveBackend(ctx context.Context, s *store, text []byte) (*backend, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serving the state: %w", err)
	}
	// Other containers may share the loopback.
	path := "/" + rand.Text()
	b := &backend{address: "http://" + listener.Addr().String() + path, store: s, text: text}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, b.get)
	mux.HandleFunc("POST "+path, b.post)
	b.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = b.server.Serve(listener) }() // If it ends early, OpenTofu says so.
	return b, nil
}

func (b *backend) close() { _ = b.server.Close() }

func (b *backend) get(w http.ResponseWriter, _ *http.Request) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.text == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	_, _ = w.Write(b.text)
}

func (b *backend) post(w http.ResponseWriter, request *http.Request) {
	text, err := io.ReadAll(request.Body)
	if err == nil {
		b.mutex.Lock()
		b.text, b.unsaved = text, true
		b.mutex.Unlock()
		err = b.flush(context.WithoutCancel(request.Context()))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInsufficientStorage)
	}
}

// flush stores the latest state, unless that is done.
func (b *backend) flush(ctx context.Context) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.unsaved {
		return nil
	}
	err := b.store.update(ctx, func(secret *corev1.Secret, record *state.Record) error {
		state.WriteTofuText(secret, b.text)
		if size := state.Size(secret); size > state.MaxBytes {
			return fmt.Errorf("it takes %d KiB, and a Secret has room for %d", size>>10, state.MaxBytes>>10)
		}
		record.HasState = true
		return nil
	})
	b.unsaved = err != nil
	return err
}
