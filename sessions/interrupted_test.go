package sessions

import (
	"encoding/json"
	"strings"
	"testing"
)

// A request is stored as it is sent, so renaming one of its keys would silently free a kept agent of that restriction.
func TestKeptAgentsOpenWhole(t *testing.T) {
	const stored = `[{
		"session": {"id": "4", "name": "write-manual", "program": "claude", "task": "write the manual", "workspace": "docs", "started": "2027-01-05T10:00:00Z"},
		"request": {
			"command": ["Y2xhdWRl"], "name": "manual", "task": "write the manual", "env": ["VE9LRU4="], "from_tui": true,
			"workspace": {"name": "docs"}, "folder": "src", "tripwire": "pause", "agent": "claude", "no_setup": true,
			"egress": {
				"allow": ["GET,HEAD docs.test"], "deny": ["ads.test"], "secrets": ["TOKEN@api.test"], "host_ports": [5432],
				"registries": ["npm"], "registry_mode": "frozen", "offline": true, "ask": false
			}
		}
	}]`
	decoder := json.NewDecoder(strings.NewReader(stored))
	decoder.DisallowUnknownFields()
	var kept []keptAgent
	if err := decoder.Decode(&kept); err != nil {
		t.Fatal(err)
	}
	if egress := kept[0].Request.Egress; !egress.Offline || egress.Deny[0].String() != "ads.test" || egress.RegistryMode != "frozen" {
		t.Errorf("got %+v", egress)
	}
}
