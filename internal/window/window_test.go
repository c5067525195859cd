package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/window"
)

const (
	nights   = `allow: [{start: "22:00", end: "04:00"}]`
	saturday = `allow: [{days: [Sat], start: "22:00", end: "04:00"}]`
	yearEnd  = `freezes: [{from: "2026-12-20T00:00:00Z", until: "2027-01-04T00:00:00Z", reason: year end}]`
	// These stand for the time of the next opening.
	isOpen, never = "open", "never"
)

func parse(g Gomega, specs ...string) (windows []fleetv1.UpdateWindow) {
	for i, spec := range specs {
		w := fleetv1.UpdateWindow{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("w", i)}}
		g.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &w.Spec)).To(Succeed())
		windows = append(windows, w)
	}
	return windows
}

func stateAt(now time.Time, zone fleetv1.TimeZone, windows []fleetv1.UpdateWindow) window.State {
	placement := &fleetv1.Placement{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "shop"}}}
	target := &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"env": "prod"}}, Spec: fleetv1.SyncTargetSpec{TimeZone: zone}}
	return window.For(placement, windows, now).Of(target)
}

func TestState(t *testing.T) {
	const berlin = "Europe/Berlin"
	for _, test := range []struct {
		name        string
		zone        fleetv1.TimeZone
		specs       []string
		now, opens  string
		explanation string
	}{
		{"before the night that is an hour short", berlin, []string{saturday}, "2026-03-28T21:59:59+01:00", "2026-03-28T22:00:00+01:00", "w0 is closed"},
		{"at its start", berlin, []string{saturday}, "2026-03-28T22:00:00+01:00", isOpen, ""},
		{"in its last second", berlin, []string{saturday}, "2026-03-29T03:59:59+02:00", isOpen, ""},
		{"at its end", berlin, []string{saturday}, "2026-03-29T04:00:00+02:00", "2026-04-04T22:00:00+02:00", ""},
		{"at the start of the night that is an hour long", berlin, []string{saturday}, "2026-10-24T22:00:00+02:00", isOpen, ""},
		{"in that one's last second", berlin, []string{saturday}, "2026-10-25T03:59:59+01:00", isOpen, ""},
		{"at that one's end", berlin, []string{nights}, "2026-10-25T04:00:00+01:00", "2026-10-25T22:00:00+01:00", ""},
		{"an opening beyond a change of the clocks", berlin, []string{saturday}, "2026-10-18T12:00:00+02:00", "2026-10-24T22:00:00+02:00", ""},
		{"a start in the hour that is skipped", berlin, []string{`allow: [{start: "02:30", end: "05:00"}]`}, "2026-03-29T01:00:00+01:00", "2026-03-29T03:00:00+02:00", ""},
		{"all of it in that hour", berlin, []string{`allow: [{start: "02:10", end: "02:50"}]`}, "2026-03-29T01:00:00+01:00", "2026-03-30T02:10:00+02:00", ""},
		{"an end in the hour that is repeated", berlin, []string{`allow: [{start: "22:00", end: "02:30"}]`}, "2026-10-25T02:45:00+02:00", "2026-10-25T02:00:00+01:00", ""},
		{"the last day of a leap year", "America/New_York", []string{nights}, "2040-12-31T12:00:00-05:00", "2040-12-31T22:00:00-05:00", ""},
		{"the morning after a day that is not listed", "", []string{saturday}, "2026-03-28T01:00:00Z", "2026-03-28T22:00:00Z", ""},
		{"a whole day", "", []string{`allow: [{days: [Sun], start: "00:00", end: "24:00"}]`}, "2026-03-29T23:59:59Z", isOpen, ""},
		{"the window's own zone", berlin, []string{nights + ", timeZone: Asia/Kathmandu"}, "2026-06-01T12:00:00Z", "2026-06-01T22:00:00+05:45", ""},
		{"no periods and no freezes", "", []string{""}, "2026-06-01T12:00:00Z", isOpen, ""},
		{"a freeze, and then the next period", "", []string{saturday + "," + yearEnd}, "2026-12-26T23:00:00Z", "2027-01-09T22:00:00Z", "w0 has a freeze (year end)"},
		{"a freeze before the next period", "", []string{saturday, yearEnd}, "2026-12-19T12:00:00Z", "2026-12-19T22:00:00Z", ""},
		{"the end of a freeze", "", []string{yearEnd}, "2027-01-04T00:00:00Z", isOpen, ""},
		{"a freeze for centuries", "", []string{nights, `freezes: [{from: "2026-01-01T00:00:00Z", until: "9999-01-01T12:00:00Z"}]`}, "2026-06-01T12:00:00Z", "9999-01-01T22:00:00Z", ""},
		{"two windows", "", []string{nights, `allow: [{start: "03:00", end: "09:00"}]`}, "2026-06-01T23:00:00Z", "2026-06-02T03:00:00Z", "w1 is closed"},
		{"two that never meet", "", []string{nights, `allow: [{start: "09:00", end: "17:00"}]`}, "2026-06-01T23:00:00Z", never, "never all open"},
		{"two that meet only in summer", berlin, []string{`allow: [{start: "22:00", end: "23:00"}]`, `timeZone: UTC, allow: [{start: "20:00", end: "21:00"}]`}, "2026-11-01T12:00:00Z", "2027-03-28T20:00:00Z", ""},
		{"a window with an unknown zone", "", []string{"timeZone: Europe/Atlantis"}, "2026-06-01T23:00:00Z", never, `w0 is broken: the timeZone "Europe/Atlantis" is unknown`},
		{"such a window for other clusters", "", []string{"timeZone: Mars, targetSelector: {matchLabels: {env: test}}"}, "2026-06-01T23:00:00Z", isOpen, ""},
		{"such a window for other Placements", "", []string{"timeZone: Mars, placementSelector: {matchLabels: {team: bank}}"}, "2026-06-01T23:00:00Z", isOpen, ""},
		{"a target with an unknown zone", "CEST", []string{nights}, "2026-06-01T23:00:00Z", never, `"CEST" is unknown`},
		{"one with the machine's", "Local", []string{nights}, "2026-06-01T23:00:00Z", never, `"Local" is unknown`},
		{"one with a path", "../../etc/localtime", []string{nights}, "2026-06-01T23:00:00Z", never, "is unknown"},
		{"one whose zone no window needs", "CEST", []string{yearEnd}, "2026-06-01T23:00:00Z", isOpen, ""},
		{"an invalid selector", "", []string{`targetSelector: {matchLabels: {"a b": c}}`}, "2026-06-01T23:00:00Z", never, "targetSelector is invalid"},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := NewWithT(t)
			now, err := time.Parse(time.RFC3339, test.now)
			g.Expect(err).NotTo(HaveOccurred())
			opens, _ := time.Parse(time.RFC3339, test.opens)
			state := stateAt(now, test.zone, parse(g, test.specs...))
			g.Expect(state.IsOpen()).To(Equal(test.opens == isOpen))
			g.Expect(state.Opens).To(BeTemporally("==", opens))
			g.Expect(state.Why).To(ContainSubstring(test.explanation))
		})
	}
}

// It looks at the wall clock each quarter of an hour, around changes that include one of half an hour and one at midnight.
func TestTheNextOpeningIsTheFirstThatTheWallClockShows(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	quarter := func() time.Time { return time.Time{}.Add(time.Duration(random.IntN(96)) * 15 * time.Minute) }
	for range 2000 {
		name := []fleetv1.TimeZone{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca"}[random.IntN(4)]
		zone, err := window.LoadZone(name)
		g.Expect(err).NotTo(HaveOccurred())
		_, change := time.Date(2025, time.Month(1+random.IntN(9)), 1, 0, 0, 0, 0, zone).ZoneBounds()
		now := change.Add(time.Duration(random.IntN(400)-300) * 15 * time.Minute)
		start, end, day := quarter().Format("15:04"), quarter().Format("15:04"), time.Weekday(random.IntN(7))
		if start == end {
			continue
		}
		opens := now
		for ; ; opens = opens.Add(15 * time.Minute) {
			clock, today := opens.In(zone).Format("15:04"), opens.In(zone).Weekday()
			if slices.Contains([]bool{today == day && clock >= start && (clock < end || end < start), today == (day+1)%7 && end < start && clock < end}, true) {
				break
			}
		}
		spec := fmt.Sprintf("allow: [{days: [%.3s], start: %q, end: %q}]", day, start, end)
		state := stateAt(now, name, parse(g, spec))
		if opens.Equal(now) {
			opens = time.Time{}
		}
		g.Expect(state.Opens).To(BeTemporally("==", opens), "%s in %s at %s", spec, name, now)
		g.Expect(state.IsOpen()).To(Equal(opens.IsZero()))
	}
}
