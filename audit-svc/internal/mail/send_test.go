package mail

import (
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/audit-svc/internal/mail/mailtest"
)

func parse(t *testing.T, url string) *Server {
	t.Helper()
	server, err := ParseServer(url, "Alerts <alerts@postrider.example>")
	require.NoError(t, err)
	return server
}

func TestMailIsEncryptedWhereverItCanBe(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its loopback certificate
	lender.Close()
	certified, roots := &tls.Config{Certificates: lender.TLS.Certificates}, x509.NewCertPool()
	roots.AddCert(lender.Certificate())

	for name, c := range map[string]struct {
		prefix  string
		options mailtest.Options
		roots   *x509.CertPool
		want    outcome
	}{
		"plain":                 {"smtp://", mailtest.Options{}, nil, sent},
		"STARTTLS":              {"smtp://me:p%40ss@", mailtest.Options{TLS: certified, Login: "me:p@ss"}, roots, sent},
		"smtps":                 {"smtps://me:p%40ss@", mailtest.Options{TLS: certified, Implicit: true, Login: "me:p@ss"}, roots, sent},
		"wrong password":        {"smtp://me:no@", mailtest.Options{TLS: certified, Login: "me:p@ss"}, roots, unavailable},
		"untrusted STARTTLS":    {"smtp://", mailtest.Options{TLS: certified}, x509.NewCertPool(), unavailable},
		"untrusted smtps":       {"smtps://", mailtest.Options{TLS: certified, Implicit: true}, x509.NewCertPool(), unavailable},
		"smtps to a plain port": {"smtps://", mailtest.Options{}, roots, unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			smtp := mailtest.Start(t, c.options)
			server := parse(t, c.prefix+smtp.Address)
			server.tls.RootCAs = c.roots
			got, err := server.send(t.Context(), queued{Message: Message{ID: "a", To: ann, Body: "Hello"}})
			require.Equal(t, c.want, got, err)
			if got == sent {
				assert.Equal(t, c.options.TLS != nil, smtp.Taken()[0].Encrypted)
			}
		})
	}
}

func TestACustomersTextStaysText(t *testing.T) {
	t.Parallel()
	smtp := mailtest.Start(t, mailtest.Options{})
	server := parse(t, "smtp://"+smtp.Address)
	body := "Hyvää päivää\r\n.\r\nRCPT TO:<" + bob + ">\r\n" + strings.Repeat("x", 3000) + "\r\n"
	for _, subject := range []string{"Hinta €5\r\nBcc: " + bob + "\x1b", strings.Repeat("x", 3000)} {
		_, err := server.send(t.Context(), queued{Message: Message{ID: "a>\r\nCc: " + bob, To: ann, Subject: subject, Body: body}})
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"Hinta €5 Bcc: " + bob, strings.Repeat("x", maxSubject)}, smtp.Subjects())
	got := smtp.Taken()[0]
	assert.Equal(t, []string{ann, body, "", ""}, []string{got.To, got.Body, got.Header.Get("Bcc"), got.Header.Get("Cc")})

	result, _ := server.send(t.Context(), queued{Message: Message{ID: "b", To: ann + "\r\nBcc: " + bob}})
	assert.Equal(t, refused, result)
}

func TestABadSettingIsNamedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"mail.example:25", "http://me:hunter2@mail.example:25", "smtp://", "smtp://me:hunter2%@mail.example",
		"smtp://me:25/hunter2@mail.example", "smtp://mail.example:0", "smtp://mail.example:70000", "smtp://mail.example?tls=off",
	} {
		_, err := ParseServer(url, ann)
		require.ErrorContains(t, err, "POSTRIDER_SMTP_URL", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := ParseServer("smtp://mail.example", "Alerts")
	assert.ErrorContains(t, err, "POSTRIDER_MAIL_FROM")
}

func TestThePortFollowsTheSchemeUnlessItIsGiven(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"smtp://mail.example": "mail.example:25", "smtps://mail.example/": "mail.example:465", "smtp://[::1]:587": "[::1]:587",
	} {
		assert.Equal(t, want, parse(t, url).address)
	}
}
