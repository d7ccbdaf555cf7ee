package postrider_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	postrider "github.com/postrider-dev/postrider/sdk/go"
)

func TestTheSharedVectors(t *testing.T) {
	text, err := os.ReadFile(cmp.Or(os.Getenv("VECTORS"), "../vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		Name, Body string
		Profile    postrider.Profile
		Now        int64
		Secrets    []string
		Headers    map[string]string
		Fails      postrider.Check
	}
	if err := json.Unmarshal(text, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors {
		t.Run(string(v.Profile)+": "+v.Name, func(t *testing.T) {
			header := http.Header{}
			for name, value := range v.Headers {
				header.Set(name, value)
			}
			event, err := postrider.VerifyAt[json.RawMessage]([]byte(v.Body), header, v.Secrets, v.Profile, time.Unix(v.Now, 0))
			var refusal *postrider.WebhookVerificationError
			switch {
			case v.Fails == "" && (err != nil || string(event) != v.Body):
				t.Errorf("got %q and %v, want the body", event, err)
			case v.Fails != "" && (!errors.As(err, &refusal) || refusal.Check != v.Fails || event != nil):
				t.Errorf("got %q and %v, want a failed %s check", event, err, v.Fails)
			}
		})
	}
}
