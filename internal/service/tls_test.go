package service_test

import (
	"crypto/x509"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/postrider-dev/postrider/internal/service"
)

func TestAFileOfCertificatesMustExistAndHoldOne(t *testing.T) {
	t.Parallel()
	assert.ErrorIs(t, service.AddCertificates(x509.NewCertPool(), "missing.pem"), fs.ErrNotExist)
	assert.ErrorContains(t, service.AddCertificates(x509.NewCertPool(), "tls.go"), "tls.go holds no certificate")
}
