package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// TLS holds the settings that encrypt what a service serves, and its calls to the others. The files are in PEM form.
type TLS struct {
	CertFile string `env:"TLS_CERT_FILE"`
	KeyFile  string `env:"TLS_KEY_FILE"`
	// PeerCAFile holds the certificates that vouch for the other services.
	PeerCAFile string `env:"PEER_CA_FILE"`
}

// Server returns nil if the service is to serve plain text.
func (t TLS) Server() (*tls.Config, error) {
	if t.CertFile == "" && t.KeyFile == "" {
		return nil, nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return nil, errors.New("set both POSTRIDER_TLS_CERT_FILE and POSTRIDER_TLS_KEY_FILE, or neither")
	}
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("POSTRIDER_TLS_CERT_FILE and POSTRIDER_TLS_KEY_FILE: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

// Peers returns the option with which to dial the other services.
func (t TLS) Peers() (grpc.DialOption, error) {
	if t.PeerCAFile == "" {
		return grpc.WithTransportCredentials(insecure.NewCredentials()), nil
	}
	roots := x509.NewCertPool()
	if err := AddCertificates(roots, t.PeerCAFile); err != nil {
		return nil, fmt.Errorf("POSTRIDER_PEER_CA_FILE: %w", err)
	}
	return grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})), nil
}

// Self returns how to probe the service itself, or nil for plain text. A probe sends no secret, and
// dials a listening address that no certificate names, so it does not check the certificate.
func (t TLS) Self() *tls.Config {
	if t.CertFile == "" {
		return nil
	}
	return &tls.Config{InsecureSkipVerify: true}
}

// AddCertificates adds those of a PEM file to a pool.
func AddCertificates(pool *x509.CertPool, file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if !pool.AppendCertsFromPEM(text) {
		return fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	return nil
}
