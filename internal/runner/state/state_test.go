package state_test

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

func read(t *testing.T, text string) state.Tofu {
	t.Helper()
	secret := &corev1.Secret{}
	state.WriteTofuText(secret, []byte(text))
	tofu, err := state.ReadTofu(secret)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return tofu
}

func TestOnlyStateWithSurelyNothingInItIsEmpty(t *testing.T) {
	for text, empty := range map[string]bool{
		`{"version": 4, "resources": []}`:                                                     true,
		`{"version": 4, "resources": [{"mode": "data", "instances": [{}]}]}`:                  true,
		`{"version": 4, "resources": [{"mode": "managed", "instances": [{"deposed": "a"}]}]}`: false,
		`{"encrypted_data": "...", "encryption_version": "v0"}`:                               false,
	} {
		NewWithT(t).Expect(read(t, text).Empty).To(Equal(empty), text)
	}
}

func TestAJournalIsCheckedAgainstTheState(t *testing.T) {
	tofu := read(t, `{"version": 4, "resources": [
		{"mode": "managed", "type": "a", "name": "b", "instances": [{"attributes": {"id": "1"}}]},
		{"mode": "managed", "type": "a", "name": "plain", "instances": [{"attributes": {}}]},
		{"mode": "managed", "type": "a", "name": "old", "instances": [{"deposed": "x", "attributes": {"id": "1"}}]},
		{"mode": "managed", "module": "module.m[0]", "type": "a", "name": "b", "instances": [{"index_key": "\u003ck"}, {"index_key": 2}]}]}`)
	for name, c := range map[string]struct {
		address string
		create  state.Create
		lacking bool
	}{
		"saved":                         {"a.b", state.Create{ID: "1"}, false},
		"saved under a key":             {`module.m[0].a.b["<k"]`, state.Create{}, false},
		"saved under an index":          {"module.m[0].a.b[2]", state.Create{}, false},
		"not saved":                     {"a.c", state.Create{ID: "1"}, true},
		"only its predecessor, deposed": {"a.old", state.Create{Replaces: new("1")}, true},
		"replacement saved":             {"a.b", state.Create{Replaces: new("0")}, false},
		"replacement begun":             {"a.b", state.Create{Replaces: new("1")}, true},
		"replacement finished":          {"a.b", state.Create{ID: "2", Replaces: new("1")}, true},
		"replaced under the same id":    {"a.b", state.Create{ID: "1", Replaces: new("1")}, false},
		"replacement that has no id":    {"a.plain", state.Create{Replaces: new("")}, true},
	} {
		record := state.Record{Run: &state.Run{Journal: map[string]state.Create{c.address: c.create}}}
		record.EndRun(state.Result{Error: "killed"}, tofu, time.Now())
		lacking := len(record.Last.Unaccounted) > 0
		NewWithT(t).Expect(lacking).To(Equal(c.lacking), name)
	}
}

// Retained state may be read years later, so every field of format 1 must keep its name.
func TestFormat1IsReadAndWrittenAsReleased(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("testdata/record-v1.json")
	g.Expect(err).NotTo(HaveOccurred())
	secret := &corev1.Secret{Data: map[string][]byte{"record.json.gz": gzipped.Compress(text)}}
	record, err := state.ReadRecord(secret)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(record.Built.Secrets()).To(Equal(map[string][]string{"aws": nil, "vars": {"file", "token"}}))
	g.Expect(record.Last.Unaccounted).To(ConsistOf(HaveField("Progress", infrav1.CreateFinished)))

	g.Expect(state.WriteRecord(secret, record)).To(Succeed())
	written, err := state.ReadTofuText(&corev1.Secret{Data: map[string][]byte{"tfstate.gz": secret.Data["record.json.gz"]}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(written).To(MatchJSON(text))

	secret.Data[state.RecordKey] = gzipped.Compress([]byte(`{"version": 2}`))
	g.Expect(state.ReadRecord(secret)).Error().To(MatchError(ContainSubstring("format 2")))
}
