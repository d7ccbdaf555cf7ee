package postrider

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Profile is a workspace's delivery contract. One that extends a built-in profile, and signs as it does, goes by that name.
type Profile string

// The built-in profiles.
const (
	Standard  Profile = "standard"
	PropRaven Profile = "propraven"
	Moxlade   Profile = "moxlade"
	Hintadata Profile = "hintadata"
)

// scheme is Standard Webhooks, unless it has a header of the form t=…,v1=….
type scheme struct {
	header       string
	milliseconds bool
}

var schemes = map[Profile]scheme{
	Standard:  {},
	PropRaven: {header: "X-PropRaven-Signature", milliseconds: true},
	Moxlade:   {header: "X-Moxlade-Signature"},
	Hintadata: {header: "X-Webhook-Signature"},
}

// claim is what a request's headers say.
type claim struct {
	sent time.Time
	// prefix is signed before the body.
	prefix          string
	hmacs, ed25519s [][]byte
}

var digits = regexp.MustCompile(`^[0-9]{1,15}$`)

func (s scheme) read(header http.Header) (claim, error) {
	if s.header == "" {
		return s.readStandard(header)
	}
	var (
		c     claim
		stamp string
	)
	for _, part := range strings.Split(header.Get(s.header), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name {
		case "t":
			stamp = value
		case "v1":
			signature, _ := hex.DecodeString(value) // a broken one matches nothing
			c.hmacs = append(c.hmacs, signature)
		}
	}
	if !digits.MatchString(stamp) || len(c.hmacs) == 0 {
		return c, fail(CheckHeader, "%s is missing, or is not t=<time>,v1=<signature>", s.header)
	}
	c.sent, c.prefix = s.timeOf(stamp), stamp+"."
	return c, nil
}

func (s scheme) readStandard(header http.Header) (claim, error) {
	id, stamp, signatures := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp"), header.Get("Webhook-Signature")
	if id == "" || signatures == "" || !digits.MatchString(stamp) {
		return claim{}, fail(CheckHeader, "webhook-id, webhook-timestamp or webhook-signature is missing or malformed")
	}
	c := claim{sent: s.timeOf(stamp), prefix: id + "." + stamp + "."}
	for _, field := range strings.Fields(signatures) {
		version, encoded, _ := strings.Cut(field, ",")
		signature, _ := base64.StdEncoding.DecodeString(encoded) // a broken one matches nothing
		switch version {
		case "v1":
			c.hmacs = append(c.hmacs, signature)
		case "v1a":
			c.ed25519s = append(c.ed25519s, signature)
		}
	}
	return c, nil
}

func (s scheme) timeOf(stamp string) time.Time {
	n, _ := strconv.ParseInt(stamp, 10, 64) // it has matched digits
	if s.milliseconds {
		return time.UnixMilli(n)
	}
	return time.Unix(n, 0)
}
