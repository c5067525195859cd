package state

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice-fleet/sluice/internal/gzipped"
)

// The keys of a state Secret.
const (
	TofuKey   = "tfstate.gz"
	RecordKey = "record.json.gz"
)

const (
	// MaxBytes is the most that state may bring a Secret to. The rest of its 1 MiB is kept free, so
	// that a run can always report.
	MaxBytes = corev1.MaxSecretSize - 32<<10

	formatVersion    = 1
	maxUnpackedBytes = 64 << 20
)

// SecretName names an apply's state Secret. Retained state is found by it, so it may not change.
func SecretName(apply string) string { return "tfstate-" + apply }

// ReadRecord returns a Secret's record, which is empty if it has none.
func ReadRecord(secret *corev1.Secret) (*Record, error) {
	record := &Record{}
	text, err := unpack(secret, RecordKey)
	if err != nil || text == nil {
		return record, err
	}
	if err := json.Unmarshal(text, record); err != nil {
		return nil, fmt.Errorf("key %s: %w", RecordKey, err)
	}
	if record.Version != formatVersion {
		return nil, fmt.Errorf("key %s has format %d, and this release of Sluice reads %d", RecordKey, record.Version, formatVersion)
	}
	return record, nil
}

// WriteRecord puts a record in a Secret.
func WriteRecord(secret *corev1.Secret, record *Record) error {
	record.Version = formatVersion
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	put(secret, RecordKey, text)
	return nil
}

// ReadTofuText returns OpenTofu's state as it wrote it, or nil if there is none.
func ReadTofuText(secret *corev1.Secret) ([]byte, error) { return unpack(secret, TofuKey) }

// WriteTofuText puts OpenTofu's state in a Secret.
func WriteTofuText(secret *corev1.Secret, text []byte) { put(secret, TofuKey, text) }

// Size is how much of MaxBytes a Secret takes.
func Size(secret *corev1.Secret) (size int) {
	for _, value := range secret.Data {
		size += len(value)
	}
	return size
}

func put(secret *corev1.Secret, key string, text []byte) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[key] = gzipped.Compress(text)
}

func unpack(secret *corev1.Secret, key string) ([]byte, error) {
	if len(secret.Data[key]) == 0 {
		return nil, nil
	}
	text, err := gzipped.Decompress(secret.Data[key], maxUnpackedBytes)
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", key, err)
	}
	if len(text) > maxUnpackedBytes {
		return nil, fmt.Errorf("key %s unpacks to more than %d MiB", key, maxUnpackedBytes>>20)
	}
	return text, nil
}
