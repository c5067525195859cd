package check

import (
	"encoding/json"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/keys"
)

const (
	credentialsFormat = 1
	keyPurpose        = "check credentials"
)

// EncryptCredentials returns them as a Check carries them to the syncer that has targetKey.
func EncryptCredentials(plain credentials.HTTP, secretVersion string, targetKey keys.Key) *fleetv1.CheckCredentials {
	encoded, _ := json.Marshal(plain) // This type always encodes.
	return &fleetv1.CheckCredentials{SecretVersion: secretVersion, FormatVersion: credentialsFormat, Data: targetKey.Derive(keyPurpose).Encrypt(encoded)}
}

// DecryptCredentials is the inverse of EncryptCredentials.
func DecryptCredentials(stored *fleetv1.CheckCredentials, targetKey keys.Key) (plain credentials.HTTP, _ error) {
	if stored.FormatVersion != credentialsFormat {
		return plain, fmt.Errorf("they have format %d, which this syncer does not know; upgrade it", stored.FormatVersion)
	}
	encoded, err := targetKey.Derive(keyPurpose).Decrypt(stored.Data)
	if err != nil {
		return plain, err
	}
	return plain, json.Unmarshal(encoded, &plain)
}
