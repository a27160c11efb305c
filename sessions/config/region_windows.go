package config

import "golang.org/x/sys/windows/registry"

// systemLocale is the user's regional format, such as en-GB or sr-Latn-RS.
func systemLocale() string {
	key, err := registry.OpenKey(registry.CURRENT_USER, `Control Panel\International`, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	name, _, _ := key.GetStringValue("LocaleName") // the cage then keeps its own
	return name
}
