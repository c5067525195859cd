package page

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/runview"
)

func TestPlotStaysInItsArea(t *testing.T) {
	for _, values := range [][]float64{{1}, {1, 1}, {0, 0.5, 3}, {-math.MaxFloat64, math.MaxFloat64}} {
		g, row := NewWithT(t), runview.CheckRow{Query: &fleetv1.MetricQuery{Max: "1"}}
		for i, value := range values {
			row.Samples = append(row.Samples, runview.Sample{Time: time.Unix(int64(i), 0), Value: value})
		}
		p := plotOf(row)
		g.Expect(p.Points).To(HaveLen(len(values)))
		for i, point := range p.Points {
			g.Expect(point.X).To(And(BeNumerically(">=", plotLeft), BeNumerically("<=", plotRight)))
			g.Expect(point.Y).To(And(BeNumerically(">=", plotTop), BeNumerically("<=", plotBottom)))
			g.Expect(point.Y < p.Thresholds[0].Y).To(Equal(values[i] > 1), "above the threshold")
		}
	}
}

func TestSourcesShowNoLogin(t *testing.T) {
	for address, shown := range map[string]string{
		"https://user:secret@example.com/shop.git?token=secret": "https://example.com/shop.git",
		"git@example.com:team/shop.git":                         "example.com:team/shop.git",
	} {
		NewWithT(t).Expect(withoutLogin(address)).To(Equal(shown))
	}
}
