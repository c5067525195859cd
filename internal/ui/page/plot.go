package page

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// These are the edges of the area to draw in, within the viewBox in run.html.
const plotLeft, plotRight, plotTop, plotBottom = 6.0, 250.0, 10.0, 62.0

// plot is a query's samples against its thresholds.
type plot struct {
	Line       string
	Points     []plotPoint
	Thresholds []plotPoint
}

type plotPoint struct {
	X, Y   float64
	Label  string
	Failed bool
}

// plotOf returns nil without a sample.
func plotOf(row runview.CheckRow) *plot {
	if len(row.Samples) == 0 {
		return nil
	}
	p := &plot{}
	for i, threshold := range []fleetv1.Threshold{row.Query.Min, row.Query.Max} {
		if value, err := strconv.ParseFloat(string(threshold), 64); err == nil {
			p.Thresholds = append(p.Thresholds, plotPoint{Y: value, Label: []string{"min ", "max "}[i] + string(threshold)})
		}
	}
	first, span := row.Samples[0].Time, row.Samples[len(row.Samples)-1].Time.Sub(row.Samples[0].Time)
	for _, sample := range row.Samples {
		x := plotLeft + (plotRight-plotLeft)*float64(sample.Time.Sub(first))/float64(max(span, 1))
		p.Points = append(p.Points, plotPoint{x, sample.Value, strconv.FormatFloat(sample.Value, 'g', 4, 64), sample.Failed})
	}

	// Halves, since the range of two numbers may be too large for one.
	low, high := p.Points[0].Y/2, p.Points[0].Y/2
	for _, point := range slices.Concat(p.Points, p.Thresholds) {
		low, high = min(low, point.Y/2), max(high, point.Y/2)
	}
	scale := func(points []plotPoint) {
		for i := range points {
			share := 0.5
			if high > low {
				share = (points[i].Y/2 - low) / (high - low)
			}
			points[i].Y = plotBottom - (plotBottom-plotTop)*share
		}
	}
	scale(p.Points)
	scale(p.Thresholds)
	var line strings.Builder
	for _, point := range p.Points {
		fmt.Fprintf(&line, "%.1f,%.1f ", point.X, point.Y)
	}
	p.Line = line.String()
	return p
}
