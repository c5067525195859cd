package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// history is every write that a cluster stored, in order. It is read from etcd, because an API
// server's own watch forgets the past when it restarts.
type history struct {
	cluster *controlplane.Cluster
	stop    func()
	// done gives the result of recording, after which writes may be read.
	done   chan error
	writes []write
	// revision is that of the last write, and restoredTo is set from a restore until the recorder has gone back.
	revision, restoredTo atomic.Int64
}

// write is an etcd event, as its HTTP gateway sends it.
type write struct {
	Type string `json:"type"`
	KV   struct {
		Key      []byte `json:"key"`
		Value    []byte `json:"value"`
		Revision int64  `json:"mod_revision,string"`
		Created  int64  `json:"create_revision,string"`
	} `json:"kv"`

	// seen is when the recorder got it.
	seen time.Time
}

// The types, apart from a put. The recorder adds one for a restore.
const deleted, restored = "DELETE", "RESTORE"

// key returns the namespace and the name, if the write is to one of a resource.
func (w *write) key(resource string) (namespace, name string, found bool) {
	_, rest, found := strings.Cut(string(w.KV.Key), "/"+resource+"/")
	namespace, name, _ = strings.Cut(rest, "/")
	return namespace, name, found
}

const lastWrite = "end-of-history"

var errCompacted = errors.New("etcd no longer has the writes that were missed")

func record(ctx context.Context, cluster *controlplane.Cluster) *history {
	ctx, stop := context.WithCancel(ctx)
	h := &history{cluster: cluster, stop: stop, done: make(chan error, 1)}
	etcd := cluster.Etcd().JoinPath("v3", "watch").String()
	go func() {
		// A backup and a restore stop etcd.
		err := h.fetch(ctx, etcd)
		for ; err != nil && !errors.Is(err, errCompacted) && ctx.Err() == nil; err = h.fetch(ctx, etcd) {
			pause(ctx, 20*time.Millisecond)
		}
		h.done <- err
	}()
	return h
}

// mark is for just before a backup. The function that it returns runs the restore of that.
func (h *history) mark() func(restore func() error) error {
	revision := h.revision.Load()
	return func(restore func() error) error {
		h.restoredTo.Store(revision)
		return restore()
	}
}

func (h *history) fetch(ctx context.Context, etcd string) error {
	if revision := h.restoredTo.Swap(0); revision != 0 {
		h.writes = append(h.writes, write{Type: restored})
		h.revision.Store(revision)
	}
	type span struct {
		From     []byte `json:"key"`
		To       []byte `json:"range_end"`
		Revision int64  `json:"start_revision"`
	}
	body, err := json.Marshal(map[string]span{"create_request": {[]byte("/registry/"), []byte("/registry0"), h.revision.Load() + 1}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, etcd, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return h.read(json.NewDecoder(response.Body))
}

func (h *history) read(decoder *json.Decoder) error {
	for {
		var message struct {
			Result struct {
				Canceled bool    `json:"canceled"`
				Events   []write `json:"events"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		if message.Result.Canceled {
			return errCompacted
		}
		for _, w := range message.Result.Events {
			if _, name, _ := w.key("secrets"); name == lastWrite {
				return nil
			}
			w.seen = time.Now()
			h.writes = append(h.writes, w)
			h.revision.Store(w.KV.Revision)
		}
	}
}

// end returns the writes, once it has seen one of its own and so knows that it has them all.
func (h *history) end(ctx context.Context) ([]write, error) {
	err := h.cluster.Client.Create(ctx, &corev1.Secret{ObjectMeta: named(lastWrite)})
	if err == nil {
		err = <-h.done
	}
	if err != nil {
		return nil, fmt.Errorf("recording the history of %s: %w", h.cluster.Name, err)
	}
	return h.writes, nil
}
