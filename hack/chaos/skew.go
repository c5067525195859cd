package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// skewedHub stands in for a member's clock that is wrong, since a Go process cannot be given one. It
// shows the hub to a syncer as that member would see it: with its time, and its deadlines, off by skew.
type skewedHub struct {
	*httptest.Server

	skew atomic.Int64
}

func newSkewedHub(hub *controlplane.Cluster) (*skewedHub, error) {
	address, urlErr := url.Parse(hub.Config.Host)
	transport, transportErr := rest.TransportFor(rest.AnonymousClientConfig(hub.Config))
	certificate, certificateErr := tls.LoadX509KeyPair(hub.KeyPath("apiserver.crt"), hub.KeyPath("apiserver.key"))
	if err := errors.Join(urlErr, transportErr, certificateErr); err != nil {
		return nil, err
	}
	s, quiet := &skewedHub{}, log.New(io.Discard, "", 0)
	s.Server = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ModifyResponse: s.shift,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(address)
			r.Out.Header.Del("Accept-Encoding")
		},
	})
	s.TLS, s.EnableHTTP2, s.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, true, quiet
	s.StartTLS()
	return s, nil
}

var deadlineField = regexp.MustCompile(`"applyDeadline":"[^"]+"`)

func (s *skewedHub) shift(response *http.Response) error {
	skew := time.Duration(s.skew.Load())
	response.Header.Set("Date", time.Now().Add(skew).UTC().Format(http.TimeFormat))
	if !strings.Contains(response.Request.URL.Path, "/deliveries") {
		return nil
	}
	body := response.Body
	shifted, writer := io.Pipe()
	response.Body = shifted
	go func() {
		defer body.Close()
		// Each object, and each event of a watch, is one line.
		for lines, err := bufio.NewReader(body), error(nil); err == nil; {
			var line string
			line, err = lines.ReadString('\n')
			_, writeErr := io.WriteString(writer, deadlineField.ReplaceAllStringFunc(line, func(field string) string {
				text := strings.Split(field, `"`)[3]
				deadline, _ := time.Parse(time.RFC3339, text) // The API server has checked it.
				return strings.Replace(field, text, deadline.Add(skew).Format(metav1.RFC3339Micro), 1)
			}))
			if err = cmp.Or(err, writeErr); err != nil {
				writer.CloseWithError(err)
			}
		}
	}()
	return nil
}
