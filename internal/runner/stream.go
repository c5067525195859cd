package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/redact"
)

type createFunc func(address string, progress infrav1.CreateProgress, id string)

// stream reads the -json output of one command, and logs it for people.
type stream struct {
	log      io.Writer
	secrets  *redact.Values
	onCreate createFunc

	partial      []byte
	errors       []string
	lostProvider bool
}

type message struct {
	Type       string             `json:"type"`
	Text       string             `json:"@message"`
	Diagnostic *tfjson.Diagnostic `json:"diagnostic"`
	Hook       struct {
		Resource struct {
			Address string `json:"addr"`
		} `json:"resource"`
		Action string `json:"action"`
		ID     string `json:"id_value"`
	} `json:"hook"`
}

func (s *stream) Write(data []byte) (int, error) {
	s.partial = append(s.partial, data...)
	for {
		line, rest, whole := bytes.Cut(s.partial, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		s.read(line)
		s.partial = rest
	}
}

func (s *stream) read(line []byte) {
	var m message
	if json.Unmarshal(line, &m) != nil {
		m = message{Text: string(line)}
	}
	switch creating := s.onCreate != nil && m.Hook.Action == "create"; {
	case creating && m.Type == "apply_start":
		s.onCreate(m.Hook.Resource.Address, infrav1.CreateBegun, "")
	case creating && m.Type == "apply_complete":
		s.onCreate(m.Hook.Resource.Address, infrav1.CreateFinished, m.Hook.ID)
	case m.Diagnostic != nil:
		m.Text = s.diagnose(m.Diagnostic)
	}
	if text := strings.TrimSpace(m.Text); text != "" {
		fmt.Fprintln(s.log, s.secrets.Redact(text))
	}
}

// diagnose leaves out the snippet of source, which may be from a Secret.
func (s *stream) diagnose(d *tfjson.Diagnostic) string {
	text := s.secrets.Redact(d.Summary)
	// Without a snippet, the range is not in any file.
	if d.Range != nil && d.Snippet != nil {
		text += fmt.Sprintf(" (%s:%d)", filepath.Base(d.Range.Filename), d.Range.Start.Line)
	}
	if d.Detail != "" {
		text += ": " + strings.Join(strings.Fields(s.secrets.Redact(d.Detail)), " ")
	}
	if d.Severity == tfjson.DiagnosticSeverityError && !slices.Contains(s.errors, text) {
		s.errors = append(s.errors, text)
		// These are how OpenTofu reports a provider that died, such as for lack of memory.
		s.lostProvider = s.lostProvider || slices.Contains([]string{"Plugin did not respond", "Plugin error", "Request cancelled"}, d.Summary)
	}
	return string(d.Severity) + ": " + text
}

// explain replaces a command's exit status with its diagnostics.
func (s *stream) explain(err error) error {
	if err == nil || len(s.errors) == 0 {
		return err
	}
	return errors.New(strings.Join(s.errors, "; "))
}
