package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"strings"
)

// HashPrefix begins every key hash.
const HashPrefix = "sha256:"

// KeyHash returns the SHA-256 of a certificate's public key, in hexadecimal
// after [HashPrefix]. It stays the same if the key is certified again.
func KeyHash(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return HashPrefix + hex.EncodeToString(sum[:])
}

// ParseKeyHash returns a hash as [KeyHash] writes it. It accepts either case,
// and colons or spaces between the digits.
func ParseKeyHash(s string) (string, error) {
	digits, hasPrefix := strings.CutPrefix(strings.ToLower(s), HashPrefix)
	sum, err := hex.DecodeString(strings.NewReplacer(":", "", " ", "").Replace(digits))
	if err != nil || len(sum) != sha256.Size {
		return "", fmt.Errorf("%.120q is not a key hash; write %s and 64 hexadecimal digits, as zoneferry certs and zoneferry status print it",
			s, HashPrefix)
	}
	hash := HashPrefix + hex.EncodeToString(sum)
	if !hasPrefix {
		return "", fmt.Errorf("the hash lacks its prefix; write %q, if it is a public key's hash and not a certificate's fingerprint", hash)
	}
	return hash, nil
}
