package cli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/helm/chartfiles"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
)

var notForKeys = regexp.MustCompile(`[^-._a-zA-Z0-9]+`)

// releaseContent is what a release stores on the hub.
type releaseContent struct {
	files []manifest.File
	// chart may be nil.
	chart *manifest.Chart
	// inSecrets says that it goes into Secrets, and not ConfigMaps.
	inSecrets bool
}

// packed is a release as objects on the hub, and as the sources that name them.
type packed struct {
	objects []client.Object
	sources []fleetv1.Source
}

// add returns the data of a new object, and a reference to it. Its name is new each time, so that one
// release can tell whether another has come between.
func (p *packed) add(meta metav1.ObjectMeta, inSecret bool) (map[string][]byte, fleetv1.ValuesSource) {
	data := map[string][]byte{}
	meta.Name = names.WithSuffix(meta.Labels[fleetv1.PlacementLabel], "release-"+rand.String(8))
	if !inSecret {
		p.objects = append(p.objects, &corev1.ConfigMap{ObjectMeta: meta, Immutable: new(true), BinaryData: data})
		return data, fleetv1.ValuesSource{ConfigMapRef: &fleetv1.ConfigMapReference{Name: meta.Name}}
	}
	// Otherwise a diff would mask every object.
	meta.Annotations = map[string]string{fleetv1.ConfidentialAnnotation: "false"}
	p.objects = append(p.objects, &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: data})
	return data, fleetv1.ValuesSource{SecretRef: &fleetv1.SecretReference{Name: meta.Name}}
}

func (p *packed) addSource(meta metav1.ObjectMeta, inSecret bool) map[string][]byte {
	data, named := p.add(meta, inSecret)
	p.sources = append(p.sources, fleetv1.Source{ConfigMapRef: named.ConfigMapRef, SecretRef: named.SecretRef})
	return data
}

// pack puts the files, as they are, into as few objects as they fit in. A chart and its values each get their own.
func (s *session) pack(placement string, content releaseContent) (*packed, error) {
	const maxBaseName = 100
	p, room := &packed{}, 0
	if content.chart != nil {
		if err := p.addChart(s.metaFor(placement), content); err != nil {
			return nil, err
		}
	}
	var last map[string][]byte
	for i, file := range content.files {
		data := file.Data
		if !gzipped.Is(data) {
			data = gzipped.Compress(data)
		}
		base := notForKeys.ReplaceAllString(filepath.Base(file.Origin), "-")
		key := fmt.Sprintf("%05d-%.*s.gz", i+1, maxBaseName, base)
		size := len(key) + len(data)
		if size > corev1.MaxSecretSize {
			return nil, fmt.Errorf("%s is over 1 MiB when compressed, which is more than a ConfigMap holds; split it", file.Origin)
		}
		if size > room {
			last, room = p.addSource(s.metaFor(placement), content.inSecrets), corev1.MaxSecretSize
		}
		last[key] = data
		room -= size
	}
	return p, nil
}

func (p *packed) addChart(meta metav1.ObjectMeta, content releaseContent) error {
	packaged, err := chartfiles.Pack(content.chart)
	if err != nil {
		return err
	}
	const chartKey = "chart.tgz"
	if len(chartKey)+len(packaged) > corev1.MaxSecretSize {
		return fmt.Errorf("chart %s is over 1 MiB when packaged, which is more than the hub stores in one object; use a git, oci or chart source", content.chart.Name)
	}
	p.addSource(meta, content.inSecrets)[chartKey] = packaged
	for _, values := range content.chart.Values {
		encoded, err := json.Marshal(values.Fields)
		if err != nil {
			return err
		}
		data, named := p.add(meta, content.inSecrets)
		data["values.json.gz"], p.sources[0].Helm = gzipped.Compress(encoded), &fleetv1.HelmOptions{ValuesFrom: []fleetv1.ValuesSource{named}}
	}
	return nil
}
