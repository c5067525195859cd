package runner

import (
	"encoding/json"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/redact"
)

func TestMask(t *testing.T) {
	for name, c := range map[string]struct{ change, text, want string }{
		"a marked value that another attribute repeats": {
			`{"before": {"login": [{"key": "old-marked"}], "size": "medium"}, "before_sensitive": {"login": true}}`,
			`~ url = "https://old-marked@db" -> (known after apply)` + "\n" + `size = "medium"`,
			"~ url = (sensitive value)\n" + `size = "medium"`,
		},
		"one that is printed with escapes, or as JSON laid out anew": {
			`{"before": {"a": "back\\slash", "b": "{\"key\":\"in-json\"}"}, "before_sensitive": true}`,
			`c = "back\\slash"` + "\n" + `key = "in-json"`,
			"c = (sensitive value)\nkey = (sensitive value)",
		},
		"what a Secret's value replaces": {
			`{"before": {"a": "u:old-secret"}, "after": {"a": "u:new-secret"}}`,
			`~ a = "u:old-secret" -> "u:new-secret"` + "\n" + `- b = "u:old-secret" -> null`,
			"~ a = (sensitive value)\n- b = (sensitive value)",
		},
		"only the lines of a script that change": {
			`{"before": {"a": "install all\nlogin old-secret"}, "after": {"a": "install all\nlogin new-secret"}}`,
			"install all\n- login old-secret\n+ login new-secret",
			"install all\n- (sensitive value)\n+ (sensitive value)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, secrets, change := NewWithT(t), redact.Values{"new-secret"}, &tfjson.Change{}
			g.Expect(json.Unmarshal([]byte(c.change), change)).To(Succeed())
			addSecrets(&secrets, change)
			g.Expect(mask(c.text, &secrets)).To(Equal(c.want + "\n"))
		})
	}
}
