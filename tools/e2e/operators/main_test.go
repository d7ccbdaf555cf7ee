// These tests play a company's staff, with named keys, and its platform team, who export and import.
package operators_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/postrider-dev/postrider/internal/service"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// staff calls with a named key.
type staff struct {
	rig.Client

	keyID string
}

func newStaff(pr *rig.Rig, fields rig.JSON) staff {
	key := pr.Operator.Post("/v1/admin/keys", fields).Expect(http.StatusCreated)
	return staff{pr.Operator.WithKey(key.Get("key").Str), key.Get("id").Str}
}

func (s staff) in(ws *rig.Workspace) rig.Client { return s.With("Postrider-Workspace", ws.ID) }

func sessions(t *testing.T, pr *rig.Rig) postriderv1.SessionServiceClient {
	t.Helper()
	conn, err := service.Dial(pr.Stack().Addrs.Subscriptions)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return postriderv1.NewSessionServiceClient(conn)
}

// signIn returns a client that calls with a session of the key.
func signIn(t *testing.T, pr *rig.Rig, with rig.Client) rig.Client {
	t.Helper()
	session, err := sessions(t, pr).OpenSession(t.Context(), &postriderv1.OpenSessionRequest{}, grpc.PerRPCCredentials(service.Bearer(with.Key())))
	require.NoError(t, err)
	return with.WithKey(session.GetToken())
}

func makeLink(maker rig.Client, ws *rig.Workspace, fields rig.JSON) *postriderv1.RedeemPortalLinkRequest {
	url := maker.Post("/v1/admin/workspaces/"+ws.ID+"/portal-links", fields).Expect(http.StatusCreated).Get("url").Str
	_, token, _ := strings.Cut(url, "token=")
	return &postriderv1.RedeemPortalLinkRequest{Token: token}
}

// visit returns a client that calls as a visitor by a new link.
func visit(t *testing.T, pr *rig.Rig, maker rig.Client, ws *rig.Workspace, fields rig.JSON) rig.Client {
	t.Helper()
	session, err := sessions(t, pr).RedeemPortalLink(t.Context(), makeLink(maker, ws, fields))
	require.NoError(t, err)
	return ws.WithKey(session.GetToken())
}
