package remote

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/httperror"
)

const defaultRetryAfter = time.Minute

// connection is one task's. It is the transport of its HTTP requests, and so knows why one failed,
// which the libraries above it do not always pass on.
type connection struct {
	Server
	transport http.RoundTripper
	// failure is that of the last request, or nil.
	failure error
}

func connect(server Server) (*connection, error) {
	config, err := server.Credentials.TLSConfig()
	if err != nil {
		err = unauthorized("%v", err)
	}
	return &connection{Server: server, transport: server.Addresses.Transport(config)}, err
}

func (c *connection) client() *http.Client { return &http.Client{Transport: c} }

// RoundTrip sends the credentials to the source's own server, and to no other.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if own, err := url.Parse(c.URL); err == nil && own.Scheme == request.URL.Scheme && strings.EqualFold(own.Host, request.URL.Host) {
		c.Credentials.Authorize(request)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		c.failure = unreachable(err)
		return nil, err
	}
	c.failure = c.failureOf(response)
	response.Body = &body{ReadCloser: response.Body, connection: c}
	return response, nil
}

// failureOf never quotes the answer, since the URL may lead to something that the user cannot read.
func (c *connection) failureOf(response *http.Response) error {
	status := response.Request.URL.Host + " answers " + httperror.Status(response)
	switch code := response.StatusCode; {
	case code < http.StatusBadRequest:
		return nil
	case code == http.StatusTooManyRequests:
		wait := cmp.Or(httperror.RetryAfter(response.Header, time.Now()), defaultRetryAfter)
		return &conditions.Problem{Reason: fleetv1.ReasonSourceRateLimited, Message: status + "; it is asked again when it allows", RetryAfter: wait}
	case code == http.StatusNotFound || code == http.StatusGone:
		return notFound("%s for %s; check the URL, and whether it needs credentials", status, response.Request.URL.Path)
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return conditions.Problemf(fleetv1.ReasonSourceUnreachable, "%s", status)
	case c.Credentials.Username+c.Credentials.Password+c.Credentials.BearerToken+c.Credentials.DockerConfig == "":
		return unauthorized("%s; check the URL, or give credentials in secretRef", status)
	}
	return unauthorized("%s; check the credentials in secretRef", status)
}

// body ends an answer that is too large.
type body struct {
	io.ReadCloser
	connection *connection
	read       int
}

func (b *body) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.read += n; b.read > MaxDownloadBytes {
		err = errTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.connection.failure = unreachable(err)
	}
	return n, err
}

func unreachable(err error) error { return httperror.Problem(fleetv1.ReasonSourceUnreachable, err) }

// explain returns the cause of a library's error.
func (c *connection) explain(err error) error {
	switch {
	case err == nil || conditions.IsProblem(err):
		return err
	case c.failure != nil:
		return c.failure
	}
	return invalid("%v", err)
}
