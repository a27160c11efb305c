package cloud

import (
	"slices"
	"strings"
	"testing"

	"atelier/sessions/egress/rule"
)

func isCall(endpoints []Endpoint, line string) bool {
	method, target, _ := strings.Cut(line, " ")
	host, rest, _ := strings.Cut(target, "/")
	path, query, _ := strings.Cut("/"+rest, "?")
	q := rule.Request{Scheme: rule.HTTPS, Host: host, Port: 443, Method: method, Path: path, Query: query, Body: method == "POST"}
	return slices.ContainsFunc(endpoints, func(e Endpoint) bool { return e.IsCall(q) })
}

func TestOnlyCallsToAModelAreSigned(t *testing.T) {
	const (
		runtime = "POST bedrock-runtime.eu-west-1.amazonaws.com"
		control = "bedrock.eu-west-1.amazonaws.com"
		arn     = runtime + "/model/arn:aws:bedrock:"
		global  = "POST aiplatform.googleapis.com/v1/projects/mine/locations/global"
		claude  = "/publishers/anthropic/models/claude-opus-4@20250514"
		azure   = "POST ours.services.ai.azure.com/anthropic/v1"
	)
	for _, c := range []struct {
		provider      string
		target        Target
		calls, others []string
	}{
		{"bedrock", Target{Region: "eu-west-1"}, []string{
			runtime + "/model/eu.anthropic.claude-sonnet-4-20250514-v1:0/invoke-with-response-stream",
			runtime + "/model/anthropic.claude-v2%3A1%3A200k/count-tokens",
			arn + "eu-west-1:123456789012:application-inference-profile%2Fa1/invoke",
			"GET " + control + "/inference-profiles?maxResults=10&type=SYSTEM_DEFINED", "GET " + control + "/inference-profiles/eu.a-v1%3A0",
		}, []string{
			"POST bedrock-runtime.us-east-1.amazonaws.com/model/a/invoke", runtime + "/async-invoke", runtime + "/guardrail/a/version/1/apply",
			runtime + "/model/../invoke", runtime + "/model/a/invoke/../../../async-invoke", runtime + "/model/a%2F..%2Fb/invoke", runtime + "/model/a/invoke?Action=a",
			arn + "us-east-1:123456789012:inference-profile%2Fa/invoke", arn + "eu-west-1:999999999999:imported-model%2Fa/invoke",
			runtime + "/model/arn:aws:sagemaker:eu-west-1:999999999999:endpoint%2Fa/invoke",
			"POST " + control + "/inference-profiles", "DELETE " + control + "/inference-profiles/a", "GET " + control + "/logging/modelinvocations",
		}},
		{"vertex", Target{Region: "global", Project: "mine", Version: "/v1"}, []string{
			global + claude + ":streamRawPredict", global + "/publishers/google/models/gemini-2.5-pro:streamGenerateContent?alt=sse",
		}, []string{
			strings.Replace(global, "mine", "mine2", 1) + claude + ":rawPredict", strings.Replace(global, "global", "us-east5", 1) + claude + ":rawPredict",
			"POST aiplatform.googleapis.com/v1" + claude + ":rawPredict", global + "/batchPredictionJobs", global + "/endpoints/1:rawPredict",
			global + claude + ":setPublisherModelConfig", global + claude + ":rawPredict?$userProject=theirs", global + claude + ":predictLongRunning",
		}},
		{"vertex", Target{Region: "eu", Project: "example.com:mine", Version: "/v1"}, []string{
			"POST aiplatform.eu.rep.googleapis.com/v1/projects/example.com:mine/locations/eu" + claude + ":rawPredict",
		}, nil},
		{"foundry", Target{Project: "Ours"}, []string{azure + "/messages?beta=true", azure + "/messages/count_tokens"}, []string{azure + "/messages/batches", azure + "/files"}},
	} {
		endpoints, err := Named(c.provider).Endpoints(c.target)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range slices.Concat(c.calls, c.others) {
			if got := isCall(endpoints, line); got != slices.Contains(c.calls, line) {
				t.Errorf("%s: signed is %v", line, got)
			}
		}
	}
}

func TestANameCannotLeadToAnotherHostOrPath(t *testing.T) {
	for provider, targets := range map[string][]Target{
		"bedrock": {{Region: "s3"}, {Region: "s3-us-west-2"}, {Region: "theirs.test/us-east-1"}, {}},
		"vertex":  {{Region: "theirs.test/", Project: "a"}, {Region: "global", Project: "a/../b"}, {Region: "global"}},
		"foundry": {{Project: "theirs.test/"}, {}},
	} {
		for _, target := range targets {
			if _, err := Named(provider).Endpoints(target); err == nil {
				t.Errorf("%s takes %+v", provider, target)
			}
		}
	}
}
