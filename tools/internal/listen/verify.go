package listen

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const tolerance = 5 * time.Minute

var variable = regexp.MustCompile(`\{\w+\}`)

// verify checks a request by its contract's templates, so it serves an operator's own profiles too.
func verify(contract *postriderv1.Contract, secret string, header http.Header, body []byte, now time.Time) error {
	values := map[string]string{}
	for name, template := range contract.GetHeaders() {
		maps.Copy(values, match(template, header.Get(name)))
	}
	// While a rotation overlaps, either signature may be ours.
	sent := header.Get(contract.GetSignatureHeader())
	for _, signature := range append(strings.Fields(sent), sent) {
		maps.Copy(values, match(contract.GetValue(), signature))
		if hmac.Equal([]byte(signature), []byte(sign(contract, secret, values, body))) {
			return checkAge(values, now)
		}
	}
	return errors.New("its signature does not match")
}

// match reads the variables out of text that a template has made.
func match(template, text string) map[string]string {
	literals := variable.Split(template, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	found, values := regexp.MustCompile("^"+strings.Join(literals, "(.*?)")+"$").FindStringSubmatch(text), map[string]string{}
	if found != nil {
		for i, name := range variable.FindAllString(template, -1) {
			values[name] = found[i+1]
		}
	}
	return values
}

func sign(contract *postriderv1.Contract, secret string, values map[string]string, body []byte) string {
	fill := func(template string) string {
		return variable.ReplaceAllStringFunc(template, func(name string) string { return values[name] })
	}
	key := []byte(secret)
	if contract.GetKey() == "base64" {
		key, _ = base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")) // Postrider made it
	}
	mac := hmac.New(sha256.New, key)
	values["{body}"] = string(body)
	mac.Write([]byte(fill(contract.GetSigned())))
	values["{hex}"], values["{base64}"] = hex.EncodeToString(mac.Sum(nil)), base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return fill(contract.GetValue())
}

func checkAge(values map[string]string, now time.Time) error {
	sent := now
	if seconds, err := strconv.ParseInt(values["{seconds}"], 10, 64); err == nil {
		sent = time.Unix(seconds, 0)
	} else if milliseconds, err := strconv.ParseInt(values["{milliseconds}"], 10, 64); err == nil {
		sent = time.UnixMilli(milliseconds)
	}
	if now.Sub(sent).Abs() > tolerance {
		return errors.New("its timestamp is more than five minutes from this clock")
	}
	return nil
}
