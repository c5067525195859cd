// Package webhook sends one of a Notifier's messages.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/httperror"
)

const timeout = 10 * time.Second

// Receiver is the server that a Notifier's Secret names. Its URL is secret, and in no error.
type Receiver struct {
	url     *url.URL
	hmacKey string
	login   credentials.HTTP
	client  *http.Client
}

// ReceiverIn reads a Secret. Every error is a [conditions.Problem].
func ReceiverIn(secret *corev1.Secret, addresses address.Policy) (*Receiver, error) {
	r := &Receiver{hmacKey: credentials.Value(secret, "hmacKey"), login: credentials.In(secret)}
	var err error
	if r.url, err = url.Parse(strings.TrimSpace(credentials.Value(secret, "address"))); err != nil || r.url.Host == "" {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidSecret, "Secret %s needs the key address, with a URL in UTF-8 such as https://chat.example.com/hook", secret.Name)
	}
	config, err := r.login.TLSConfig()
	if err != nil {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidSecret, "%v", err)
	}
	// To follow a redirect could turn the request into a GET, and take its success for the message's.
	r.client = &http.Client{Transport: addresses.Transport(config), Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return r, addresses.CheckURL(r.url)
}

// Send succeeds only if the receiver accepts the message. Every error is a [conditions.Problem].
func (r *Receiver) Send(ctx context.Context, notifier *fleetv1.Notifier, message fleetv1.Notification, now time.Time) error {
	body, contentType, err := encode(notifier, message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return httperror.Problem(fleetv1.ReasonSendFailed, err)
	}
	request.Close = true // The transport is made for one message.
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Idempotency-Key", message.ID)
	if r.login.Authorize(request); r.hmacKey != "" {
		signature := hmac.New(sha256.New, []byte(r.hmacKey))
		signature.Write(body)
		request.Header.Set("X-Signature", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	}
	response, err := r.client.Do(request)
	if err != nil {
		return httperror.Problem(fleetv1.ReasonSendFailed, err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusMultipleChoices {
		return &conditions.Problem{
			Reason: fleetv1.ReasonSendFailed, Message: "the receiver answers " + httperror.Status(response), RetryAfter: httperror.RetryAfter(response.Header, now),
		}
	}
	return nil
}
