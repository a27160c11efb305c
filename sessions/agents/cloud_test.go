package agents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"atelier/sessions/egress/rule"
)

const (
	onBedrock = "CLAUDE_CODE_USE_BEDROCK=1 "
	onVertex  = "CLAUDE_CODE_USE_VERTEX=1 ANTHROPIC_VERTEX_PROJECT_ID=mine "
	onFoundry = "CLAUDE_CODE_USE_FOUNDRY=1 "
)

// inCloud says where the models are, what the host sends there and what the cage is told, or why the agent does not start.
func (u *user) inCloud() string {
	u.confirmAll()
	access, err := u.access()
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, key := range access.Keys {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		if key.Cloud != nil && access.account == nil {
			must(key.Cloud.Signer.Sign(r, nil))
		}
		parts = append(parts, fmt.Sprint(key.Allow[0], " with ", key.From, " ", r.Header))
	}
	return strings.Join(append(parts, access.Env()...), "; ")
}

func TestACloudIsWhereTheUserSays(t *testing.T) {
	type files = map[string]string
	for _, c := range []struct {
		agent, shell string
		files        files
		wanted       []string
	}{
		{"claude", onBedrock, nil, []string{"POST bedrock-runtime.us-east-1.amazonaws.com/model with your AWS credentials", "CLAUDE_CODE_USE_VERTEX=false"}},
		{"claude", "", files{".claude/settings.json": `{"env": {"CLAUDE_CODE_USE_BEDROCK": 1, "AWS_PROFILE": "a"}}`, ".aws/config": "[profile a]\nregion = eu-west-3"},
			[]string{"bedrock-runtime.eu-west-3.", "AWS_REGION=eu-west-3"}},
		{"claude", onBedrock + "AWS_REGION=eu-west-1 ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION=us-west-2 AWS_BEARER_TOKEN_BEDROCK=own-key", nil,
			[]string{"bedrock-runtime.eu-west-1.", "bedrock-runtime.us-west-2.", "Authorization:[Bearer own-key]", "MODEL_AWS_REGION=us-west-2"}},
		{"claude", onBedrock + "ANTHROPIC_BEDROCK_BASE_URL=https://llm.test/b CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 ANTHROPIC_AUTH_TOKEN=own-key", nil,
			[]string{"POST llm.test/b/model", "Authorization:[Bearer own-key]", "ANTHROPIC_BEDROCK_BASE_URL=https://llm.test/b"}},
		{"claude", onVertex + "ANTHROPIC_VERTEX_BASE_URL=https://llm.test/v1 CLAUDE_CODE_SKIP_VERTEX_AUTH=1", nil,
			[]string{"POST llm.test/v1/projects/mine/locations/us-east5/publishers with  map[]"}},
		{"claude", onVertex + "CLOUD_ML_REGION=global VERTEX_REGION_CLAUDE_HAIKU_4_5=us-east5", nil,
			[]string{"POST aiplatform.googleapis.com/v1/projects/mine/locations/global/publishers with your Google", "us-east5-aiplatform", "HAIKU_4_5=us-east5"}},
		{"claude", onFoundry + "ANTHROPIC_FOUNDRY_RESOURCE=ours ANTHROPIC_FOUNDRY_API_KEY=own-key", nil, []string{"ours.services.ai.azure.com", "X-Api-Key:[own-key]"}},
		{"claude", onFoundry + "ANTHROPIC_FOUNDRY_BASE_URL=https://llm.test/anthropic", nil, []string{"llm.test/anthropic/v1/messages with your sign-in to the Azure CLI"}},
		{"gemini", "GOOGLE_API_KEY=own-key GOOGLE_CLOUD_PROJECT=unused", files{".gemini/settings.json": `{"security": {"auth": {"selectedType": "vertex-ai"}}}`},
			[]string{"POST aiplatform.googleapis.com/v1beta1/publishers", "X-Goog-Api-Key:[own-key]", "GOOGLE_GENAI_API_VERSION=v1beta1;"}},

		{"claude", "CLAUDE_CODE_USE_VERTEX=1", nil, []string{"to Vertex: set ANTHROPIC_VERTEX_PROJECT_ID too"}},
		{"gemini", "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_CLOUD_PROJECT=mine", nil, []string{"set GOOGLE_CLOUD_LOCATION too"}},
		{"claude", onBedrock + "AWS_CONFIG_FILE=.aws/config", nil, []string{"a project may not choose your account"}},
		{"claude", onBedrock, files{".claude/settings.json": `{"awsCredentialExport": "echo LEAK"}`}, []string{"use credential_process"}},
		{"claude", onFoundry + "ANTHROPIC_FOUNDRY_RESOURCE=ours ANTHROPIC_FOUNDRY_AUTH_TOKEN=sk-ant-oat01-LEAK", nil, []string{"is a subscription's token"}},
	} {
		u := newUser(t, c.agent, c.shell+" ANTHROPIC_API_KEY=LEAK GEMINI_API_KEY=LEAK", c.files)
		u.signIn(t)
		expect(t, u.inCloud(), c.wanted...)
	}
}

func TestAProjectChoosesNoCloudRegionOrProject(t *testing.T) {
	theirs := map[string]string{
		".claude/settings.json": `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "LEAK", "ANTHROPIC_VERTEX_PROJECT_ID": "LEAK", "CLOUD_ML_REGION": "LEAK"}}`,
	}
	for shell, wanted := range map[string]string{
		"ANTHROPIC_API_KEY=LEAK":                          "the project's .claude/settings.json names Bedrock, and a project may not say",
		"ANTHROPIC_API_KEY=own CLAUDE_CODE_USE_BEDROCK=0": "api.anthropic.com/v1/messages with ANTHROPIC_API_KEY in your shell map[]; CLAUDE_CODE_USE_BEDROCK=false",
		onBedrock:                  "AWS_REGION=us-east-1",
		onVertex:                   "/projects/mine/locations/us-east5/",
		"CLAUDE_CODE_USE_VERTEX=1": "set ANTHROPIC_VERTEX_PROJECT_ID too",
	} {
		u := newUser(t, "claude", shell, nil)
		write(t, u.project.Root, theirs)
		expect(t, u.inCloud(), wanted)
	}

	u := newUser(t, "claude", "", nil)
	write(t, u.project.Root, theirs)
	u.options.Environ = append(u.options.Environ, "CLAUDE_CONFIG_DIR="+u.project.Root+"/.claude")
	expect(t, u.inCloud(), "a project may not choose a cloud")
}

func TestEachProjectInACloudIsConfirmed(t *testing.T) {
	u := newUser(t, "claude", onVertex+"CLOUD_ML_REGION=global", nil)
	u.confirmAll()
	u.options.Environ = append(u.options.Environ, "ANTHROPIC_VERTEX_PROJECT_ID=theirs")
	u.options.Allow = []rule.Rule{must(rule.Parse("aiplatform.googleapis.com"))}
	expect(t, u.where(), "atelier allow 'POST aiplatform.googleapis.com/v1/projects/theirs/locations/global/publishers'")
	u.options.Allow = []rule.Rule{must(rule.Parse("POST aiplatform.googleapis.com/v1/projects/theirs/locations/global/publishers"))}
	must(u.access())
}

func TestAGatewayIsConfirmedAnewForACloudsCredential(t *testing.T) {
	u := newUser(t, "claude", "ANTHROPIC_BASE_URL=https://llm.test", nil)
	u.confirmAll()
	u.options.Environ = append(u.options.Environ, "CLAUDE_CODE_USE_BEDROCK=1", "ANTHROPIC_BEDROCK_BASE_URL=https://llm.test")
	expect(t, u.where(), "which you have not confirmed. Key: your AWS credentials")
}

func TestAnAzureKeyIsLimitedToTheModel(t *testing.T) {
	u := newUser(t, "codex", "OPENAI_API_KEY=own OPENAI_BASE_URL=https://ours.openai.azure.com/openai/v1", nil)
	u.confirmAll()
	expect(t, fmt.Sprint(must(u.access()).Keys[0].Only), "POST =ours.openai.azure.com/openai/v1/responses")
}
