// Package account owns what callers may learn about themselves.
package account

import (
	"context"
	"slices"

	"github.com/postrider-dev/postrider/internal/auth"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/subscription"
	"github.com/postrider-dev/postrider/subscriptions-svc/internal/workspace"
)

// Server implements postriderv1.AccountServiceServer.
type Server struct {
	postriderv1.UnimplementedAccountServiceServer

	Workspaces    *workspace.Directory
	Subscriptions *subscription.Registry
}

// GetAccount implements postriderv1.AccountServiceServer.
func (s *Server) GetAccount(ctx context.Context, _ *postriderv1.GetAccountRequest) (*postriderv1.Account, error) {
	caller := auth.CallerOf(ctx)
	account := &postriderv1.Account{
		Operator: caller.IsOperator(),
		Scopes:   slices.DeleteFunc(auth.AllScopes(), func(scope string) bool { return !caller.HasScope(scope) }),
		TestMode: caller.TestMode,
		MayRetry: caller.HasScope(auth.WriteWebhooks) || caller.Supports(),
	}
	if caller.IsOperator() {
		account.Role = new(caller.RoleName())
	}
	if caller.ActorName != "" {
		account.KeyName = &caller.ActorName
	}
	if caller.WorkspaceID == "" {
		return account, nil
	}
	terms, err := s.Workspaces.Terms(ctx, caller.WorkspaceID)
	if err != nil {
		return nil, err
	}
	account.WorkspaceId, account.WorkspaceName = &caller.WorkspaceID, &terms.WorkspaceName
	account.Plan, account.Lapsed, account.Contract = &terms.Plan.Name, terms.Lapsed, terms.Profile.Contract()
	account.Entitled, account.Destinations = terms.Plan.Webhooks, terms.Destinations()
	account.Limits = &postriderv1.Quota{MaxEndpoints: terms.Limits.MaxEndpoints, MaxEventsPerDay: terms.Limits.MaxEventsPerDay}
	account.ActiveEndpoints, err = s.Subscriptions.CountActive(ctx, caller)
	return account, err
}
