// Package gzipped compresses and decompresses byte slices.
package gzipped

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
)

// Is reports whether data starts as a gzip stream does.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// Compress returns data as a gzip stream.
func Compress(data []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(data) // Writing to a Buffer cannot fail.
	_ = writer.Close()
	return compressed.Bytes()
}

// Size returns what a stream of Compress says that it decompresses to.
func Size(data []byte) int64 {
	if len(data) < 4 {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(data[len(data)-4:]))
}

// Decompress stops one byte past limit, so that the caller can tell "too large" in bounded memory.
func Decompress(data []byte, limit int) ([]byte, error) {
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
