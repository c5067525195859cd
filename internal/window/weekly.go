package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// allows reports whether t's wall clock is in one of the periods. If not, it returns when one starts or
// the clocks change, whichever is first. Up to then, the wall clock moves as time does.
func allows(periods []fleetv1.WeeklyPeriod, t time.Time) (open bool, until time.Time) {
	hour, minute, second := t.Clock()
	sinceSunday := time.Duration(t.Weekday())*day + time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute +
		time.Duration(second)*time.Second + time.Duration(t.Nanosecond())
	wait := week
	for _, period := range periods {
		start := sinceMidnight(period.Start)
		length := sinceMidnight(period.End) - start
		if length < 0 {
			length += day
		}
		for weekday := range time.Saturday + 1 {
			if len(period.Days) > 0 && !slices.Contains(period.Days, fleetv1.Weekday(weekday.String()[:3])) {
				continue
			}
			sinceStart := (sinceSunday - time.Duration(weekday)*day - start + week) % week
			if sinceStart < length {
				return true, time.Time{}
			}
			wait = min(wait, week-sinceStart)
		}
	}
	if _, change := t.ZoneBounds(); change.After(t) {
		wait = min(wait, change.Sub(t))
	}
	return false, t.Add(wait)
}

func sinceMidnight(clock fleetv1.TimeOfDay) time.Duration {
	since, _ := time.ParseDuration(strings.Replace(string(clock), ":", "h", 1) + "m") // The API server has checked it.
	return since
}

// Describe returns, for example, "open Mon Tue 22:00-04:00 in each cluster's time zone, but for 1 freeze".
func Describe(spec *fleetv1.UpdateWindowSpec) string {
	var periods []string
	for _, period := range spec.Allow {
		var days []string
		for _, weekday := range period.Days {
			days = append(days, string(weekday))
		}
		periods = append(periods, fmt.Sprintf("%s %s-%s", cmp.Or(strings.Join(days, " "), "daily"), period.Start, period.End))
	}
	text := "always open"
	if len(periods) > 0 {
		text = fmt.Sprintf("open %s in %s", strings.Join(periods, ", "), cmp.Or(spec.TimeZone, "each cluster's time zone"))
	}
	if len(spec.Freezes) > 0 {
		text += ", but for " + conditions.Count(len(spec.Freezes), "freeze")
	}
	return text
}
