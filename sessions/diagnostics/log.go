// Package diagnostics keeps the workstation's log, which is for finding out why Atelier itself
// failed. What agents did is in the journal.
//
// Code logs through log/slog's default logger. It names sessions by id, and leaves out commands,
// environments, requests and file contents.
package diagnostics

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gopkg.in/natefinch/lumberjack.v2"

	"atelier/sessions/config"
	"atelier/sessions/escape"
)

const (
	// The log is two files of at most this size: the present one and the one before.
	maxMegabytes = 1
	maxValue     = 2000
)

// LogFile is the path of a project's present log.
func LogFile(project config.Project) string { return filepath.Join(project.State, "workstation.log") }

// CrashFile is where the last workstation's stderr went. It has the failure that ended it, if any.
func CrashFile(project config.Project) string {
	return filepath.Join(project.State, "workstation.stderr")
}

// EarlierCrashFile is the last CrashFile before the present one that had anything in it.
func EarlierCrashFile(project config.Project) string { return CrashFile(project) + ".1" }

// CreateCrashFile opens the stderr of a new workstation. Most people try again before they report
// a crash, so what the last one wrote is kept.
func CreateCrashFile(project config.Project) (*os.File, error) {
	if info, err := os.Stat(CrashFile(project)); err == nil && info.Size() > 0 {
		_ = os.Rename(CrashFile(project), EarlierCrashFile(project)) // no reason to refuse the start
	}
	return os.OpenFile(CrashFile(project), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
}

// Start sends the default logger's records to the project's log, until the result is closed.
func Start(project config.Project) io.Closer {
	file := &lumberjack.Logger{Filename: LogFile(project), MaxSize: maxMegabytes, MaxBackups: 1}
	slog.SetDefault(slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{ReplaceAttr: clean})))
	return file
}

// hidden holds the secrets, longest first: one may be a part of another.
var hidden struct {
	sync.RWMutex
	secrets []string
}

// Hide keeps a value out of the log, should an error ever quote it.
func Hide(secret string) {
	secret = strings.TrimSpace(secret)
	hidden.Lock()
	defer hidden.Unlock()
	if secret != "" && !slices.Contains(hidden.secrets, secret) {
		hidden.secrets = append(hidden.secrets, secret)
		slices.SortFunc(hidden.secrets, func(a, b string) int { return len(b) - len(a) })
	}
}

// clean bounds each text, and takes the secrets out of it.
func clean(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind != slog.KindString && kind != slog.KindAny {
		return attr
	}
	text := fmt.Sprint(attr.Value.Any())
	hidden.RLock()
	defer hidden.RUnlock()
	for _, secret := range hidden.secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return slog.String(attr.Key, escape.Clip(text, maxValue))
}
