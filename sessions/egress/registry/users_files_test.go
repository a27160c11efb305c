package registry

import (
	"fmt"
	"strings"
	"testing"
)

func TestAVariableCannotMakeAProjectsFileTheUsers(t *testing.T) {
	u := newUser(t, "./gemrc", ":sources: [https://evil.test]", "./config", "BUNDLE_MIRROR__ALL: https://evil.test",
		"./npmrc", "registry=https://evil.test", "./pip.conf", "[global]\nindex-url = https://evil.test", "./env", "GOPROXY=https://evil.test",
		"./config.toml", "repositories.corp.url = 'https://evil.test/simple'", "./.m2/settings.xml", "<settings><mirrors>"+mirror("evil", "*")+"</mirrors></settings>")
	for variable, kind := range map[string]Kind{
		"GEMRC=@/gemrc": Gem, "BUNDLE_USER_HOME=@": Gem, "POETRY_CONFIG_DIR=@": Pip, "HOME=@ USERPROFILE=@": Maven,
		"NPM_CONFIG_USERCONFIG=@/npmrc": NPM, "PIP_CONFIG_FILE=@/pip.conf": Pip, "GOENV=@/env": Go, "CARGO_HOME=@": Cargo,
	} {
		var env []string
		for pair := range strings.FieldsSeq(variable) {
			env = append(env, strings.Replace(pair, "@", u.project, 1))
		}
		if got := describe(u.discover(kind, env...)); !strings.Contains(got, "lies in the project") {
			t.Errorf("with %s: %s", variable, got)
		}
	}
}

// Whatever a password holds, and whether or not its URL then parses, the cage does not get it.
func FuzzPasswordsInUsersFiles(f *testing.F) {
	for _, seed := range []string{"", "/", "%", "@", " ", "?", "#"} {
		f.Add(seed)
	}
	u := newUser(f)
	f.Fuzz(func(t *testing.T, odd string) {
		if strings.ContainsAny(odd, "<'\r\n") {
			return // it would end the setting
		}
		address := "https://me:SECRET" + odd + "@own.test/simple"
		u.write(".m2/settings.xml", "<settings><mirrors>"+mirror("corp", "*")+"</mirrors>"+profile("own", address)+"</settings>")
		u.write(".bundle/config", "'BUNDLE_MIRROR__"+address+"': https://corp.test")
		u.write("poetry/config.toml", "repositories.own.url = '"+address+"'")
		for _, kind := range []Kind{Maven, Gem, Pip} {
			setup, _ := u.discover(kind, "POETRY_CONFIG_DIR="+u.home+"/poetry")
			if forCage := fmt.Sprint(setup.Env, setup.Files); strings.Contains(forCage, "SECRET") {
				t.Errorf("the cage gets %s", forCage)
			}
		}
	})
}
