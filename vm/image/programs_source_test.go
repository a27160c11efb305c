//go:build !prebuilt

package image

import (
	"runtime"
	"testing"
)

func TestAnotherGoBuildsTheGuestAgain(t *testing.T) {
	if ours := programsDigest(); ours != sourceDigest(runtime.Version()) || ours == sourceDigest("go1.0") {
		t.Error("the programs' digest does not follow Go's version")
	}
}
