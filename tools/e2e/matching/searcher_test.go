package matching_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

const (
	searches        = "/v1/saved-searches"
	imports         = "/v1/admin/subscriptions/import"
	signatureHeader = "X-Moxlade-Signature"
	// subjectPath is where Moxlade's body has the event's subject.
	subjectPath = "payload.upwork_id"
)

// broadcast turns a workspace's event into everyone's.
var broadcast = rig.JSON{"workspace_id": nil, "broadcast": true}

// searcher is a customer under Moxlade's contract, with a receiver.
type searcher struct {
	*rig.Workspace
	rx *rig.Receiver

	t        *testing.T
	operator rig.Client
}

func newSearcher(t *testing.T, pr *rig.Rig, script ...rig.Reply) searcher {
	t.Helper()
	return searcher{Workspace: pr.Workspace(rig.JSON{"profile": "moxlade"}), rx: pr.Receiver(script...), t: t, operator: pr.Operator}
}

func (s searcher) trySave(name, filter string) rig.Answer {
	return s.Post(searches, rig.JSON{"name": name, "prefilter": json.RawMessage(filter), "webhook_url": s.rx.URL})
}

// save saves the search "Django jobs".
func (s searcher) save(filter string) gjson.Result {
	s.t.Helper()
	return s.trySave("Django jobs", filter).Expect(http.StatusOK)
}

func (s searcher) announce(subject, data string) string {
	s.t.Helper()
	return s.Publish(data, rig.JSON{"subject": subject})
}

func (s searcher) setLapsed(lapsed bool) {
	s.t.Helper()
	s.operator.Patch("/v1/admin/workspaces/"+s.ID, rig.JSON{"lapsed": lapsed}).Expect(http.StatusOK)
}

// expectOnly waits for the subjects, and checks that nothing else was sent or is queued.
func (s searcher) expectOnly(subjects ...string) {
	s.t.Helper()
	assert.ElementsMatch(s.t, subjects, column(s.rx.Await(len(subjects)), subjectPath))
	assert.Len(s.t, s.Deliveries(""), len(subjects))
}

func column(requests []rig.Request, path string) []string {
	values := make([]string, len(requests))
	for i, request := range requests {
		values[i] = request.Get(path).String()
	}
	return values
}

// signedAt checks a signature as a receiver would, and returns the Unix time in it.
func signedAt(t *testing.T, request rig.Request, secret string) (seconds int64) {
	t.Helper()
	header := request.Header.Get(signatureHeader)
	stamp, _, _ := strings.Cut(strings.TrimPrefix(header, "t="), ",")
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(stamp + "." + request.Body))
	assert.Equal(t, fmt.Sprintf("t=%s,v1=%x", stamp, mac.Sum(nil)), header)
	return gjson.Parse(stamp).Int()
}
