package service

import (
	"crypto/x509"
	"fmt"
	"os"
)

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
