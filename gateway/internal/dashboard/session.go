package dashboard

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"

	"github.com/postrider-dev/postrider/gateway/internal/admit"
	"github.com/postrider-dev/postrider/gateway/internal/backend"
	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

// maxForm holds the largest filter, event list and headers, percent-encoded, or a large body and certificates.
const maxForm = 512 << 10

const signedOutPath = Root + "/sign-in?done=signed-out"

var (
	errCSRF    = fault.New(fault.ScopeMissing, "this form did not come from a current dashboard page; go back, reload it and try again")
	errExpired = fault.New(fault.Unauthenticated, "your sign-in has ended; sign in again, or follow a new link")
	errBadKey  = fault.New(fault.Unauthenticated, "key: this is not a workspace key or an operator's, or it has expired or been revoked")
	// errPublisherKey has the code that shows the sign-in form again.
	errPublisherKey = fault.New(fault.Unauthenticated, "key: a publisher key can only publish, and cannot sign in; it is not a workspace key or a viewer, support or admin key")
)

// signedIn serves a page to the holder of a session.
func (d *dashboard) signedIn(handle handler) http.Handler {
	return d.anonymous(func(rc *requestContext) error {
		if rc.hidden() {
			return errNoPage
		}
		if err := rc.identify(KeyOf(rc.r), rc.r.PathValue("workspace")); isRefusal(err, fault.Unauthenticated) {
			return rc.askToSignIn()
		} else if isRefusal(err, fault.NotFound) {
			return rc.showOtherWorkspace(err)
		} else if err != nil {
			return err
		}
		if rc.r.Method == http.MethodPost {
			if err := rc.readForm(maxForm); err != nil {
				return err
			}
			if !hmac.Equal([]byte(rc.Form.Get("csrf_token")), []byte(rc.FormToken())) {
				return errCSRF
			}
			// A form that is sent twice takes effect once.
			if nonce := rc.Form.Get("nonce"); ident.Valid(nonce) {
				rc.ctx = backend.Once(rc.ctx, nonce)
			}
		}
		return handle(rc)
	})
}

// identify makes the request's later calls those of a session, in a workspace if one is named. If it fails, it changes nothing.
func (rc *requestContext) identify(token, workspace string) error {
	ctx := rc.withKey(token)
	switch {
	case token == "":
		return errExpired
	case ident.Valid(workspace):
		ctx = metadata.AppendToOutgoingContext(ctx, auth.WorkspaceHeader, workspace)
	case workspace != "":
		return errNoPage
	}
	account, err := rc.accounts.GetAccount(ctx, &postriderv1.GetAccountRequest{})
	if err == nil {
		rc.ctx, rc.token, rc.Account = ctx, token, account
	}
	return err
}

func (rc *requestContext) withKey(key string) context.Context {
	return metadata.AppendToOutgoingContext(rc.ctx, auth.AuthorizationHeader, "Bearer "+key)
}

// askToSignIn answers a visitor who has no session, or one that has ended.
func (rc *requestContext) askToSignIn() error {
	rc.rememberPage()
	ended := KeyOf(rc.r) != ""
	if ended {
		rc.clearCookie(sessionCookie)
	}
	switch {
	case rc.r.URL.Path == Root+"/sign-out":
		return rc.redirect(signedOutPath)
	case ended, rc.r.Method == http.MethodPost:
		return errExpired
	default:
		return rc.redirect(Root + "/sign-in")
	}
}

// showOtherWorkspace answers for a workspace that the session cannot open, in the same way whether or not it exists.
func (rc *requestContext) showOtherWorkspace(notFound error) error {
	if errors.Is(notFound, errNoPage) || rc.identify(KeyOf(rc.r), "") != nil || rc.Account.GetOperator() {
		return notFound
	}
	rc.rememberPage()
	rc.Form.refusal, rc.Form.refusalShown = rc.toFault(notFound), true
	return rc.render("signed-in", content{"UsedLink": false})
}

// FormToken is what a form must send back. Only a page served to this session can know it.
func (rc *requestContext) FormToken() string {
	mac := hmac.New(sha256.New, []byte(rc.token))
	mac.Write([]byte("form"))
	return hex.EncodeToString(mac.Sum(nil))
}

// startSession ends the session that the new one replaces, and goes on to the page that the visitor had asked for.
func (rc *requestContext) startSession(session *postriderv1.Session) error {
	if replaced := KeyOf(rc.r); replaced != "" {
		// The link is used up by now, so a failure here must not cost the visitor the new session.
		if _, err := rc.sessions.CloseSession(rc.withKey(replaced), &postriderv1.CloseSessionRequest{}); err != nil && !isRefusal(err, fault.Unauthenticated) {
			rc.log.Warn("a replaced session stays open until it expires", zap.Error(err))
		}
	}
	rc.setCookie(sessionCookie, session.GetToken(), int(session.GetExpiresAt().AsTime().Sub(rc.now()).Seconds()))
	if page := rc.RememberedPage(); page != "" {
		rc.clearCookie(returnCookie)
		if rc.identify(session.GetToken(), "") == nil && (rc.Account.GetOperator() || strings.HasPrefix(page, rc.Base()+"/")) {
			return rc.redirect(page)
		}
	}
	return rc.redirect(Root)
}

func (rc *requestContext) redeemLink() error {
	if rc.r.Method == http.MethodHead {
		return nil // a link checker must not use the link up
	}
	session, err := rc.sessions.RedeemPortalLink(rc.ctx, &postriderv1.RedeemPortalLinkRequest{Token: rc.Form.Text("token")})
	if isRefusal(err, fault.Unauthenticated) && rc.identify(KeyOf(rc.r), "") == nil {
		return rc.render("signed-in", content{"UsedLink": true})
	} else if err != nil {
		return err
	}
	return rc.startSession(session)
}

func (rc *requestContext) showSignIn() error {
	_ = rc.identify(KeyOf(rc.r), "") // the page tells a visitor who is signed in already
	return rc.render("sign-in", nil)
}

func (rc *requestContext) signIn() error {
	if err := rc.readForm(admit.MaxKeylessBody); err != nil {
		return err
	}
	key := rc.Form.Text("key")
	rc.Form.Set("key", "") // the one input that is not shown again
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errBadKey
	}
	session, err := rc.sessions.OpenSession(rc.withKey(key), &postriderv1.OpenSessionRequest{})
	switch {
	case isRefusal(err, fault.Unauthenticated):
		return errBadKey
	case isRefusal(err, fault.ScopeMissing):
		return errPublisherKey
	case err != nil:
		return err
	}
	return rc.startSession(session)
}

func (rc *requestContext) signOut() error {
	if _, err := rc.sessions.CloseSession(rc.ctx, &postriderv1.CloseSessionRequest{}); err != nil {
		return err
	}
	rc.clearCookie(sessionCookie)
	return rc.redirect(signedOutPath)
}

func (rc *requestContext) goHome() error {
	switch {
	case rc.Account.GetWorkspaceId() == "":
		return rc.redirect(Root + "/workspaces")
	case rc.May(auth.ReadWebhooks):
		return rc.redirect(rc.Base() + "/endpoints")
	default:
		return rc.redirect(rc.Base() + "/watches")
	}
}
