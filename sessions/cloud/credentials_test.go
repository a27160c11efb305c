package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"atelier/sessions/config"
)

// TestMain lets the test's program be the child too.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == Command {
		if PrintCredentials(context.Background(), os.Args[2], os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// newHost writes files into a new home. In them and in shell, $HOME, $PROJECT and $MOCK are filled in.
// The libraries get none of this machine's variables, and the mock is their proxy too, so they can turn nowhere else.
func newHost(t *testing.T, mock, shell string, files map[string]string) config.Host {
	home, root := t.TempDir(), t.TempDir()
	fill := strings.NewReplacer("$HOME", home, "$PROJECT", root, "$MOCK", mock).Replace
	for name, content := range files {
		file := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(fill(content)), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	project, err := config.Dirs{State: t.TempDir()}.Project(root)
	if err != nil {
		t.Fatal(err)
	}
	const always = "HOME=$HOME PATH=$HOME/bin:/usr/bin:/bin GORACE=atexit_sleep_ms=0 " +
		"AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL_STS=http://$MOCK GCE_METADATA_HOST=$MOCK HTTPS_PROXY=http://$MOCK HTTP_PROXY=http://$MOCK "
	var environ []string
	for pair := range strings.FieldsSeq(always + shell) {
		environ = append(environ, fill(pair))
	}
	return project.Host(environ)
}

// tokenServers stands for AWS's STS and Google's token endpoint.
func tokenServers(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.FormValue("Action") == "AssumeRole" && strings.Contains(r.Header.Get("Authorization"), "Credential=OWN/"):
		fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>`+
			`<SessionToken>token</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	case r.FormValue("refresh_token") == "good":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "minted", "expires_in": 3600}`)
	default:
		http.Error(w, "invalid_grant", http.StatusBadRequest)
	}
}

func signedHeaders(account *Account) string {
	r := httptest.NewRequest(http.MethodPost, "https://model.test/", nil)
	if _, err := account.Signer("eu-west-1").Sign(r, nil); err != nil {
		return err.Error()
	}
	var text strings.Builder
	_ = r.Header.Write(&text)
	return text.String()
}

func TestCredentialsComeFromTheSessionsShell(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-ins for the user's commands are shell scripts")
	}
	mock := httptest.NewServer(http.HandlerFunc(tokenServers))
	defer mock.Close()
	t.Setenv("AWS_ACCESS_KEY_ID", "LEAK") // as the shell that started the workstation may have
	t.Setenv("AWS_SECRET_ACCESS_KEY", "LEAK")
	const google = `{"type": "authorized_user", "token_uri": "http://$MOCK/token", "quota_project_id": "billed", "refresh_token": `
	files := map[string]string{
		".aws/credentials": "[default]\naws_access_key_id = OWN\naws_secret_access_key = secret\n",
		".aws/config": "[profile role]\nregion = eu-west-1\nrole_arn = arn:aws:iam::123456789012:role/a\nsource_profile = default\n" +
			"[profile command]\ncredential_process = keys\n[profile broken]\ncredential_process = echo LEAK\n",
		"bin/keys":  "#!/bin/sh\necho '{\"Version\": 1, \"AccessKeyId\": \"PRINTED\", \"SecretAccessKey\": \"secret\"}'",
		"bin/az":    "#!/bin/sh\necho '{\"accessToken\": \"for '$4'\", \"expires_on\": 4102444800}'",
		"good.json": google + `"good"}`, "dead.json": google + `"dead"}`,
	}
	for _, c := range []struct{ provider, shell, wanted string }{
		{"bedrock", "", "Credential=OWN/"},
		{"bedrock", "AWS_ACCESS_KEY_ID=SHELL AWS_SECRET_ACCESS_KEY=secret", "Credential=SHELL/"},
		{"bedrock", "AWS_PROFILE=role", "Credential=ROLE/"},
		{"bedrock", "AWS_PROFILE=command", "Credential=PRINTED/"},
		{"bedrock", "AWS_PROFILE=broken", "credential_process failed"},
		{"bedrock", "AWS_CONFIG_FILE=$PROJECT/config", "a project may not choose your account"},
		{"bedrock", "AWS_SHARED_CREDENTIALS_FILE=keys", "a project may not choose your account"},
		{"vertex", "GOOGLE_APPLICATION_CREDENTIALS=$HOME/good.json", "Bearer minted\r\nX-Goog-User-Project: billed"},
		{"vertex", "GOOGLE_APPLICATION_CREDENTIALS=$HOME/dead.json", "run `gcloud auth application-default login`"},
		{"vertex", "GOOGLE_APPLICATION_CREDENTIALS=$PROJECT/key.json", "a project may not choose your account"},
		{"foundry", "", "Bearer for https://cognitiveservices.azure.com"},
	} {
		account := Named(c.provider).Account(newHost(t, mock.Listener.Addr().String(), c.shell, files))
		_, err := account.Check(t.Context())
		if got := fmt.Sprint(err, signedHeaders(account)); !strings.Contains(got, c.wanted) || strings.Contains(got, "LEAK") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestATokenIsRenewedWhenDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minted := 0
		var failure error
		provider := &Provider{Name: "Mock", signIn: "run `login`", sign: signWithToken}
		provider.fetch = func(context.Context, config.Host) (credentials, error) {
			minted++
			return credentials{Secret: fmt.Sprint("token-", minted), Expires: time.Now().Add(time.Hour)}, failure
		}
		account := provider.Account(config.Host{})
		after := func(wait time.Duration, wanted string) {
			t.Helper()
			time.Sleep(wait)
			if got := signedHeaders(account); !strings.Contains(got, wanted) || strings.Contains(got, "LEAK") {
				t.Errorf("got %q, want %q", got, wanted)
			}
		}
		after(0, "token-1")
		after(58*time.Minute, "token-1")
		after(90*time.Second, "token-2")

		account.Signer("").Rejected()
		after(0, "token-2")
		after(retryAfter, "token-3")
		after(retryAfter, "token-3")

		failure = errors.New("LEAK")
		after(time.Hour, "Outside the sandbox, run `login`")
		failure = nil
		after(0, "could not renew")
		after(retryAfter, "token-5")
	})
}
