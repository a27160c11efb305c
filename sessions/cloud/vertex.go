package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"

	"golang.org/x/oauth2/google"

	"atelier/sessions/lazy"
)

func vertex() *Provider {
	return &Provider{
		Name: "Vertex", Credentials: "your Google Cloud credentials", Variables: []string{"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_QUOTA_PROJECT"},
		Endpoints:     vertexEndpoints,
		signIn:        "run `gcloud auth application-default login`",
		fileVariables: []string{"GOOGLE_APPLICATION_CREDENTIALS"},
		homeFiles:     []string{".config/gcloud/application_default_credentials.json", "AppData/Roaming/gcloud/application_default_credentials.json"},
		fetch:         fromLibrary(googleLibrary), sign: signWithToken,
	}
}

var (
	googleRegion  = lazy.Regexp(`^(global|us|eu|[a-z]+-[a-z]+\d+)$`)
	googleProject = lazy.Regexp(`^([a-z0-9][a-z0-9.-]*:)?[a-z0-9][a-z0-9-]*$`)
)

// vertexEndpoints takes a Target with neither region nor project for an API key, which belongs to a project.
func vertexEndpoints(t Target) ([]Endpoint, error) {
	base := t.base(vertexHost(t.Region), t.Version)
	if t.Region != "" || t.Project != "" {
		if !googleRegion().MatchString(t.Region) {
			return nil, fmt.Errorf("%.40q is not a region of Google Cloud; write it like us-east5 or global", t.Region)
		}
		if !googleProject().MatchString(t.Project) {
			return nil, fmt.Errorf("%.40q is not the ID of a project; write it like my-project-123", t.Project)
		}
		base.Path += "/projects/" + t.Project + "/locations/" + t.Region
	}
	const model = `/(anthropic|google)/models/\w[\w.-]*((@|%40)\w+)?`
	const verbs = `:(rawPredict|streamRawPredict|generateContent|streamGenerateContent|countTokens|embedContent)`
	calls, err := newEndpoint(base, http.MethodPost, "/publishers", model+verbs+`(\?(alt=sse|beta=true))?`)
	return []Endpoint{calls}, err
}

func vertexHost(region string) string {
	switch region {
	case "", "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + region + ".rep.googleapis.com"
	}
	return region + "-aiplatform.googleapis.com"
}

func googleCredentials(ctx context.Context) (credentials, error) {
	found, err := google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return credentials{}, err
	}
	token, err := found.TokenSource.Token()
	if err != nil {
		return credentials{}, err
	}
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(found.JSON, &file) // a machine's own account has no file
	quotaProject := cmp.Or(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), file.QuotaProject)
	return credentials{Secret: token.AccessToken, Expires: token.Expiry, QuotaProject: quotaProject}, nil
}
