package manifest

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const (
	// MaxCompressedBytes keeps a snapshot, in base64, under etcd's default 1.5 MiB per object.
	MaxCompressedBytes = 1 << 20

	formatVersion = 1

	// JSON spells some characters longer than YAML does, and expands aliases.
	maxEncodedBytes = 2 * MaxTextBytes
)

var (
	// ErrUnknownFormat means that a newer Sluice wrote the snapshot.
	ErrUnknownFormat = errors.New("unknown snapshot format")
	// ErrCorrupt means that a snapshot's content does not match its digest.
	ErrCorrupt = errors.New("the content does not match its digest")
)

// Pack encodes b. The caller sets the Placement's name and the index.
func (b Bundle) Pack() (fleetv1.ResourceSnapshotSpec, error) {
	encoded, err := json.Marshal(b)
	if err != nil {
		return fleetv1.ResourceSnapshotSpec{}, fmt.Errorf("encoding the objects: %w", err)
	}
	var content bytes.Buffer
	writer := gzip.NewWriter(&content)
	_, err = writer.Write(encoded)
	if err = errors.Join(err, writer.Close()); err != nil {
		return fleetv1.ResourceSnapshotSpec{}, fmt.Errorf("compressing the objects: %w", err)
	}
	if content.Len() > MaxCompressedBytes || len(encoded) > maxEncodedBytes {
		return fleetv1.ResourceSnapshotSpec{}, fmt.Errorf(
			"%w: %d KiB as JSON and %d KiB compressed, where the limits are %d and %d; split the Placement",
			ErrTooLarge, len(encoded)>>10, content.Len()>>10, maxEncodedBytes>>10, MaxCompressedBytes>>10)
	}
	return fleetv1.ResourceSnapshotSpec{
		FormatVersion: formatVersion,
		Digest:        digest(encoded),
		ObjectCount:   int32(len(b.Objects)),
		Content:       content.Bytes(),
	}, nil
}

// Unpack is the inverse of Pack.
func Unpack(snapshot fleetv1.ResourceSnapshotSpec) (Bundle, error) {
	if snapshot.FormatVersion != formatVersion {
		return Bundle{}, fmt.Errorf("%w %d; upgrade Sluice", ErrUnknownFormat, snapshot.FormatVersion)
	}
	encoded, err := gunzip(snapshot.Content, maxEncodedBytes)
	if err != nil {
		return Bundle{}, err
	}
	if digest(encoded) != snapshot.Digest {
		return Bundle{}, ErrCorrupt
	}
	var bundle Bundle
	if err := json.Unmarshal(encoded, &bundle); err != nil {
		return Bundle{}, fmt.Errorf("decoding the objects: %w", err)
	}
	return bundle, nil
}

func digest(encoded []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}
