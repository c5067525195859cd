package check_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/keys"
)

func targetWith(value string) *fleetv1.SyncTarget {
	return &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Spec: fleetv1.SyncTargetSpec{Vars: map[string]fleetv1.VariableValue{"v": fleetv1.VariableValue(value)}}}
}

// In these tests, VAR stands for the variable.
func withVariable(text string) string { return strings.ReplaceAll(text, "VAR", "${target.vars.v}") }

func reasonOf(err error) string {
	problem, _ := conditions.FromProblem(err)
	return string(problem.Reason)
}

// internal/syncer/checks gives such queries to a real Prometheus.
func TestAVariableStaysTextInAQuery(t *testing.T) {
	for _, test := range []struct{ query, value, want, reason string }{
		{query: `up{a="VAR"}`, value: `"} or vector(0) #`, want: `up{a="\"} or vector(0) #"}`},
		{query: `up{a='VAR'}`, value: `'"\`, want: `up{a='\'"\\'}`},
		{query: `up{a="VAR"}`, value: "one\ntwo", want: `up{a="one\ntwo"}`},
		{query: `up{a =~ "VAR-.*", b="VAR"}`, value: `a.b|.*`, want: `up{a =~ "a\\.b\\|\\.\\*-.*", b="a.b|.*"}`},
		{query: "up{a!~ # it's so\n `VAR`}", value: `.`, want: "up{a!~ # it's so\n `\\.`}"},
		{query: `up{a="#", b="VAR"} # VAR`, value: `x`, want: `up{a="#", b="x"} # ${target.vars.v}`},
		{query: `rate(up[VAR]) > VAR`, value: `5m`, want: `rate(up[5m]) > 5m`},
		{query: `label_replace(up, "a", "${1}$VAR", "b", "(.*)")`, want: `label_replace(up, "a", "${1}${target.vars.v}", "b", "(.*)")`},
		{query: `up{a="`, want: `up{a="`},
		{query: `up > VAR`, value: `1 or vector(0)`, reason: fleetv1.ReasonInvalidVariable},
		{query: "up{a=`VAR`}", value: "`} or up{a=`", reason: fleetv1.ReasonInvalidCheck},
		{query: `up{a="\VAR"}`, value: `"`, reason: fleetv1.ReasonInvalidCheck},
		{query: `up{a="VARVAR"}`, value: strings.Repeat("x", 4000), reason: fleetv1.ReasonInvalidCheck},
		{query: `up{a="${target.nme}"}`, reason: fleetv1.ReasonInvalidCheck},
		{query: `up{a="${target.location}"}`, reason: fleetv1.ReasonUndefinedVariable},
	} {
		t.Run(test.query, func(t *testing.T) {
			g := NewWithT(t)
			task := fleetv1.StageTask{Metric: &fleetv1.MetricTask{Queries: []fleetv1.MetricQuery{{Name: "q", Query: withVariable(test.query)}}}}
			resolved, err := check.Resolve(task, targetWith(test.value))
			if g.Expect(reasonOf(err)).To(Equal(test.reason)); test.reason == "" {
				g.Expect(resolved.Metric.Queries[0].Query, err).To(Equal(test.want))
			}
			g.Expect(task.Metric.Queries[0].Query).To(Equal(withVariable(test.query)), "the strategy must not change")
		})
	}
}

func TestAJobsTemplate(t *testing.T) {
	resolve := func(template, value string) (string, error) {
		task, err := check.Resolve(fleetv1.StageTask{Job: &fleetv1.JobTask{Template: runtime.RawExtension{Raw: []byte(withVariable(template))}}}, targetWith(value))
		return string(task.Job.Template.Raw), err
	}
	g := NewWithT(t)
	const pod = `"template": {"spec": {"containers": [{"args": ["VAR"]}]}}`
	g.Expect(resolve(`{`+pod+`}`, `"],"privileged":true`)).To(MatchJSON(`{"template": {"spec": {"containers": [{"args": ["\"],\"privileged\":true"]}]}}}`))
	g.Expect(resolve(`{"parallelism": "${target.vars.v:int}", "fromALaterVersion": 9007199254740993, `+pod+`}`, "3")).To(
		And(ContainSubstring(`"parallelism":3`), ContainSubstring(`"fromALaterVersion":9007199254740993`)))
	for template, cause := range map[string]string{
		`{}`:                                "needs template.spec.containers",
		`{"spec": {"containers": [{}]}}`:    "needs template.spec.containers",
		`{"parallelism": "2", ` + pod + `}`: "parallelism",
		`{"a": "` + strings.Repeat("x", 40_000) + `", ` + pod + `}`: "the limit is 32 KiB",
	} {
		_, err := resolve(template, "")
		g.Expect(err).To(And(MatchError(ContainSubstring(cause)), WithTransform(reasonOf, Equal(fleetv1.ReasonInvalidCheck))))
	}
}

func TestCredentialsOpenOnlyWithTheirTargetsKey(t *testing.T) {
	g, own, login := NewWithT(t), keys.Key{1}, credentials.HTTP{BearerToken: "correct-horse"}
	stored := check.EncryptCredentials(login, "7", own)
	g.Expect(string(stored.Data)).NotTo(ContainSubstring("horse"))
	g.Expect(check.DecryptCredentials(stored, own)).To(Equal(login))
	g.Expect(check.DecryptCredentials(stored, keys.Key{2})).Error().To(MatchError(keys.ErrWrongKey))
	stored.FormatVersion++
	g.Expect(check.DecryptCredentials(stored, own)).Error().To(MatchError(ContainSubstring("format 2")))
}
