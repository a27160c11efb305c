package config

// systemLocale is empty: on Linux a program with no variables has the C locale.
func systemLocale() string { return "" }
