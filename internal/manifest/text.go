package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
)

// ErrNotText means that a file is not UTF-8, UTF-16 or UTF-32.
var ErrNotText = errors.New("not Unicode text; save it as UTF-8")

var (
	byteOrderMark = []byte("\ufeff")
	newline       = []byte("\n")
)

// toText turns a file, however it was saved, into UTF-8 with LF line ends. It may take limit bytes.
func toText(data []byte, limit int) ([]byte, error) {
	size := len(data)
	if gzipped.Is(data) {
		var err error
		if data, err = gzipped.Decompress(data, limit); err != nil {
			return nil, err
		}
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%w: this file of %s takes the text past the limit of %s", ErrTooLarge, conditions.Size(size), conditions.Size(MaxTextBytes))
	}
	text, err := encodingOf(data).NewDecoder().Bytes(data)
	if err != nil {
		return nil, ErrNotText
	}
	text = replace(replace(text, []byte("\r\n"), newline), []byte("\r"), newline)
	// Concatenated files can have a byte order mark in the middle.
	text = replace(bytes.TrimPrefix(text, byteOrderMark), []byte("\n\ufeff"), newline)

	number := 0
	for line := range bytes.Lines(text) {
		// Which legacy code page a stray byte is from could only be guessed.
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d: %w", number, ErrNotText)
		}
	}
	return dedent(text), nil
}

// replace is bytes.ReplaceAll, without the copy when there is nothing to replace.
func replace(text, old, replacement []byte) []byte {
	if !bytes.Contains(text, old) {
		return text
	}
	return bytes.ReplaceAll(text, old, replacement)
}

// encodingOf goes by the byte order mark or else, as YAML does, by the zeros around a first
// character that is ASCII.
func encodingOf(data []byte) encoding.Encoding {
	switch head := string(data[:min(len(data), 4)]); {
	case len(head) < 4:
	case head == "\x00\x00\xfe\xff", head[:3] == "\x00\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head == "\xff\xfe\x00\x00", head[1:] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head[:2] == "\xfe\xff", head[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case head[:2] == "\xff\xfe", head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// dedent removes the margin that all lines share, which would hide the `---` between documents.
func dedent(text []byte) []byte {
	var margin []byte
	for line := range bytes.Lines(text) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if margin == nil {
			margin = line[:len(line)-len(bytes.TrimLeft(line, " \t"))]
		}
		shared := 0
		for shared < min(len(margin), len(line)) && margin[shared] == line[shared] {
			shared++
		}
		if margin = margin[:shared]; shared == 0 {
			return text
		}
	}
	dedented := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		dedented = append(dedented, bytes.TrimPrefix(line, margin)...)
	}
	return dedented
}

// IsFileName reports whether a file in a folder is one of manifests.
func IsFileName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")))
}
