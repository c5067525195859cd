// Package httperror words the failure of a request to a user's server, for a condition. It never has the
// URL's path, which may be secret, or the answer, since the URL may lead to something that the user cannot read.
package httperror

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

const maxRetryAfter = time.Hour

// Problem returns the [conditions.Problem] in err's chain, or else one with this reason. It leaves out the
// local port and the resolver, which would make each try a new message.
func Problem(reason conditions.Reason, err error) error {
	if problem, isProblem := errors.AsType[*conditions.Problem](err); isProblem {
		return problem
	}
	if dns, is := errors.AsType[*net.DNSError](err); is {
		return conditions.Problemf(reason, "the name %s cannot be resolved", dns.Name)
	}
	if certificate, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		cause := certificate.Err.Error()
		if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
			cause = "it has expired, or is not valid yet"
		}
		return conditions.Problemf(reason, "the server's certificate is not trusted: %s; a CA of your own goes in the Secret's ca.crt", cause)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return conditions.Problemf(reason, "the server has not answered in time")
	}
	if request, is := errors.AsType[*url.Error](err); is {
		err = request.Err
	}
	if operation, is := errors.AsType[*net.OpError](err); is {
		err = operation.Err
	}
	return conditions.Problemf(reason, "the server cannot be reached: %v", err)
}

// Status returns, for example, "503 Service Unavailable". The server's own text is left out.
func Status(response *http.Response) string {
	return fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// RetryAfter returns how long the server asks to be left alone, within an hour, or 0 if it does not say.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	var wait time.Duration
	if seconds, err := strconv.ParseInt(text, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(text); err == nil {
		wait = at.Sub(now)
	} else {
		return 0
	}
	return min(max(wait, time.Second), maxRetryAfter)
}
