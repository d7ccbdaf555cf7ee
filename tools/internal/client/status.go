package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Service is the health of one of Postrider's services, or of Redis.
type Service struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Cause is empty for one that is ready, or did not answer.
	Cause string `json:"cause,omitempty"`
}

// Services asks the gateway, which answers without any other service.
func (c *Client) Services(ctx context.Context) ([]Service, error) {
	text, err := c.Do(ctx, http.MethodGet, "/statusz", nil)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Services []Service `json:"services"`
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return nil, fmt.Errorf("read the answer to GET /statusz: %w", err)
	}
	return answer.Services, nil
}
