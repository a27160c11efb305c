package toolbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func termsOf(offer control.Offer) string {
	var terms []string
	for _, row := range offer.Rows() {
		if row[0] != "Found" && row[0] != "Registries" {
			terms = append(terms, row[0]+": "+row[1])
		}
	}
	return strings.Join(terms, "; ")
}

func TestDevcontainer(t *testing.T) {
	t.Setenv("PRIVATE", "of-the-host")
	npm := []string{"package.json", "{}", "package-lock.json", "{}", ".nvmrc", "22"}
	for _, c := range []struct {
		text, want string
		beside     []string
	}{
		{"\ufeff// ours\r\n{\"Image\": \" node:22 \", /* why */ \"name\": \"a\",}// end", "Image: node:22; Install: npm ci", npm},
		{
			`{"image": "base:1", "features": {"x.test/features/node:1": {}}, "postCreateCommand": "npm i; make"}`,
			"Image: base:1; Toolchains: node@22; Install: sh -c 'npm i; make'; Not taken: feature node", npm,
		},
		{
			`{"postCreateCommand": {"b": ["echo", "$HOME; x"], "a": "cd ${containerWorkspaceFolder}/web"}, "onCreateCommand": ["make"], "updateContentCommand": "echo ${containerEnv:A:b}"}`,
			`Install: env make && sh -c 'echo ${A-b}' && sh -c 'cd /workspace/web' && env echo '$HOME; x'`, nil,
		},
		{
			`{"build": {"dockerfile": "Dockerfile"}, "postCreateCommand": "bundle", "containerEnv": {"JAVA_HOME": "/usr/lib/jvm/a"}}`,
			"Toolchains: node@22; Install: npm ci; Not taken: JAVA_HOME, postCreateCommand; Not taken: build", npm,
		},
		{`{"dockerComposeFile": ["a.yml"], "postCreateCommand": "make"}`, "Install: sh -c make; Not taken: dockerComposeFile", nil},
		{`{"onCreateCommand": "make && sudo make install", "postCreateCommand": [1]}`, "Not taken: onCreateCommand; Not taken: postCreateCommand", nil},
		{
			`{"workspaceFolder": "/app", "containerEnv": {"A": "/app/src:./src/app", "N": 3.10, "GONE": "x", "HOME": "/root", "a b": ""}, "remoteEnv": {"GONE": null, "P": "/home/node/bin"}}`,
			"Variable: A=/workspace/src:./src/app; Variable: N=3.10; Variable: P=/home/agent/bin; Not taken: HOME; Not taken: a b", nil,
		},
		{
			`{"image": "a:${localEnv:PRIVATE}", "postCreateCommand": "echo ${env:PRIVATE}", "remoteEnv": {"A": "${localEnv:PRIVATE}", "B": "${localEnv:PRIVATE:a:b}", "C": "${localWorkspaceFolder}"}}`,
			"Variable: B=a:b; Not taken: image a:${localEnv:PRIVATE}, A, C, postCreateCommand", nil,
		},
		{`{"forwardPorts": [3000, "db:5432", "localhost:80", 0], "appPort": "127.0.0.1:8000:8010"}`, "Ports: 3000, 80, 8010; Not taken: port db:5432, port 0", nil},
		{
			`{"initializeCommand": "x", "mounts": ["source=/"], "privileged": true, "runArgs": [], "capAdd": ["ALL"], "remoteUser": "root"}`,
			"Not taken: initializeCommand; Not taken: mounts; Not taken: privileged, capAdd; Not taken: remoteUser", nil,
		},
		{`{"image": "10.0.0.1/a"}`, "Not taken: image 10.0.0.1/a", nil},
		{`{"image": "localhost:5000/a"}`, "Not taken: image localhost:5000/a", nil},
		{`{"image": "${localEnv:X:localhost}/a"}`, "Not taken: image ${localEnv:X:localhost}/a", nil},
		{`{"image": "../other.tar"}`, "Not taken: image ../other.tar", nil},
		{`{"image": "/var/lib/images"}`, "Not taken: image /var/lib/images", nil},
		{`{"image": "a"`, "Toolchains: node@22; Install: npm ci; Not taken: .devcontainer.json", npm},
		{strings.Repeat("[", 200_000), "Not taken: .devcontainer.json", nil},
	} {
		if got := termsOf(OfferFor(projectOf(t, append([]string{".devcontainer.json", c.text}, c.beside...)...))); got != c.want {
			t.Errorf("%.200s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestWhichDevcontainerIsRead(t *testing.T) {
	for want, names := range map[string][]string{
		"Image: image0": {".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/a/devcontainer.json"},
		"Image: image1": {".devcontainer/other.json", ".devcontainer/a/devcontainer.json"},
		"Not taken: .devcontainer/*/devcontainer.json": {".devcontainer/a/devcontainer.json", ".devcontainer/b/devcontainer.json"},
	} {
		var files []string
		for i, name := range names {
			files = append(files, name, fmt.Sprintf(`{"image": "image%d"}`, i))
		}
		if got := termsOf(OfferFor(projectOf(t, files...))); got != want {
			t.Errorf("%q: got %s", names, got)
		}
	}
	project, other := projectOf(t), projectOf(t, "devcontainer.json", `{"image": "private"}`)
	if os.Symlink(other.Root, filepath.Join(project.Root, ".devcontainer")) == nil && OfferFor(project).Image != "" {
		t.Error("a link led out of the project")
	}
}

func TestADevcontainersImageCountsOnlyAsItWasTaken(t *testing.T) {
	project := projectOf(t, ".devcontainer.json", `{"image": "first"}`)
	expect := func(image string, pending bool) {
		t.Helper()
		settings := must(project.Load())
		must(AddAccepted(project, &settings))
		if offer := must(PendingOffer(project)); settings.Image != image || settings.Project.Image != image || (offer != nil) != pending {
			t.Errorf("the image is %q, and the offer %v", settings.Image, offer)
		}
	}
	expect("", true)
	must(0, Answer(project, control.OfferAnswer{Offer: OfferFor(project), Accepted: true}))
	expect("first", false)
	must(0, os.WriteFile(filepath.Join(project.Root, ".devcontainer.json"), []byte(`{"image": "second"}`), 0o600))
	expect("first", true)
	must(0, Withdraw(project))
	expect("", false)

	must(0, AddedPackages(project).Write([]string{"ffmpeg"}))
	if offer := OfferFor(project); offer.Image != "" {
		t.Errorf("%s would take the place of the added packages", offer.Image)
	}
}

func FuzzDevcontainer(f *testing.F) {
	f.Add(`{"image": "a", "remoteEnv": {"A": "${localEnv:PRIVATE}"}, "postCreateCommand": {"a": ["b"]}, "appPort": 1, "workspaceFolder": "/a"}`)
	f.Setenv("PRIVATE", "of-the-host")
	project := config.Project{Root: f.TempDir()}
	f.Fuzz(func(t *testing.T, text string) {
		d := devcontainer{Offer: &control.Offer{}, project: project}
		d.properties, _ = parseDevcontainer(text)
		d.addAll(config.Settings{})
		if !strings.Contains(text, "of-the-host") && strings.Contains(termsOf(*d.Offer), "of-the-host") || len(d.Setup) > 2*maxCommands {
			t.Error(termsOf(*d.Offer))
		}
	})
}
