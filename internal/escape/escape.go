// Package escape spells out the control characters that a terminal would obey or a parser refuse.
package escape

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// JSON escapes the characters that JSON allows in a string and YAML does not: DEL, the C1 controls
// and two noncharacters. The result is the same JSON value.
func JSON(encoded []byte) []byte {
	return replace(encoded,
		func(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff },
		func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
}

// Line makes text one line of visible characters. Line breaks and tabs become spaces.
func Line(text string) string {
	return string(replace([]byte(text),
		func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError },
		func(r rune) string {
			if r == '\n' || r == '\t' {
				return " "
			}
			return strings.Trim(strconv.QuoteRuneToGraphic(r), "'")
		}))
}

func replace(text []byte, matches func(rune) bool, spell func(rune) string) (escaped []byte) {
	for {
		i := bytes.IndexFunc(text, matches)
		if i < 0 {
			return append(escaped, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		escaped = append(append(escaped, text[:i]...), spell(r)...)
		text = text[i+size:]
	}
}
