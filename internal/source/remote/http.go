package remote

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	defaultRetryAfter = time.Minute
	maxRetryAfter     = time.Hour
)

// connection is one task's. It is the transport of its HTTP requests, and so knows why one failed,
// which the libraries above it do not always pass on.
type connection struct {
	Server
	transport http.RoundTripper
	// failure is that of the last request, or nil.
	failure error
}

func connect(server Server) (*connection, error) {
	config, err := server.Credentials.tlsConfig()
	return &connection{Server: server, transport: server.Addresses.Transport(config)}, err
}

func (c *connection) client() *http.Client { return &http.Client{Transport: c} }

// RoundTrip sends the credentials to the source's own server, and to no other.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if own, err := url.Parse(c.URL); err == nil && own.Scheme == request.URL.Scheme && strings.EqualFold(own.Host, request.URL.Host) {
		c.Credentials.authorize(request)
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
	status := fmt.Sprintf("%s answers %d %s", response.Request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	switch code := response.StatusCode; {
	case code < http.StatusBadRequest:
		return nil
	case code == http.StatusTooManyRequests:
		return &conditions.Problem{Reason: fleetv1.ReasonSourceRateLimited, Message: status + "; it is asked again when it allows", RetryAfter: retryAfter(response.Header)}
	case code == http.StatusNotFound || code == http.StatusGone:
		return notFound("%s for %s; check the URL, and whether it needs credentials", status, response.Request.URL.Path)
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return conditions.Problemf(fleetv1.ReasonSourceUnreachable, "%s", status)
	case c.Credentials.Username+c.Credentials.Password+c.Credentials.BearerToken+c.Credentials.DockerConfig == "":
		return unauthorized("%s; check the URL, or give credentials in secretRef", status)
	}
	return unauthorized("%s; check the credentials in secretRef", status)
}

func retryAfter(header http.Header) time.Duration {
	wait, text := defaultRetryAfter, header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(text, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(text); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, time.Second), maxRetryAfter)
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

// unreachable leaves out the local port and the resolver, which would make each try a new message.
func unreachable(err error) error {
	if problem, isProblem := errors.AsType[*conditions.Problem](err); isProblem {
		return problem
	}
	if dns, is := errors.AsType[*net.DNSError](err); is {
		return conditions.Problemf(fleetv1.ReasonSourceUnreachable, "the name %s cannot be resolved", dns.Name)
	}
	if certificate, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		cause := certificate.Err.Error()
		if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
			cause = "it has expired, or is not valid yet"
		}
		return conditions.Problemf(fleetv1.ReasonSourceUnreachable, "the server's certificate is not trusted: %s; a CA of your own goes in the Secret's ca.crt", cause)
	}
	if operation, is := errors.AsType[*net.OpError](err); is {
		err = operation.Err
	}
	return conditions.Problemf(fleetv1.ReasonSourceUnreachable, "the server cannot be reached: %v", err)
}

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
