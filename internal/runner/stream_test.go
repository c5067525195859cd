package runner

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/redact"
)

func TestAStreamIsReadHoweverItIsCut(t *testing.T) {
	g := NewWithT(t)
	var log strings.Builder
	var creates []string
	s := &stream{log: &log, secrets: &redact.Values{"hunter2"}, onCreate: func(address string, progress infrav1.CreateProgress, id string) {
		creates = append(creates, address+" "+string(progress)+" "+id)
	}}
	g.Expect(io.Copy(s, iotest.OneByteReader(strings.NewReader(`not JSON, with hunter2
{"type": "apply_start", "hook": {"resource": {"addr": "a.old"}, "action": "delete"}}
{"type": "apply_start", "hook": {"resource": {"addr": "a.b"}, "action": "create"}}
{"type": "apply_complete", "hook": {"resource": {"addr": "a.b"}, "action": "create", "id_value": "1"}}
{"type": "diagnostic", "diagnostic": {"severity": "warning", "summary": "Deprecated"}}
{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": "Plugin did not respond", "detail": "to\nhunter2"}}
`)))).Error().NotTo(HaveOccurred())
	g.Expect(creates).To(Equal([]string{"a.b Begun ", "a.b Finished 1"}))
	g.Expect(s.lostProvider).To(BeTrue())
	g.Expect(s.explain(errors.New("exit status 1"))).To(MatchError("Plugin did not respond: to (secret)"))
	g.Expect(log.String()).To(And(ContainSubstring("not JSON"), ContainSubstring("Deprecated"), Not(ContainSubstring("hunter2"))))
}

func TestValuesFromSecretsAreRedacted(t *testing.T) {
	var secrets redact.Values
	secrets.Add("true")
	secrets.Add("line-one\nline-two\n")
	secrets.Add(secretsIn("password = \"quo\\\"ted!\"\nkey = <<EOT\n  in-heredoc\nEOT\n")...)
	secrets.Add(secretsIn(`{"database": "in-json"}`)...)
	NewWithT(t).Expect(secrets.Redact(`true line-two quo"ted! quo\"ted! in-heredoc in-json password database`)).To(
		Equal("true (secret) (secret) (secret) (secret) (secret) password database"))
}
