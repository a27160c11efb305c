package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// The linker sets these in a release: where its bundle is, and the bundle's SHA-256.
var releaseURL, releaseSum string

const (
	maxDownload = 2 << 30
	stallTime   = time.Minute
)

// download imports the bundle at url unless cache has its images. Nothing of it is parsed until its sum is right.
func download(ctx context.Context, cache, url, sum string, progress Progress) error {
	if Present(cache) {
		return nil
	}
	spool := cached(filepath.Join(cache, "download"), progress)
	lock, err := spool.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if Present(cache) {
		return nil
	}
	bundle, err := os.Create(spool.Dir)
	if err != nil {
		return err
	}
	defer os.Remove(spool.Dir)
	defer bundle.Close()
	digest := sha256.New()
	if err := fetch(ctx, url, io.MultiWriter(bundle, digest), progress); err != nil {
		return fmt.Errorf("download the guest's images from %s: %w; try again, or get that file another way and run `atelier image import FILE`", url, err)
	}
	if found := hex.EncodeToString(digest.Sum(nil)); found != sum {
		return fmt.Errorf("%s has the SHA-256 %s, and this release was made with %s, so it was not used; "+
			"check whether a proxy changes downloads, or get the file another way and run `atelier image import FILE`", url, found, sum)
	}
	return Import(ctx, cache, io.NewSectionReader(bundle, 0, maxDownload), progress)
}

func fetch(ctx context.Context, url string, out io.Writer, progress Progress) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTime, func() { cancel(errors.New("the server has stopped sending")) })
	defer stalled.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	progress("downloading the guest's images")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d", response.StatusCode)
	}
	const piece = 64 << 10
	for got, tenths := int64(0), int64(0); max(got, response.ContentLength) <= maxDownload; got += piece {
		_, err := io.CopyN(out, response.Body, piece)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		stalled.Reset(stallTime)
		if size := response.ContentLength; size > 0 && got*10/size > tenths {
			tenths = got * 10 / size
			progress(fmt.Sprintf("downloading the guest's images: %d%% of %d MB", tenths*10, size/1e6))
		}
	}
	return errors.New("it is far larger than a bundle")
}
