package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/postrider-dev/postrider/internal/auth"
	"github.com/postrider-dev/postrider/internal/fault"
	"github.com/postrider-dev/postrider/internal/ident"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
)

const (
	cookieName = "postrider_session"
	// maxForm holds the largest filter, event list and headers, percent-encoded.
	maxForm       = 512 << 10
	maxSignInForm = 16 << 10
)

var (
	errForged  = fault.New(fault.ScopeMissing, "this form did not come from a current dashboard page; go back, reload it and try again")
	errExpired = fault.New(fault.Unauthenticated, "your sign-in has ended; sign in again, or follow a new link")
	errBadKey  = fault.New(fault.Unauthenticated, "key: this is not a workspace key or the operator key")
)

// signedIn serves a page to the holder of a session.
func (d *dashboard) signedIn(handle handler) http.Handler {
	return d.open(func(v *visit) error {
		cookie, _ := v.r.Cookie(cookieName)
		switch {
		case cookie == nil && v.r.Method == http.MethodPost:
			return errExpired
		case cookie == nil:
			return v.redirect(Root + "/sign-in")
		}
		if err := v.identify(cookie.Value); err != nil {
			return err
		}
		if v.r.Method == http.MethodPost {
			if err := v.readForm(maxForm); err != nil {
				return err
			}
			if !hmac.Equal([]byte(v.Form.Get("csrf_token")), []byte(v.FormToken())) {
				return errForged
			}
		}
		return handle(v)
	})
}

func (v *visit) identify(token string) (err error) {
	v.token = token
	v.send(auth.AuthorizationHeader, "Bearer "+token)
	if workspace := v.r.PathValue("workspace"); ident.Valid(workspace) {
		v.send(auth.WorkspaceHeader, workspace)
	} else if workspace != "" {
		return errNoPage
	}
	v.Account, err = v.accounts.GetAccount(v.ctx, &postriderv1.GetAccountRequest{})
	if isRefusal(err, fault.Unauthenticated) {
		v.setCookie("", -1)
		return errExpired
	}
	return err
}

// FormToken is what a form must send back. Only a page served to this session can know it.
func (v *visit) FormToken() string {
	mac := hmac.New(sha256.New, []byte(v.token))
	mac.Write([]byte("form"))
	return hex.EncodeToString(mac.Sum(nil))
}

// setCookie is Lax, since a portal link is followed from another site.
func (v *visit) setCookie(token string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: token, Path: Root, MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(v.public.Of(v.r), "https:"),
	})
}

func (v *visit) begin(session *postriderv1.Session) error {
	v.setCookie(session.GetToken(), int(session.GetExpiresAt().AsTime().Sub(v.now()).Seconds()))
	return v.redirect(Root)
}

func (v *visit) enter() error {
	if v.r.Method == http.MethodHead {
		return nil // a link checker must not use the link up
	}
	session, err := v.sessions.RedeemPortalLink(v.ctx, &postriderv1.RedeemPortalLinkRequest{Token: v.Form.Text("token")})
	if err != nil {
		return err
	}
	return v.begin(session)
}

func (v *visit) showSignIn() error { return v.render("sign-in", nil) }

func (v *visit) signIn() error {
	if err := v.readForm(maxSignInForm); err != nil {
		return err
	}
	key := v.Form.Text("key")
	v.Form.Set("key", "") // the one input that is not shown again
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errBadKey
	}
	v.send(auth.AuthorizationHeader, "Bearer "+key)
	session, err := v.sessions.OpenSession(v.ctx, &postriderv1.OpenSessionRequest{})
	if isRefusal(err, fault.Unauthenticated) || isRefusal(err, fault.ScopeMissing) {
		return errBadKey
	} else if err != nil {
		return err
	}
	return v.begin(session)
}

func (v *visit) signOut() error {
	if _, err := v.sessions.CloseSession(v.ctx, &postriderv1.CloseSessionRequest{}); err != nil {
		return err
	}
	v.setCookie("", -1)
	return v.redirect(Root + "/sign-in?done=signed-out")
}

func (v *visit) goHome() error {
	switch {
	case v.Account.GetWorkspaceId() == "":
		return v.redirect(Root + "/workspaces")
	case v.May(auth.ReadWebhooks):
		return v.redirect(v.Base() + "/endpoints")
	default:
		return v.redirect(v.Base() + "/watches")
	}
}
