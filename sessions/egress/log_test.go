package egress

import (
	"context"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/diagnostics"
	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
)

func TestSecretsStayOutOfTheLog(t *testing.T) {
	binding := rule.Binding{Name: "TOKEN", Host: "ok.test", Header: "Authorization"}
	must(NewSecret(binding, " fixed-value\n"))
	must(NewChangingSecret(binding, func(context.Context) (string, error) { return "renewed-value", nil }).value(t.Context()))
	must(NewDummySecret(binding, "ollama").value(t.Context()))
	must(registry.Parse(registry.NPM, "https://me:registry-password@npm.test"))
	must(registry.Parse(registry.Pip, "https://token-as-user@pip.test"))
	proxied := &Session{}
	proxied.policy.Proxy.HTTPSProxy = "http://me:proxy-password@proxy.test"
	proxied.proxyFor(rule.HTTPS, "ok.test", 443)

	project := config.Project{State: t.TempDir()}
	defer slog.SetDefault(slog.Default())
	defer log.SetOutput(log.Writer()) // slog redirects it, and does not undo that
	file := diagnostics.Start(project)
	slog.Warn("fixed-value renewed-value ollama registry-password token-as-user proxy-password")
	must(0, file.Close())
	got := string(must(os.ReadFile(diagnostics.LogFile(project))))
	if !strings.Contains(got, "[secret] [secret] ollama [secret] [secret] [secret]") {
		t.Errorf("the log has %s", got)
	}
}
