package manifest_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/manifest"
)

func TestACacheChangesNoResult(t *testing.T) {
	g, cache := NewWithT(t), manifest.NewCache()
	const aliased = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nx: &x [a, b, c, d]\ny: [*x, *x, *x, *x]\n"
	for _, text := range []string{aliased, aliased, "# moved\n\n" + aliased + "---\n" + aliased, aliased + "y: 1\n"} {
		for _, limits := range []manifest.Limits{manifest.MaxLimits, {Bytes: 1000, Values: 30}} {
			files := []manifest.File{{Origin: "app.yaml", Data: []byte(text)}}
			want, wantErr := manifest.Read(ctx, limits, files, "default")
			got, err := cache.Read(ctx, limits, files, "default")
			if wantErr != nil {
				g.Expect(err).To(MatchError(wantErr.Error()))
				continue
			}
			g.Expect(got, err).To(Equal(want))
			got.Objects[0].SetName("the next reader must not see this")
		}
	}
}
