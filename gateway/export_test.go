package gateway_test

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

func TestADownloadFailsIfALaterPageOfTheExportDoes(t *testing.T) {
	t.Parallel()
	var pages atomic.Int32
	r := start(t, func(ctx context.Context) (proto.Message, error) {
		switch method, _ := grpc.Method(ctx); {
		case method == postriderv1.AccountService_GetAccount_FullMethodName:
			return &postriderv1.Account{Operator: true, Scopes: auth.AllScopes()}, nil
		case pages.Add(1) == 1:
			unbuffered := &postriderv1.ImportedSubscription{Description: new(strings.Repeat("a", 1<<20))}
			return &postriderv1.ExportResponse{Subscriptions: []*postriderv1.ImportedSubscription{unbuffered}, NextOffset: new("2")}, nil
		default:
			return nil, fault.Outage()
		}
	})
	const cookie = "postrider_session=admin"
	token := regexp.MustCompile(`name="csrf_token" value="(\w+)"`).FindStringSubmatch(r.send(t, "GET /dashboard/export", "", "Cookie: "+cookie).body)
	require.NotNil(t, token)

	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.address+"/dashboard/export", strings.NewReader("csrf_token="+token[1]))
	require.NoError(t, err)
	req.Header = http.Header{"Cookie": {cookie}, "Content-Type": {"application/x-www-form-urlencoded"}}
	reply, err := r.client.Do(req)
	require.NoError(t, err)
	defer reply.Body.Close()
	_, err = io.Copy(io.Discard, reply.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
