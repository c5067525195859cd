package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

type renderInput struct {
	Files                  map[string][]byte
	Values                 encodedValues
	ReleaseName, Namespace string
	Release                Release
	Capabilities           Capabilities
}

// RenderTask returns a file of JSON for each document that a chart renders.
var RenderTask = child.Task[renderInput, []manifest.File]{Name: "rendering the chart", Timeout: time.Minute,
	Run: func(ctx context.Context, in renderInput, ask child.Ask) ([]manifest.File, error) {
		files, err := render(ctx, in, ask)
		if err != nil && !conditions.IsProblem(err) {
			err = conditions.Problemf(fleetv1.ReasonRenderFailed, "%v", err)
		}
		return files, err
	},
}

func render(ctx context.Context, in renderInput, ask child.Ask) ([]manifest.File, error) {
	chart, values, err := loadWith(in.Files, in.Values)
	if err != nil {
		return nil, err
	}
	var out output
	for _, crd := range chart.CRDObjects() {
		if err := out.add(manifest.File{Origin: crd.Filename, IsFromCRDsFolder: true}, string(crd.File.Data)); err != nil {
			return nil, err
		}
	}
	capabilities, err := capabilitiesOf(in.Capabilities, out.files)
	if err != nil {
		return nil, err
	}
	if wanted := chart.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("chart %s needs Kubernetes %s, and the cluster has %s", chart.Name(), wanted, capabilities.KubeVersion.Version)
	}
	options := common.ReleaseOptions{
		Name: in.ReleaseName, Namespace: in.Namespace, Revision: in.Release.Revision, IsInstall: in.Release.IsInstall, IsUpgrade: !in.Release.IsInstall,
	}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(chart, values, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	if err := checkSchemas(chart, top["Values"].(common.Values), nil); err != nil {
		return nil, err
	}
	texts, err := engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": lookupThrough(ask)}}.RenderWithContext(ctx, chart, top)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if err == nil && !strings.HasSuffix(name, "NOTES.txt") {
			err = out.add(manifest.File{Origin: name}, texts[name])
		}
	}
	return out.files, err
}

// capabilitiesOf counts the chart's own definitions, since Helm installs those before it renders.
func capabilitiesOf(cluster Capabilities, definitions []manifest.File) (*common.Capabilities, error) {
	kubeVersion, err := common.ParseKubeVersion(cluster.Version.GitVersion)
	if err != nil {
		return nil, err
	}
	kubeVersion.Major, kubeVersion.Minor = cluster.Version.Major, cluster.Version.Minor
	capabilities := &common.Capabilities{KubeVersion: *kubeVersion, APIVersions: cluster.APIVersions, HelmVersion: common.DefaultCapabilities.HelmVersion}
	for _, file := range definitions {
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Served bool
				}
			}
		}
		_ = json.Unmarshal(file.Data, &crd) // The API server says what is wrong with one.
		for _, version := range crd.Spec.Versions {
			if groupVersion := crd.Spec.Group + "/" + version.Name; version.Served {
				capabilities.APIVersions = append(capabilities.APIVersions, groupVersion, groupVersion+"/"+crd.Spec.Names.Kind)
			}
		}
	}
	capabilities.APIVersions = slices.Compact(slices.Sorted(slices.Values(capabilities.APIVersions)))
	return capabilities, nil
}

func lookupThrough(ask child.Ask) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (found map[string]any, _ error) {
		question, _ := json.Marshal(Query{apiVersion, kind, namespace, name}) // Strings always encode.
		answer, err := ask(question)
		if err == nil {
			err = utiljson.Unmarshal(answer, &found)
		}
		return found, err
	}
}

// output is what a chart has rendered so far.
type output struct {
	files []manifest.File
	bytes int
}

// yamlProblem matches the start of a parser's error, up to where it may quote a value.
var yamlProblem = regexp.MustCompile("^yaml: ((?:line \\d+: )?[^`'\"\n]*)")

// add splits and converts a text as Helm does, which lets a repeated key's last value win.
func (o *output) add(file manifest.File, text string) error {
	documents := releaseutil.SplitManifests(text)
	keys := releaseutil.BySplitManifestsOrder(slices.Collect(maps.Keys(documents)))
	sort.Sort(keys)
	for i, key := range keys {
		converted, err := yaml.YAMLToJSON([]byte(documents[key]))
		if err != nil {
			return fmt.Errorf("%s: document %d of its output is not valid YAML: %s", file.Origin, i+1, strings.TrimPrefix(yamlProblem.FindString(err.Error()), "yaml: "))
		}
		if o.bytes += len(converted); o.bytes > manifest.MaxTextBytes {
			return fmt.Errorf("%s: %w: the chart renders over %s", file.Origin, manifest.ErrTooLarge, conditions.Size(manifest.MaxTextBytes))
		}
		if file.Data, file.IsRendered = converted, true; string(converted) != "null" {
			o.files = append(o.files, file)
		}
	}
	return nil
}
