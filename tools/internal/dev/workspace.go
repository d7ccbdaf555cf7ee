package dev

import (
	"context"

	"github.com/postrider-dev/postrider/internal/fault"
	postriderv1 "github.com/postrider-dev/postrider/proto/postrider/v1"
	"github.com/postrider-dev/postrider/tools/internal/client"
)

const workspaceID = "default"

// ensureWorkspace returns a working key of the default workspace: the saved
// one, unless there is none yet or it has been revoked.
func ensureWorkspace(ctx context.Context, url string, saved keys) (string, error) {
	operator := client.New(url, saved.OperatorKey)
	defer operator.Close()

	if saved.APIKey != "" {
		_, err := operator.WithKey(saved.APIKey).GetAccount(ctx, &postriderv1.GetAccountRequest{})
		if !client.Refused(err, fault.Unauthenticated) {
			return saved.APIKey, err
		}
	}
	_, err := operator.CreateWorkspace(ctx, &postriderv1.CreateWorkspaceRequest{Id: new(workspaceID), Name: "Default"})
	if err != nil && !client.Refused(err, fault.Conflict) {
		return "", err
	}
	key, err := operator.CreateWorkspaceKey(ctx, &postriderv1.CreateWorkspaceKeyRequest{WorkspaceId: workspaceID, Name: new("postrider dev")})
	return key.GetKey(), err
}
