package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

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
}

// write is an etcd event, as its HTTP gateway sends it.
type write struct {
	Type string `json:"type"`
	KV   struct {
		Key      []byte `json:"key"`
		Value    []byte `json:"value"`
		Revision int64  `json:"mod_revision,string"`
	} `json:"kv"`
}

// name returns the object's name if this write stored one of a resource in the namespace.
func (w *write) name(resource string) (string, bool) {
	_, name, found := strings.Cut(string(w.KV.Key), "/"+resource+"/"+namespace+"/")
	return name, found && w.Type != "DELETE"
}

const lastWrite = "end-of-history"

func record(ctx context.Context, cluster *controlplane.Cluster) (*history, error) {
	type span struct {
		From     []byte `json:"key"`
		To       []byte `json:"range_end"`
		Revision int64  `json:"start_revision"`
	}
	body, err := json.Marshal(map[string]span{"create_request": {[]byte("/registry/"), []byte("/registry0"), 1}})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	h := &history{cluster: cluster, stop: stop, done: make(chan error, 1)}
	go func() { h.done <- h.fetch(ctx, body) }()
	return h, nil
}

func (h *history) fetch(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.cluster.Etcd().JoinPath("v3", "watch").String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return h.read(response.Body)
}

func (h *history) read(stream io.Reader) error {
	for decoder := json.NewDecoder(stream); ; {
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
			return io.ErrUnexpectedEOF
		}
		for _, w := range message.Result.Events {
			if name, ok := w.name("secrets"); ok && name == lastWrite {
				return nil
			}
			h.writes = append(h.writes, w)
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
