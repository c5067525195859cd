package helm_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/helm"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// The test's own program is the child.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == child.Command {
		panic(child.Serve(context.Background(), helm.RenderTask))
	}
	m.Run()
}

var errDown = errors.New("the cluster is down")

// downCluster stands in for one that stops answering after discovery.
type downCluster struct{}

func (downCluster) Capabilities(context.Context) (helm.Capabilities, error) {
	return helm.Capabilities{Version: version.Info{GitVersion: "v1.34.0"}}, nil
}

func (downCluster) Lookup(context.Context, helm.Query) (runtime.Unstructured, error) {
	return nil, errDown
}

func render(t *testing.T, file, text string) error {
	t.Helper()
	process := (&child.Pool{Program: os.Args[0]}).Process()
	defer process.Close()
	chart := manifest.Chart{
		ReleaseName: "shop", Files: map[string][]byte{"Chart.yaml": []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), file: []byte(text)},
		Values: []manifest.Values{{Fields: map[string]any{"token": "hunter2"}, IsSecret: true}},
	}
	_, err := helm.Render(t.Context(), process, downCluster{}, manifest.Bundle{Charts: []manifest.Chart{chart}}, fleetv1.DeliveryContent{}, helm.Release{})
	return err
}

func TestATemplateThatNeverEndsIsEnded(t *testing.T) {
	defer func(timeout time.Duration) { helm.RenderTask.Timeout = timeout }(helm.RenderTask.Timeout)
	helm.RenderTask.Timeout = time.Second
	err := render(t, "templates/a.yaml", "{{ range 1000000000000 }}{{ end }}")
	NewWithT(t).Expect(err).To(And(Satisfy(conditions.IsProblem), MatchError(ContainSubstring("rendering the chart did not end in time"))))
}

func TestAChartReachesNothingOutsideItself(t *testing.T) {
	for want, c := range map[string][2]string{
		"$ref outside the schema is not followed": {"values.schema.json", `{"$ref": "file:///etc/hostname"}`},
		`"env" not defined`:                       {"templates/a.yaml", `{{ env "HOME" }}`},
		"address []":                              {"templates/a.yaml", `{{ fail (printf "address [%s]" (getHostByName "localhost")) }}`},
		"the token is (secret)":                   {"templates/a.yaml", `{{ fail (print "the token is " .Values.token) }}`},
	} {
		NewWithT(t).Expect(render(t, c[0], c[1])).To(And(Satisfy(conditions.IsProblem), MatchError(ContainSubstring(want))))
	}
}

// A chart that took the failure for "not found" would draw a new password.
func TestAFailedLookupIsRetried(t *testing.T) {
	err := render(t, "templates/a.yaml", `{{ lookup "v1" "Secret" "shop" "db" }}`)
	NewWithT(t).Expect(err).To(And(MatchError(errDown), Not(Satisfy(conditions.IsProblem))))
}
