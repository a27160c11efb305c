package agents

import "fmt"

// checkHelpers refuses to use a key in place of one that the agent would get from a command. The
// command stays on the host and is not run, and the key in the shell is likely to be the vendor's.
func (u *userSettings) checkHelpers(key Key, a Address) error {
	for _, helper := range key.Helpers {
		tables, err := u.tables(helper.Place, helper.Name)
		if err != nil {
			return err
		}
		for _, t := range tables {
			if own := t.get(helper.Name); own.value != "" {
				return fmt.Errorf("%s gives %s its key for %s. Atelier does not run it, and will not send %s in its place.\n"+
					"Give that key as %s: export it, or name its command with `atelier secret set %[5]s -- COMMAND`",
					own.from, u.Summary, a.URL(), key.Secret.Name, helper.Instead)
			}
		}
	}
	return nil
}
