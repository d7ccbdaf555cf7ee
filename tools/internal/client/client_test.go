package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
)

func TestARefusalSaysWhatTheServerSaid(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		body, want string
		conflict   bool
	}{
		{http.StatusConflict, `{"status": 409, "code": "conflict", "detail": "the id is taken"}`, "the id is taken (409 conflict)", true},
		{http.StatusBadGateway, `<html>a proxy's page</html>`, "the server answered 502 Bad Gateway", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(server.Close)

		_, err := client.New(server.URL, "key").CreateWorkspace(t.Context(), &postriderv1.CreateWorkspaceRequest{Name: "Acme"})
		require.EqualError(t, err, c.want)
		assert.Equal(t, c.conflict, client.Refused(err, fault.Conflict))
	}
}
