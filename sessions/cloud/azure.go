package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

func foundry() *Provider {
	return &Provider{
		Name: "Foundry", Credentials: "your sign-in to the Azure CLI", Variables: []string{"AZURE_*"},
		Endpoints:     foundryEndpoints,
		signIn:        "run `az login`",
		fileVariables: []string{"AZURE_CONFIG_DIR", "AZURE_EXTENSION_DIR"},
		homeFiles:     []string{".azure"},
		fetch:         azureCredentials, sign: signWithToken,
	}
}

var (
	azureResource = lazy.Regexp(`^(?i)[a-z0-9][a-z0-9-]{0,62}$`)
	azureHost     = lazy.Regexp(`\.(openai|cognitiveservices|services\.ai|api\.cognitive)\.(azure\.(com|us|cn)|microsoft\.com)$`)
)

// IsAzure reports whether a host is a resource of Azure's. Its key also opens files, fine-tuning and other services.
func IsAzure(host string) bool { return azureHost().MatchString(host) }

func foundryEndpoints(t Target) ([]Endpoint, error) {
	if t.URL == nil && !azureResource().MatchString(t.Project) {
		return nil, fmt.Errorf("%.40q is not the name of a resource; write it like my-resource, with no host or URL", t.Project)
	}
	base := t.base(strings.ToLower(t.Project)+".services.ai.azure.com", "/anthropic")
	calls, err := newEndpoint(base, http.MethodPost, "/v1/messages", `(/count_tokens)?(\?beta=true)?`)
	return []Endpoint{calls}, err
}

func azureCredentials(ctx context.Context, host config.Host) (credentials, error) {
	printed, complaint, err := host.Run(ctx, nil, "az", "account", "get-access-token", "--resource", "https://cognitiveservices.azure.com", "--output", "json")
	if err != nil {
		return credentials{}, fmt.Errorf("%w. %.500s", err, strings.TrimSpace(complaint))
	}
	var token struct {
		AccessToken string `json:"accessToken"`
		ExpiresOn   int64  `json:"expires_on"`
	}
	if json.Unmarshal([]byte(printed), &token) != nil || token.AccessToken == "" || token.ExpiresOn == 0 {
		return credentials{}, errors.New("az printed no token with expires_on; it needs version 2.54 or later")
	}
	return credentials{Secret: token.AccessToken, Expires: time.Unix(token.ExpiresOn, 0)}, nil
}
