package view

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/term"
)

// Size is the room that there is.
type Size struct{ Columns, Rows int }

// unbounded is the width of a pipe, whose reader wants whole lines.
const unbounded = math.MaxInt32

// Screen is a terminal, a pipe or a file.
type Screen struct {
	out io.Writer
	// Fancy allows colour, block characters and redrawing.
	Fancy bool
}

// NewScreen returns a Screen that is Fancy only on a terminal, and without NO_COLOR.
func NewScreen(out io.Writer) Screen {
	file, isFile := out.(*os.File)
	return Screen{out, isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Size is read each time, since a window may be resized. It leaves the last row for the prompt,
// and the last column because terminals differ on what writing there does.
func (s Screen) Size() Size {
	if file, isFile := s.out.(*os.File); isFile {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return Size{columns - 1, rows - 1}
		}
	}
	return Size{unbounded, 23}
}

// Print writes lines.
func (s Screen) Print(lines ...Line) { s.write(s.join(lines, "\n")) }

// Printf writes one line.
func (s Screen) Printf(format string, args ...any) { s.Print(Text(format, args...)) }

// EnterAltScreen switches to the terminal's alternate screen, until the returned function is called. Redrawing
// there survives a resize, and leaves the scrollback alone.
func (s Screen) EnterAltScreen() (giveBack func()) {
	s.write("\x1b[?1049h")
	return func() { s.write("\x1b[?1049l") }
}

// Redraw replaces the alternate screen, in one write so that it does not flicker.
func (s Screen) Redraw(lines []Line) { s.write("\x1b[H" + s.join(lines, "\x1b[K\n") + "\x1b[J") }

func (s Screen) join(lines []Line, end string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.render(s.Fancy) + end)
	}
	return text.String()
}

func (s Screen) write(text string) {
	_, _ = fmt.Fprint(s.out, text) // A failed write to the terminal cannot be reported.
}
