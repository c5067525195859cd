// Package view lays out, for a terminal, what package runview has worked out. It has no client and no clock.
package view

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/sluice-fleet/sluice/internal/escape"
)

// style is the parameter of the escape sequence that turns it on.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// span is text in one style. Only styled makes one, so none contains a control code.
type span struct {
	text  string
	style style
}

// Line is one line of output.
type Line []span

func styled(s style, text string) span { return span{escape.Line(text), s} }

// Text returns a Line without a style.
func Text(format string, args ...any) Line { return Line{styled(plain, fmt.Sprintf(format, args...))} }

func (l Line) String() string { return l.render(false) }

func (l Line) render(color bool) string {
	var out strings.Builder
	for _, s := range l {
		if color && s.style != plain && s.text != "" {
			out.WriteString("\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m")
		} else {
			out.WriteString(s.text)
		}
	}
	return strings.TrimRight(out.String(), " ")
}

func (l Line) width() (columns int) {
	for _, s := range l {
		columns += widthOf(s.text)
	}
	return columns
}

func runeWidth(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.Is(unicode.Mn, r):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

func widthOf(text string) (columns int) {
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

// prefix returns as much of text as fits in columns, and at least one character.
func prefix(text string, columns int) string {
	for i, r := range text {
		if columns -= runeWidth(r); columns < 0 && i > 0 {
			return text[:i]
		}
	}
	return text
}

func shorten(text string, columns int) string {
	const mark = "..."
	if widthOf(text) <= columns {
		return text
	}
	return prefix(text, columns-len(mark)) + mark
}

// wrap breaks text between words, into at most rows lines.
func wrap(text string, columns, rows int) (lines []string) {
	for text = escape.Line(text); widthOf(text) > columns && len(lines) < rows-1; {
		head := prefix(text, columns)
		if space := strings.LastIndexByte(head, ' '); space > 0 {
			head = head[:space]
		}
		lines, text = append(lines, head), strings.TrimLeft(text[len(head):], " ")
	}
	return append(lines, shorten(text, columns))
}

// listNames lists as many names as fit in columns, and at least one.
func listNames(names []string, columns int) string {
	text := names[0]
	for i := 1; i < len(names); i++ {
		needed := len(text) + len(", ") + len(names[i])
		if rest := len(names) - i - 1; rest > 0 {
			needed += len(fmt.Sprintf(" and %d more", rest))
		}
		if needed > columns {
			return fmt.Sprintf("%s and %d more", text, len(names)-i)
		}
		text += ", " + names[i]
	}
	return text
}

// table aligns cells in columns.
func table(rows [][]span, gap int) (lines []Line) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], widthOf(cell.text))
		}
	}
	for _, row := range rows {
		var line Line
		for i, cell := range row {
			line = append(line, cell, styled(plain, strings.Repeat(" ", widths[i]+gap-widthOf(cell.text))))
		}
		lines = append(lines, line)
	}
	return lines
}

func cells(texts ...string) (row []span) {
	for _, text := range texts {
		row = append(row, styled(plain, text))
	}
	return row
}

// paragraphs joins blocks with an empty line between them.
func paragraphs(blocks ...[]Line) (lines []Line) {
	for _, block := range blocks {
		if len(block) > 0 && len(lines) > 0 {
			lines = append(lines, nil)
		}
		lines = slices.Concat(lines, block)
	}
	return lines
}
