//go:build pull

package pull_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/client-go/rest"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// proxy stands in for the network between a member and the hub, whose certificate it has.
type proxy struct {
	*httptest.Server

	isCut atomic.Bool
	// refusal, if set, is the status code for each write. With 401 it is for each read too.
	refusal atomic.Int32
	// ahead is added to the hub's Date, as if the member's clock were that far behind.
	ahead atomic.Int64
}

func startProxy(hub *controlplane.Cluster) *proxy {
	GinkgoHelper()
	p, quiet := &proxy{}, log.New(io.Discard, "", 0)
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(hub.Config.Host)))
	forward.Transport, forward.FlushInterval, forward.ErrorLog = must(rest.TransportFor(rest.AnonymousClientConfig(hub.Config))), -1, quiet
	forward.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", p.hubTime().Format(http.TimeFormat))
		return nil
	}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.isCut.Load() {
			panic(http.ErrAbortHandler)
		}
		if code := int(p.refusal.Load()); code == http.StatusUnauthorized || code != 0 && r.Method != http.MethodGet {
			w.WriteHeader(code)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	p.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(hub.KeyPath("apiserver.crt"), hub.KeyPath("apiserver.key")))}}
	p.EnableHTTP2, p.Config.ErrorLog = true, quiet
	p.StartTLS()
	DeferCleanup(func() {
		p.cut()
		p.Close()
	})
	return p
}

func (p *proxy) hubTime() time.Time { return time.Now().Add(time.Duration(p.ahead.Load())).UTC() }

func (p *proxy) cut() {
	p.isCut.Store(true)
	p.CloseClientConnections()
}

func (p *proxy) restore() { p.isCut.Store(false) }
