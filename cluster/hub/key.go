package hub

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A Key is the secret that a hub and its tracers share. For a site's server it is a token, or NATS credentials.
type Key []byte

const (
	shortestKey = 16
	longestKey  = 64 << 10
)

// MakeKey writes a new key, unless there is one.
func MakeKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, rand.Text()+rand.Text())
	return errors.Join(err, file.Close())
}

// ReadKey reads a file that belongs to the user alone. Under sudo, that also keeps root's files from being sent as a token.
func ReadKey(path string, uid int) (Key, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("the hub's key: %w. `dmbpf hub` makes it, or it holds the token of the site's NATS; --hub-key names another file", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); !info.Mode().IsRegular() || uid != 0 && owner != uid || info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("the hub's key %s must be a file of yours that nobody else can read or write: `chmod 600 %s`", path, path)
	}
	content, err := io.ReadAll(io.LimitReader(file, longestKey))
	if content = bytes.TrimSpace(content); err == nil && len(content) < shortestKey {
		err = fmt.Errorf("the hub's key %s has under %d characters, and so is easy to guess. Remove it, and `dmbpf hub` makes a new one", path, shortestKey)
	}
	return content, err
}

// tlsConfig suits both ends. Each derives the same certificate from the key, and accepts no other.
func (k Key) tlsConfig() (*tls.Config, error) {
	const name = "dmbpf-hub"
	seed := sha256.Sum256(append([]byte(name), k...))
	private := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: name, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}
