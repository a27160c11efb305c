package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

func bedrock() *Provider {
	return &Provider{
		Name: "Bedrock", Credentials: "your AWS credentials", Variables: []string{"AWS_*"},
		Endpoints: bedrockEndpoints, DefaultRegion: profileRegion,
		signIn: "run `aws sso login` or `aws configure`",
		fileVariables: []string{
			"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
			"AWS_CA_BUNDLE", "AWS_LOGIN_CACHE_DIRECTORY",
		},
		homeFiles: []string{".aws/config", ".aws/credentials"},
		fetch:     fromLibrary(awsLibrary), sign: signForBedrock,
	}
}

// lastRegion is the one that agents fall back on.
const lastRegion = "us-east-1"

// awsRegion is strict because it goes into a host's name: under s3.amazonaws.com, anybody can have one.
var awsRegion = lazy.Regexp(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)

func bedrockEndpoints(t Target) ([]Endpoint, error) {
	if !awsRegion().MatchString(t.Region) {
		return nil, fmt.Errorf("%.40q is not a region of AWS; write it like us-east-1", t.Region)
	}
	const colon, slash = `(:|%3[Aa])`, `(/|%2[Ff])`
	// Other kinds of ARN can name another account's own model, which would get the prompt.
	arn := `arn` + colon + `aws[a-z-]*` + colon + `bedrock` + colon + t.Region + colon + `\d*` + colon +
		`(foundation-model|inference-profile|application-inference-profile|provisioned-model)` + slash
	model := `(` + arn + `)?\w[\w.-]*(` + colon + `\w+){0,2}`
	runtime := t.base("bedrock-runtime."+t.Region+".amazonaws.com", "")
	calls, err := newEndpoint(runtime, http.MethodPost, "/model", `/`+model+`/(invoke|invoke-with-response-stream|count-tokens)`)
	if err != nil {
		return nil, err
	}
	// An agent finds the names of the region's models here.
	control := t.base("bedrock."+t.Region+".amazonaws.com", "")
	list, err := newEndpoint(control, http.MethodGet, "/inference-profiles", `(/`+model+`|\?((type|maxResults|nextToken)=[\w.~%-]*&?)+)?`)
	return []Endpoint{calls, list}, err
}

// profileRegion returns the region of the user's AWS profile, or lastRegion.
func profileRegion(host config.Host) (string, error) {
	if err := bedrock().checkFiles(host); err != nil {
		return "", err
	}
	name := cmp.Or(host.Getenv("AWS_PROFILE"), host.Getenv("AWS_DEFAULT_PROFILE"), "default")
	profile, err := awsconfig.LoadSharedConfigProfile(context.Background(), name, func(o *awsconfig.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{cmp.Or(host.Getenv("AWS_CONFIG_FILE"), inHome(host, ".aws/config"))}
		o.CredentialsFiles = []string{cmp.Or(host.Getenv("AWS_SHARED_CREDENTIALS_FILE"), inHome(host, ".aws/credentials"))}
	})
	if _, missing := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); err != nil && !missing {
		return "", fmt.Errorf("read the region of your AWS profile: %w; set AWS_REGION", err)
	}
	return cmp.Or(profile.Region, lastRegion), nil
}

func awsCredentials(ctx context.Context) (credentials, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithDefaultRegion(lastRegion))
	if err != nil {
		return credentials{}, err
	}
	found, err := settings.Credentials.Retrieve(ctx)
	if _, ofCommand := errors.AsType[*processcreds.ProviderError](err); ofCommand {
		// The SDK's own words quote what the command printed.
		return credentials{}, errors.New("your profile's credential_process failed, or printed no credentials; run it to see why")
	}
	if err != nil {
		return credentials{}, err
	}
	c := credentials{Secret: found.SecretAccessKey, KeyID: found.AccessKeyID, SessionToken: found.SessionToken}
	if found.CanExpire {
		c.Expires = found.Expires
	}
	return c, nil
}

func signForBedrock(r *http.Request, body []byte, region string, c credentials) error {
	keys := aws.Credentials{AccessKeyID: c.KeyID, SecretAccessKey: c.Secret, SessionToken: c.SessionToken}
	digest := sha256.Sum256(body)
	return v4.NewSigner().SignHTTP(r.Context(), keys, r, hex.EncodeToString(digest[:]), "bedrock", region, time.Now())
}
