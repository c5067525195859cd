package manifest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxTextBytes bounds the manifests of one Placement, once decompressed.
const MaxTextBytes = 32 << 20

var (
	// ErrTooLarge means that the manifests exceed MaxTextBytes or MaxCompressedBytes.
	ErrTooLarge = errors.New("the manifests are too large")
	// ErrNotText means that a file is neither UTF-8 nor UTF-16 with a byte order mark.
	ErrNotText = errors.New("not text; save it as UTF-8")
)

var gzipMagic = []byte{0x1f, 0x8b}

// toText turns a file, however it was saved, into UTF-8 with LF line ends.
func toText(data []byte, limit int) ([]byte, error) {
	if bytes.HasPrefix(data, gzipMagic) {
		var err error
		if data, err = gunzip(data, limit); err != nil {
			return nil, err
		}
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%w: over %d MiB of text in all", ErrTooLarge, MaxTextBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, ErrNotText
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
}

// gunzip stops one byte past limit, so that the caller can tell "too large" in bounded memory.
func gunzip(data []byte, limit int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("reading gzip: %w", err)
	}
	plain, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("reading gzip: %w", err)
	}
	return plain, nil
}
