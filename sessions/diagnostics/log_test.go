package diagnostics

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"atelier/sessions/config"
)

func start(t *testing.T) config.Project {
	project, before := config.Project{State: t.TempDir()}, slog.Default()
	log := Start(project)
	t.Cleanup(func() {
		slog.SetDefault(before)
		_ = log.Close()
	})
	return project
}

func TestTheLogHoldsNoSecretAndNoEscape(t *testing.T) {
	project := start(t)
	Hide("tok")
	Hide(" tok\"en-1\n")
	slog.Warn("sent tok\"en-1", "error", errors.New("401 for tok\"en-1\x1b[2J"), "session", 7)
	text, err := os.ReadFile(LogFile(project))
	if want := `msg="sent [secret]" error="401 for [secret]\x1b[2J" session=7`; !strings.Contains(string(text), want) {
		t.Errorf("the log has %q: %v", text, err)
	}
}

func TestTheLogIsBounded(t *testing.T) {
	project := start(t)
	for range 2000 {
		slog.Info("flood", "text", strings.Repeat("x", 100_000))
	}
	size := func() (total int64) {
		files, _ := os.ReadDir(project.State)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				total += info.Size()
			}
		}
		return total
	}
	// Old files are removed in the background.
	for deadline := time.Now().Add(time.Minute); size() > 2*maxMegabytes<<20; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the log takes %d bytes", size())
		}
	}
}

func TestACrashOutlastsTheNextStarts(t *testing.T) {
	project := config.Project{State: t.TempDir()}
	for _, written := range []string{"panic: old", "panic: new", "", ""} {
		stderr, err := CreateCrashFile(project)
		check(t, err)
		_, err = stderr.WriteString(written)
		check(t, errors.Join(err, stderr.Close()))
	}
	if kept, err := os.ReadFile(latestCrash(project)); string(kept) != "panic: new" {
		t.Errorf("the report would have %q: %v", kept, err)
	}
}
