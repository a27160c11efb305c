package config

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// systemLocale is the user's choice in System Settings, such as en_GB or zh-Hans_CN@currency=EUR.
var systemLocale = sync.OnceValue(func() string {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, "/usr/bin/defaults", "read", "-g", "AppleLocale").Output() // the cage then keeps its own
	return strings.TrimSpace(string(output))
})
