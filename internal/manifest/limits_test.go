package manifest_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/test/race"
)

func configMaps(count int, data string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c%d}\ndata:\n%s", i, data)
	}
	return text.String()
}

func TestTheLargestBundleFits(t *testing.T) {
	g := NewWithT(t)
	text := configMaps(manifest.MaxObjects, "  a: |\n"+strings.Repeat("    a line of some application's settings, of which there are many\n", 98))
	g.Expect(len(text)).To(BeNumerically("~", manifest.MaxTextBytes, 1<<20))
	g.Expect(snapshot.Unpack(pack(g, text))).To(HaveField("Objects", HaveLen(manifest.MaxObjects)))
}

func TestBombsAreRefusedInBoundedMemory(t *testing.T) {
	g := NewWithT(t)
	laughs := []byte("a0: &a0 [ha]\n")
	for i := range 80 {
		laughs = fmt.Appendf(laughs, "a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{
		"gzip of 4 GiB":          strings.Repeat(gzipped(g, strings.Repeat(" ", 1<<20)), 4<<10),
		"aliases of aliases":     string(laughs),
		"aliases of a long text": "a: &a " + strings.Repeat("x", 1<<19) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]",
		"countless values":       gzipped(g, "a: ["+strings.Repeat("0,", 15<<20)+"]"),
		"countless documents":    gzipped(g, strings.Repeat("--- {}\n", 4<<20)),
		"lists in lists":         strings.Repeat("[", 9000) + firstJSON + strings.Repeat("]", 9000),
		"one object too many":    configMaps(manifest.MaxObjects+1, ""),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := read(text)
			runtime.ReadMemStats(&after)
			g.Expect(err).To(And(MatchError(manifest.ErrTooLarge), MatchError(MatchRegexp(`\d.* limit.* \d`))))
			g.Expect(after.TotalAlloc-before.TotalAlloc).To(BeNumerically("<", 256<<20), "bytes allocated, garbage included")
		})
	}
}

func TestAnErrorDeepInAnObjectTakesLittleMemory(t *testing.T) {
	g := NewWithT(t)
	const depth = 2000
	nested := strings.Repeat(`{"`+strings.Repeat("k", 200)+`":`, depth) + `"${target.nmae}"` + strings.Repeat("}", depth)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := read(strings.Replace(secondJSON, "80", nested, 1))
	runtime.ReadMemStats(&after)
	g.Expect(after.TotalAlloc-before.TotalAlloc).To(BeNumerically("<", 64<<20), "bytes allocated, garbage included")
	g.Expect(err).To(And(MatchError(manifest.ErrBadVariable), MatchError(ContainSubstring(".spec.ports[0].port.kkk"))))
}

func TestPackRefusesWhatIsTooLargeToStore(t *testing.T) {
	g := NewWithT(t)
	noise := make([]byte, snapshot.MaxCompressedBytes)
	g.Expect(rand.NewChaCha8([32]byte{}).Read(noise)).Error().NotTo(HaveOccurred())
	bundle, err := read(first + "  noise: " + base64.StdEncoding.EncodeToString(noise))
	g.Expect(err).NotTo(HaveOccurred())
	_, err = snapshot.Pack(ctx, manifest.MaxLimits, bundle)
	g.Expect(err).To(And(MatchError(manifest.ErrTooLarge), MatchError(ContainSubstring("64 MiB and 16 MiB"))))
}

func TestTheLimitsCountWhatPatchesAndVariablesAdd(t *testing.T) {
	g := NewWithT(t)
	_, _, err := ship(configMaps(400, "  a: b\n"), patches(`{target: {}, patch: '[{op: add, path: /data/a, value: `+strings.Repeat("x", 100_000)+`}]'}`))
	g.Expect(err).To(And(MatchError(manifest.ErrTooLarge), MatchError(ContainSubstring("overrides[0].patches[0]"))))
	_, _, err = ship(configMaps(2000, "  a: "+strings.Repeat("${target.vars.long}", 20)+"\n"), "")
	g.Expect(err).To(And(MatchError(manifest.ErrTooLarge), MatchError(ContainSubstring("for SyncTarget edge"))))
}

func TestTheKeysOfCompactJSONCount(t *testing.T) {
	var text strings.Builder
	for i := range 4 {
		fmt.Fprintf(&text, `{"apiVersion":"v1","kind":"A","metadata":{"name":"a%d"},"a":[%s1]}`+"\n---\n", i, strings.Repeat(`{"a":1},`, 200_000))
	}
	_, err := read(text.String())
	NewWithT(t).Expect(err).To(MatchError(manifest.ErrTooLarge))
}

func TestSlowInputTakesLinearTime(t *testing.T) {
	g, start := NewWithT(t), time.Now()
	g.Expect(read(strings.Repeat(" ", 4<<20) + "a: b\n" + strings.Repeat(" ", 2<<20) + strings.Repeat("x", 2<<20))).Error().To(HaveOccurred())

	var keys, items strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&keys, "  k%d: v\n", i)
		fmt.Fprintf(&items, "{name: c%d},", i%5000)
	}
	_, _, err := ship(configMaps(1, keys.String()), patches(`{target: {}, patch: 'data: {a: b}'}`))
	g.Expect(err).NotTo(HaveOccurred())
	_, _, err = ship("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: ["+items.String()+"]}}", patches(`{target: {}, patch: 'spec: {containers: [{name: a}]}'}`))
	g.Expect(err).To(MatchError(ContainSubstring("use a JSON patch")))
	g.Expect(time.Since(start)).To(BeNumerically("<", race.Allow(30*time.Second)))
}

func TestReadingCanBeCancelled(t *testing.T) {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err := manifest.Read(cancelled, manifest.MaxLimits, []manifest.File{{Data: []byte(both)}}, "default")
	NewWithT(t).Expect(err).To(MatchError(context.Canceled))
}
