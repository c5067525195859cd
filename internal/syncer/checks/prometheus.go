package checks

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/httperror"
	"github.com/sluice-fleet/sluice/internal/redact"
)

// maxAnswerBytes is some thousands of series.
const maxAnswerBytes = 1 << 20

// server has Prometheus' query API.
type server struct {
	address   string
	transport http.RoundTripper
	login     credentials.HTTP
	// isProxy says that the member's API server is in between.
	isProxy bool
}

// answer is what came of one query. Its err is a [conditions.Problem].
type answer struct {
	series model.Vector
	// incomplete is the server's warning that some series may be missing.
	incomplete string
	err        error
}

// RoundTrip bounds the answer, which Prometheus' client reads whole.
func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	s.login.Authorize(request)
	request.Close = !s.isProxy // That transport is made for one sample.
	response, err := s.transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// query goes by the server's clock, since the syncer's may be off.
func (s *server) query(ctx context.Context, query string) answer {
	// A redirect would take the credentials along.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := promapi.NewClient(promapi.Config{Address: s.address, Client: &http.Client{Transport: s, CheckRedirect: noRedirects}})
	if err != nil {
		return answer{err: conditions.Problemf(fleetv1.ReasonInvalidCheck, "metric.address: %v", err)}
	}
	value, warnings, err := promv1.NewAPI(client).Query(ctx, query, time.Time{})
	if err != nil {
		return answer{err: s.explain(err)}
	}
	var found answer
	for _, warning := range warnings {
		// Those are advice on the query. Others, as from Thanos, are about stores that did not answer.
		if !strings.HasPrefix(warning, "PromQL ") {
			found.incomplete = s.quote(warning)
		}
	}
	switch value := value.(type) {
	case *model.Scalar:
		found.series = model.Vector{{Value: value.Value}}
	case model.Vector:
		if found.series = value; slices.ContainsFunc(value, func(series *model.Sample) bool { return series == nil || series.Histogram != nil }) {
			found.err = conditions.Problemf(fleetv1.ReasonInvalidCheck, "it returns a histogram; take a number from it, as with histogram_quantile")
		}
	case model.Matrix:
		found.err = conditions.Problemf(fleetv1.ReasonInvalidCheck, "it returns a range of values; make that one, as with rate or max_over_time")
	default:
		found.err = conditions.Problemf(fleetv1.ReasonQueryFailed, "the answer has no result")
	}
	return found
}

// explain quotes only an error in Prometheus' or the API server's format, since the address may lead to
// something that the user cannot read.
func (s *server) explain(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return conditions.Problemf(fleetv1.ReasonQueryFailed, "the answer is over %s, and was cut off; return fewer series, as with max or sum", conditions.Size(maxAnswerBytes))
	}
	refusal, isAnswer := errors.AsType[*promv1.Error](err)
	if _, isTransport := errors.AsType[*url.Error](err); isTransport || errors.Is(err, context.DeadlineExceeded) {
		return httperror.Problem(fleetv1.ReasonQueryFailed, err)
	}
	var status metav1.Status
	switch {
	case !isAnswer || refusal.Type == promv1.ErrBadResponse && refusal.Detail == "":
		return conditions.Problemf(fleetv1.ReasonQueryFailed, "the answer is not a number or series from Prometheus' query API; check the address and the query")
	case refusal.Type == promv1.ErrBadData:
		return conditions.Problemf(fleetv1.ReasonInvalidCheck, "%s", s.quote(refusal.Msg))
	case s.isProxy && json.Unmarshal([]byte(refusal.Detail), &status) == nil && status.Kind == "Status":
		return conditions.Problemf(fleetv1.ReasonQueryFailed, "the cluster's API server answers: %s", s.quote(status.Message))
	}
	return conditions.Problemf(fleetv1.ReasonQueryFailed, "the server answers: %s", s.quote(refusal.Msg))
}

// quote makes a server's words fit for a status.
func (s *server) quote(text string) string {
	const maxBytes = 300
	var secrets redact.Values
	secrets.Add(s.login.Password, s.login.BearerToken)
	return conditions.Truncate(escape.Line(secrets.Redact(text)), maxBytes)
}
