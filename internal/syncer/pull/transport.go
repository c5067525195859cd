package pull

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/sluice-fleet/sluice/internal/syncer/hub"
)

// transport adds the current token to each request for the hub, and learns from the responses.
type transport struct {
	next  http.RoundTripper
	token atomic.Pointer[token]
	clock *hub.Clock
	// lost ends the connection, or else each watch and each heartbeat would retry by itself, without jitter.
	lost func(error)
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = utilnet.CloneRequest(request)
	request.Header.Set("Authorization", "Bearer "+t.token.Load().value)
	sent := time.Now()
	response, err := t.next.RoundTrip(request)
	if err != nil {
		if request.Context().Err() == nil {
			t.lost(err)
		}
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.clock.Observe(sent, time.Now(), date)
	}
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		t.lost(fmt.Errorf("the hub answers %s", response.Status))
	}
	return response, nil
}

// closeIdleConnections keeps the next try from a connection that is dead without having been closed.
func (t *transport) closeIdleConnections() { utilnet.CloseIdleConnectionsFor(t.next) }
