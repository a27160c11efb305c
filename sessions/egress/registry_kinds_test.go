package egress

import (
	"net/http"
	"testing"

	"atelier/sessions/egress/registry"
)

func TestAnAliasOfARegistryIsNeverDialled(t *testing.T) {
	policy := reading(t, Live, registry.NPM, "https://mirror.test/npm/")
	policy.Registries = registry.Setup{Registries: policy.Registries}.WithAliases("https://yarn.test\nhttps://mirror.test").Registries
	r := newRig(t, policy, echo)
	r.equal(r.expect(307, "", "GET https://yarn.test/pad/-/pad-1.0.0.tgz", "").header.Get("Location"), "https://mirror.test/npm/pad/-/pad-1.0.0.tgz")
	r.expect(403, "no rule", "PUT https://yarn.test/pad", "")
	r.expect(403, "no rule", "GET https://mirror.test/pad", "")
	r.equal(r.network(), "")
}

func TestAMissingArtifactIsRecordedFromAHead(t *testing.T) {
	policy := reading(t, Record, registry.Maven, "https://mirror.test")
	r := newRig(t, policy, http.NotFound)
	const probe = "HEAD https://mirror.test/a/b/1/b-1.jar"
	r.expect(404, "", probe, "")
	policy.RegistryMode = Frozen
	r.open(policy)
	r.expect(404, "", probe, "")
}
