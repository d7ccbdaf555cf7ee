package operations_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/service"
	"github.com/postrider-dev/postrider/tools/e2e/rig"
)

// rpc is a method of the descriptors, at a service that serves it.
type rpc struct {
	protoreflect.MethodDescriptor
	conn *grpc.ClientConn
	// route is its JSON route's path, if it has one.
	route string
}

func (m rpc) rule() *annotations.HttpRule {
	return proto.GetExtension(m.Options(), annotations.E_Http).(*annotations.HttpRule)
}

// call returns the reply as text, or the refusal's code.
func (m rpc) call(t *testing.T, key string, fields rig.JSON, header ...string) (reply string, code fault.Code, err error) {
	t.Helper()
	request, answer := dynamicpb.NewMessage(m.Input()), dynamicpb.NewMessage(m.Output())
	text, err := json.Marshal(fields)
	require.NoError(t, err)
	require.NoError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, request))
	if key != "" {
		header = append(header, "authorization", "Bearer "+key)
	}
	err = m.conn.Invoke(metadata.AppendToOutgoingContext(t.Context(), header...), "/"+string(m.Parent().FullName())+"/"+string(m.Name()), request, answer)
	if refusal, ok := fault.From(err); ok {
		code = refusal.Code
	}
	return protojson.Format(answer), code, err
}

func everyRPC(t *testing.T, pr *rig.Rig) (all []rpc) {
	t.Helper()
	var conns []*grpc.ClientConn
	at := pr.Stack().Addrs
	for _, address := range []string{at.Subscriptions, at.Matcher, at.Dispatcher, at.Audit} {
		conn, err := service.Dial(address)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, conn.Close()) })
		conns = append(conns, conn)
	}
	for _, method := range everyMethod() {
		route := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule)
		before := len(all)
		for _, conn := range conns {
			m := rpc{
				MethodDescriptor: method, conn: conn,
				route: route.GetGet() + route.GetPost() + route.GetPut() + route.GetPatch() + route.GetDelete(),
			}
			if _, _, err := m.call(t, "", rig.JSON{}); status.Code(err) != codes.Unimplemented {
				all = append(all, m)
			}
		}
		require.Greater(t, len(all), before, "no service serves %s", method.FullName())
	}
	require.Greater(t, len(all), 50)
	return all
}

func everyMethod() (methods []protoreflect.MethodDescriptor) {
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				if strings.HasPrefix(string(file.Package()), "postrider.") {
					methods = append(methods, file.Services().Get(i).Methods().Get(j))
				}
			}
		}
	}
	return methods
}

// admitted says who may call a method. It goes by the route, and so does not trust the access option that it checks.
func admitted(m rpc) (roles []string, scope string) {
	switch {
	case m.route == "/v1/event-types", m.route == "/v1/account", m.Name() == "OpenSession", m.Name() == "CloseSession":
		return []string{"operator", "workspace"}, ""
	case m.Name() == "DescribeEventTypes", m.Name() == "RedeemPortalLink", m.Name() == "GetPortal", m.route == "/.well-known/jwks.json":
		return []string{"anyone"}, ""
	case m.Name() == "GetShare":
		return []string{"operator", "publisher", "workspace", "service"}, ""
	case m.Name() == "ValidateWebhook":
		return []string{"operator", "workspace"}, "webhooks:write"
	case m.route == "":
		return []string{"service"}, ""
	case strings.HasPrefix(m.route, "/v1/admin/"), strings.HasPrefix(m.route, "/v1/events") && m.rule().GetDelete() != "":
		return []string{"operator"}, ""
	case slices.Contains([]string{"/v1/events", "/v1/events/batch", "/v1/snapshots"}, m.route):
		return []string{"operator", "publisher"}, ""
	}
	area, verb := "webhooks", "write"
	if strings.HasPrefix(m.route, "/v1/watchlists") {
		area = "watchlists"
	}
	if m.rule().GetGet() != "" || m.route == "/v1/filters/check" || m.route == "/v1/bodies/preview" {
		verb = "read"
	}
	return []string{"operator", "workspace"}, area + ":" + verb
}

func TestEveryRPCRefusesNoKeyTheWrongKindOfKeyAndAMissingScope(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	keys := map[string]string{"operator": pr.Operator.Key(), "publisher": pr.Publisher().Key(), "workspace": ws.Key(), "service": pr.Secrets().ServiceToken}
	scopes := []string{"webhooks:read", "webhooks:write", "watchlists:read", "watchlists:write"}
	withOnly := map[string]string{}
	for _, scope := range scopes {
		withOnly[scope] = ws.WithNewKey(rig.JSON{"scopes": []string{scope}}).Key()
	}

	for _, m := range everyRPC(t, pr.Rig) {
		expect := func(want fault.Code, key, who string) {
			_, got, _ := m.call(t, key, rig.JSON{})
			assert.Equal(t, want, got, "%s with %s", m.FullName(), who)
		}
		roles, needed := admitted(m)
		if roles[0] == "anyone" {
			continue
		}
		expect(fault.Unauthenticated, "", "no key")
		expect(fault.Unauthenticated, "pr_live_unknown", "an unknown key")
		for role, key := range keys {
			if !slices.Contains(roles, role) {
				expect(fault.ScopeMissing, key, "a key of the "+role)
			}
		}
		for _, scope := range scopes {
			if needed != "" && scope != needed && scope != strings.Replace(needed, ":read", ":write", 1) {
				expect(fault.ScopeMissing, withOnly[scope], "only "+scope)
			}
		}
	}
}

func TestEachNamedRoleIsAdmittedToItsOwnRPCsAndNoOthers(t *testing.T) {
	t.Parallel()
	pr := rig.Private(t, rig.Settings{})
	ws := pr.Workspace()
	supportRoute := regexp.MustCompile(`/(test|retry|resend|send-now|recover|portal-links)$`)
	for _, role := range []string{"viewer", "support", "admin"} {
		key := pr.Operator.Post("/v1/admin/keys", rig.JSON{"role": role}).Expect(http.StatusCreated).Get("key").Str
		for _, m := range everyRPC(t, pr.Rig) {
			roles, scope := admitted(m)
			reads := m.rule().GetGet() != "" || strings.HasSuffix(scope, ":read") || scope == "" && slices.Contains(roles, "workspace")
			want := roles[0] == "anyone" || roles[0] == "operator" && (reads || role == "admin" || role == "support" && supportRoute.MatchString(m.route))
			_, got, err := m.call(t, key, rig.JSON{}, "postrider-workspace", ws.ID)
			assert.Equal(t, want, got != fault.ScopeMissing, "%s with a %s key: %v", m.FullName(), role, err)
		}
	}
}

// possessions gives a workspace one of everything. It returns their ids by the start of their routes, and the others by their fields.
func possessions(pr *rig.Rig, owner *rig.Workspace) (ids map[string]string, others rig.JSON) {
	rx := pr.Receiver(rig.Status(500))
	hook := owner.Subscribe(rx.URL)
	subject, product := rig.Unique("subject"), rig.Unique("product")
	event := owner.Publish(`{}`, rig.JSON{"subject": subject})
	pr.Operator.Post("/v1/snapshots", rig.JSON{"canonical_product_id": product, "price": 10, "revision": "1"})
	return map[string]string{
			"/v1/webhook-deliveries/": owner.AwaitDelivery(event, "failed").Get("id").String(),
			"/v1/webhooks/":           hook.ID,
			"/v1/events/":             event,
			"/v1/feed/":               subject,
			"/v1/saved-searches/": owner.Post("/v1/saved-searches", rig.JSON{"name": rig.Unique("search"), "prefilter": rig.JSON{"a": 1}, "webhook_url": rx.URL}).
				Expect(http.StatusOK).Get("saved").String(),
			"/v1/watchlists/": owner.Post("/v1/watchlists", rig.JSON{"canonical_product_id": product, "target_price": 5, "channel": "webhook"}).
				Expect(http.StatusCreated).Get("id").String(),
			"/api/v1/webhooks/": owner.Post("/api/v1/webhooks", rig.JSON{
				"url": rx.URL, "event_types": []string{"parcel.sold"}, "filter_kind": "state_fips", "filter_value": rig.JSON{"state_fips": "06"},
			}).Expect(http.StatusCreated).Get("id").String(),
		}, rig.JSON{
			"rotation_id": owner.Post(hook.Path+"/secret-rotation", rig.JSON{}).Expect(http.StatusCreated).Get("rotation_id").String(),
			"incident_id": owner.Await(hook.Path+"/incidents", rig.JSON{"incidents.#": 1}).Get("incidents.0.id").String(),
		}
}

var firstPathField = regexp.MustCompile(`^([^{]*)\{(\w+)\}`)

func TestNoRPCReachesAnotherWorkspacesIDs(t *testing.T) {
	t.Parallel()
	pr := rig.Shared(t)
	owner := pr.Workspace()
	ids, others := possessions(pr, owner)
	owner.AwaitTotals(rig.JSON{"failed": 1})
	strangers := map[string]string{"another workspace": pr.Workspace().Key(), "the other mode": owner.WithNewKey(rig.JSON{"mode": "test"}).Key()}

	for _, m := range everyRPC(t, pr) {
		if _, scope := admitted(m); scope == "" {
			continue
		}
		fields := rig.JSON{}
		path := firstPathField.FindStringSubmatch(m.route)
		if path != nil {
			require.Contains(t, ids, path[1], "%s needs a possession", m.FullName())
			fields = rig.JSON{
				"confirm": true, "since": "2020-01-01T00:00:00Z", "outcome": "retry", "delivery_id": ids["/v1/webhook-deliveries/"],
				"delivery_ids": []string{ids["/v1/webhook-deliveries/"]}, "description": "taken", "active": false, path[2]: ids[path[1]],
			}
			maps.Copy(fields, others)
		}
		for who, key := range strangers {
			reply, code, err := m.call(t, key, fields)
			if path != nil {
				assert.Equal(t, fault.NotFound, code, "%s from %s: %v", m.FullName(), who, err)
				continue
			}
			var subscription any = ids["/v1/webhooks/"]
			if field := m.Input().Fields().ByName("subscription_id"); field != nil && field.IsList() {
				subscription = []any{subscription}
			}
			filtered, _, _ := m.call(t, key, rig.JSON{"subscription_id": subscription, "event_id": ids["/v1/events/"]})
			assert.NotContains(t, filtered, `"failed"`, "%s from %s", m.FullName(), who)
			for _, id := range ids {
				assert.NotContains(t, reply+filtered, id, "%s from %s", m.FullName(), who)
			}
		}
		_, code, _ := m.call(t, strangers["another workspace"], fields, "postrider-workspace", owner.ID)
		assert.Equal(t, fault.NotFound, code, "%s, naming the owner in the header", m.FullName())
	}
}
