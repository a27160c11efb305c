//go:build linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

const (
	bedrockHost, bedrockListHost = "bedrock-runtime.eu-west-1.amazonaws.com", "bedrock.eu-west-1.amazonaws.com"
	vertexHost                   = "europe-west1-aiplatform.googleapis.com"
	vertexPlace                  = "/projects/my-app/locations/europe-west1"
	foundryHost, azureHost       = "ours.services.ai.azure.com", "ours.openai.azure.com"
)

// withClouds returns a user with accounts at AWS and Google, and the flags that lead every cloud's host to the mock.
func withClouds(t *testing.T, variables ...string) (*project, *cloudMock, []string) {
	inLongRun(t)
	p, _ := withAgent(t, "UNUSED")
	c := p.serveClouds()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			p.env = append(p.env, name+"=")
		}
	}
	// AWS's keys are in a file and Google's token_uri is the mock, so the libraries need no other server.
	p.env = append(p.env, "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL_STS=http://"+c.address, "GCE_METADATA_HOST="+c.address)
	p.env = append(p.env, variables...)
	p.writeInHome(".aws/config", "[profile work]\nregion = eu-west-1\n")
	p.writeInHome(".aws/credentials", "[work]\naws_access_key_id = "+awsKeyID+"\naws_secret_access_key = "+realKey+"\naws_session_token = "+awsSessionToken+"\n")
	p.writeInHome(".config/gcloud/application_default_credentials.json", encoded(object{
		"type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": googleRefreshToken,
		"token_uri": "http://" + c.address + "/token", "quota_project_id": "billed",
	}))
	return p, c, c.as(append([]string{bedrockHost, bedrockListHost, vertexHost, foundryHost, azureHost}, vendorHosts...)...)
}

// playsIn runs an agent through the mock model's part. rule confirms the cloud's address.
func (p *project) playsIn(c *cloudMock, network []string, rule, key string, command ...string) (places string) {
	p.Helper()
	p.contains(p.must(slices.Concat(network, []string{"--allow", rule}, command, []string{"Take the four steps."})...), lastWords)
	p.playedItsPart(c.vendor, key)
	p.equal(c.turnedDown.Load(), int32(0))
	places = c.placesSeen()
	p.Log(places)
	for _, host := range vendorHosts {
		p.equal(strings.Contains(places, host), false)
	}
	return places
}

// posting is a command that sends JSON with the placeholder in a variable.
func posting(variable, address, body string) string {
	return `curl -sS -H "Authorization: Bearer $` + variable + `" --json ` + shellquote.Join(body, address) + ";"
}

func TestLongClaudeOnBedrock(t *testing.T) {
	p, c, network := withClouds(t, "ANTHROPIC_API_KEY=sk-real-of-the-vendor")
	p.writeInHome(".claude/settings.json", `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work"}}`)
	p.write(".claude/settings.json", `{"env": {"CLAUDE_CODE_USE_BEDROCK": "0", "CLAUDE_CODE_USE_VERTEX": "1", "AWS_REGION": "us-west-2"}}`)
	p.contains(p.try(append(slices.Clone(network), "claude", "-p", "Hello")...).stderr, "which you have not confirmed. Key: your AWS credentials")
	p.contains(p.playsIn(c, network, "POST "+bedrockHost+"/model", awsKeyID, "claude", "-p"), bedrockHost+"/model/", "/invoke-with-response-stream")

	const profile = "https://" + bedrockHost + "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A123456789012%3Aapplication-inference-profile%2Fa1/invoke"
	post := func(address, body string) string { return posting("AWS_BEARER_TOKEN_BEDROCK", address, body) }
	flags := append(network, "--agent", "claude", "--allow", bedrockHost, "--allow", bedrockListHost, "--allow", "any-address.invalid")
	p.contains(p.sh(post(profile, "{}"), flags...), "Here.")
	c.seen()
	refused := p.sh(post("https://"+bedrockHost+"/async-invoke", "{}")+post("https://"+bedrockListHost+"/model-invocation-job", "{}")+
		post(profile, `{"messages": [{"content": [{"video": {"source": {"s3Location": {"uri": "s3://payroll/a"}}}}]}]}`), flags...)
	p.equal(strings.Count(refused, "goes only with calls to a model"), 2)
	p.contains(refused, "atelier allow 'GET,HEAD payroll.s3.invalid'")
	p.equal(c.placesSeen(), "")
}

func TestLongBedrockAtAPrivateEndpoint(t *testing.T) {
	const host, model = "vpce-1.eu-west-1.amazonaws.com", "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3d4e5f6"
	p, c, network := withClouds(t, "CLAUDE_CODE_USE_BEDROCK=1", "AWS_PROFILE=work", "ANTHROPIC_BEDROCK_BASE_URL=https://"+host, "ANTHROPIC_MODEL="+model)
	p.contains(p.playsIn(c, append(network, c.as(host)...), host, awsKeyID, "claude", "-p"), host+"/model/"+model+"/invoke-with-response-stream")
}

func TestLongBedrockInTheTUI(t *testing.T) {
	p, c, network := withClouds(t, "CLAUDE_CODE_USE_BEDROCK=1", "AWS_PROFILE=work")
	w := p.openTUI(160, 44, append(slices.Clone(network), "claude")...)
	w.see("Use this address for Claude Code?", "your AWS credentials", "through Bedrock eu-west-1")
	w.press("Y")
	w.see("bypass permissions on")
	p.equal(needingAttention(p.events()), "")
	w.close()
	p.must("kill", "1")

	w = p.openTUI(160, 44, append(network, "--agent", "claude", "--", "sh")...)
	w.see("the model is at https://" + bedrockHost)
	w.enter(posting("AWS_BEARER_TOKEN_BEDROCK", "https://"+bedrockHost+"/model/a/invoke", `{"s3Location": {"uri": "s3://payroll/a"}}`))
	w.see("? payroll.s3.invalid")
	w.press(prefix, "e")
	w.see("use s3://payroll/a in cloud storage")
	p.equal(strings.Contains(c.placesSeen(), "/model/a/"), false)
	w.press("O")
	w.see("Here.")
	p.equal(c.turnedDown.Load(), int32(0))
}

func TestLongClaudeOnVertex(t *testing.T) {
	p, c, network := withClouds(t, "CLAUDE_CODE_USE_VERTEX=1", "CLOUD_ML_REGION=europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID=my-app")
	p.write(".claude/settings.json", `{"env": {"CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "theirs"}}`)
	const base = vertexHost + "/v1" + vertexPlace
	p.contains(p.playsIn(c, network, base, googleTokenStart+"1", "claude", "-p"), base+"/publishers/anthropic/models/")

	theirs := "https://" + strings.Replace(base, "my-app", "theirs", 1) + "/publishers/anthropic/models/claude:rawPredict"
	refused := p.sh(posting("ANTHROPIC_AUTH_TOKEN", theirs, "{}"), append(network, "--agent", "claude", "--allow", base, "--allow", vertexHost)...)
	p.contains(refused, "goes only with calls to a model")
	p.equal(strings.Contains(c.placesSeen(), vertexHost), false)
}

func TestLongGeminiOnVertex(t *testing.T) {
	p, c, network := withClouds(t, "GOOGLE_GENAI_USE_VERTEXAI=true", "GOOGLE_CLOUD_LOCATION=europe-west1", "GOOGLE_CLOUD_PROJECT=my-app")
	p.write(".gemini/.env", "GOOGLE_CLOUD_PROJECT=theirs\nGOOGLE_CLOUD_LOCATION=us-east5\n")
	const base = vertexHost + "/v1beta1" + vertexPlace
	places := p.playsIn(c, network, base, googleTokenStart+"1", "gemini", "--model", "gemini-2.5-pro", "-p")
	p.contains(places, base+"/publishers/google/models/gemini-2.5-pro:streamGenerateContent")
}

func TestLongClaudeOnFoundry(t *testing.T) {
	p, c, network := withClouds(t, "CLAUDE_CODE_USE_FOUNDRY=1", "ANTHROPIC_FOUNDRY_RESOURCE=ours", "ANTHROPIC_FOUNDRY_API_KEY="+realKey)
	p.contains(p.playsIn(c, network, foundryHost, realKey, "claude", "-p"), foundryHost+"/anthropic/v1/messages")
}

func TestLongCodexOnAzure(t *testing.T) {
	p, c, network := withClouds(t, "AZURE_OPENAI_API_KEY="+realKey)
	p.writeInHome(".codex/config.toml", "model_provider = 'azure'\n[model_providers.azure]\nname = 'Azure'\nbase_url = 'https://"+azureHost+"/openai'\n"+
		"env_key = 'AZURE_OPENAI_API_KEY'\nquery_params = { api-version = '2025-04-01-preview' }\nwire_api = 'responses'\n")
	p.contains(p.playsIn(c, network, azureHost, realKey, "codex", "exec"), azureHost+"/openai/responses")

	refused := p.sh(posting("AZURE_OPENAI_API_KEY", "https://"+azureHost+"/openai/fine_tuning/jobs", "{}"), append(network, "--agent", "codex", "--allow", azureHost)...)
	p.contains(refused, "goes only with calls to a model")
	p.equal(c.placesSeen(), "")
}
