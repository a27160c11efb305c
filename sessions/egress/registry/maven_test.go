package registry

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func mirror(id, of string) string {
	return fmt.Sprintf("<mirror><id>%s</id><mirrorOf>%s</mirrorOf><url>https://%[1]s.test/</url></mirror>", id, of)
}

func profile(repository, address string) string {
	place := "<id>" + repository + "</id><url>" + address + "</url>"
	return "<profiles><profile><id>p</id><properties><key>SECRET</key></properties><repositories><repository>" + place + "</repository></repositories>" +
		"<pluginRepositories><pluginRepository>" + place + "</pluginRepository></pluginRepositories></profile></profiles>"
}

func TestMavenSettings(t *testing.T) {
	mirrors := func(all ...string) string { return "<mirrors>" + strings.Join(all, "") + "</mirrors>" }
	server := func(fields string) string {
		return mirrors(mirror("corp", "*")) + "<servers><server><id>corp</id><username>me</username>" + fields + "</server></servers>"
	}
	const active = "<activeProfiles><activeProfile>p</activeProfile></activeProfiles>"
	const centralsLogin = "<servers><server><id>central</id><username>me</username><password>SECRET</password></server></servers>"
	// Maven 3.8 printed these, for the master password master1.
	const security = "<settingsSecurity><master>{HiypBJ1RshwHAUHuXMxPDzSL4Aufbv3qoTxxTxSVkgE=}</master></settingsSecurity>"
	const password = "{9DbwXRebCVcHBQSmJw5xHj5rwoOIkDzoaV2gNiFAYbs=}"
	for name, c := range map[string]struct{ settings, want string }{
		"none":                  {"", "public.test="},
		"a mirror of all":       {mirrors(mirror("corp", "external:*")) + profile("own", "https://me:SECRET@own.test"), "corp.test="},
		"an exception":          {mirrors(mirror("corp", "*,!own")) + profile("own", "https://me:SECRET@own.test"), "corp.test= own.test=me:SECRET"},
		"a mirror of another":   {mirrors(mirror("corp", "other")), "corp.test= public.test="},
		"a blocker":             {mirrors(strings.Replace(mirror("block", "external:http:*"), "<url>", "<blocked>true</blocked><url>", 1)) + profile("own", "http://own.test"), "public.test="},
		"central replaced":      {profile("central", "https://own.test") + active, "own.test="},
		"by a profile not used": {profile("central", "https://own.test") + centralsLogin, "own.test=me:SECRET public.test="},
		"not over HTTP":         {profile("own", "s3://bucket"), "public.test="},
		"a slash in a password": {profile("own", "s3://key:SECRET/x@bucket"), "public.test="},
		"a token in a query":    {mirrors(mirror("corp", "*")) + profile("own", "https://own.test/?token=SECRET"), "corp.test="},
		"a variable":            {server("<password>\r\n ${env.TOKEN} </password>"), "corp.test=me:SECRET&<"},
		"an escape":             {server("<password>SECRET &amp; {x}</password>"), "corp.test=me:SECRET & {x}"},
		"Latin-1":               {server("<password>SECRET-\xe9</password>"), "corp.test=me:SECRET-é"},
		"encrypted":             {server("<password>ours " + password + "</password>"), "corp.test=me:SECRET-é"},
		"by another master":     {server("<password>" + strings.Replace(password, "9", "8", 1) + "</password>"), `does not open the password of the server "corp"`},
		"a header":              {server("<configuration><httpHeaders><property><name>Authorization</name><value>Bearer SECRET</value></property></httpHeaders></configuration>"), "corp.test=Bearer SECRET"},
		"a project's server":    {"<servers><server><id>project</id><username>me</username><password>SECRET</password></server></servers>", "public.test="},
		"cut short":             {"<mirrors>", "settings.xml is invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			file := "\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<!-- ours -->\r\n<settings xmlns='http://maven.apache.org/SETTINGS/1.2.0'>" + c.settings + "</settings>"
			u := newUser(t, ".m2/settings.xml", file, ".m2/settings-security.xml", security, "./pom.xml", "<project>"+profile("project", "https://evil.test")+"</project>")
			setup, err := u.discover(Maven, "TOKEN=SECRET&<")
			if err != nil && strings.Contains(err.Error(), c.want) {
				return
			}
			if got := logins(t, setup); got != c.want || strings.Contains(fmt.Sprint(setup.Files), "SECRET") {
				t.Errorf("got %q and %v, want %q; the cage has %v", got, err, c.want, setup.Files)
			}
		})
	}
}

func TestMavensOwnSettingsCountForLess(t *testing.T) {
	u := newUser(t, "maven/bin/m2.conf", "", ".m2/settings.xml", "<settings><mirrors>"+mirror("corp", "other")+"</mirrors></settings>",
		"maven/conf/settings.xml", "<settings><mirrors>"+mirror("corp", "*")+mirror("near", "central")+"</mirrors></settings>")
	setup := must(u.discover(Maven, "MAVEN_HOME="+u.home+"/maven"))
	if got := logins(t, setup); got != "corp.test= near.test=" || setup.Env[0] != centralsMirror+"=https://near.test" {
		t.Error(got, setup.Env)
	}
}

func TestTheHostsMavenNamesItsRepository(t *testing.T) {
	if _, err := exec.LookPath("mvn"); err != nil || testing.Short() {
		t.Skip("runs a real Maven")
	}
	u := newUser(t)
	opened := must(u.discover(Maven, "PATH="+os.Getenv("PATH"))).Registries
	mvn := exec.Command("mvn", "--offline", "--batch-mode", "-Duser.home="+u.home, "none:none:1:none")
	mvn.Dir = u.project
	said, _ := mvn.CombinedOutput() // it fails, and says where it would have looked
	if len(opened) == 0 || !strings.Contains(string(said), "("+opened[len(opened)-1].String()) {
		t.Errorf("%v is open, and Maven says:\n%s", opened, said)
	}
}

func FuzzMavenPasswords(f *testing.F) {
	f.Add("{HiypBJ1RshwHAUHuXMxPDzSL4Aufbv3qoTxxTxSVkgE=}", "settings.security")
	f.Fuzz(func(t *testing.T, text, password string) {
		if plain := decryptMaven(text, password); len(plain) > len(text) {
			t.Fatalf("%q gives %q", text, plain)
		}
	})
}
