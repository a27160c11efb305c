package equip

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/agents"
)

// homeRequest lists what one owner, such as a preset, puts in a workspace's home.
func homeRequest(workspace, owner string, files []agents.Copy) wire.HomeRequest {
	request := wire.HomeRequest{Workspace: workspace, Owner: owner}
	for _, file := range files {
		digest := sha256.Sum256(file.Content)
		if file.Reset {
			_, _ = rand.Read(digest[:]) // so the home's copy is never current
		}
		request.Files = append(request.Files, wire.HomeFile{
			Path: file.Path, Size: int64(len(file.Content)), Digest: fmt.Sprintf("%x-%t", digest[:12], file.Executable),
			Executable: file.Executable, Merge: file.Merge,
		})
	}
	return request
}

// homeHas reports whether fillHome would have nothing to send.
func (e *Equipment) homeHas(ctx context.Context, workspace, owner string, files []agents.Copy) (bool, error) {
	request := homeRequest(workspace, owner, files)
	request.Check = true
	stale, err := wire.FillHome.Call(ctx, e.w.Guest, request)
	return len(stale) == 0, err
}

// fillHome sends the files of which the home has no current copy.
func (e *Equipment) fillHome(ctx context.Context, workspace, owner string, files []agents.Copy) error {
	stale, guest, err := wire.FillHome.Open(ctx, e.w.Guest, homeRequest(workspace, owner, files))
	if err != nil {
		return err
	}
	defer guest.Close()
	var contents []io.Reader
	last := -1
	for _, i := range stale {
		if i <= last || i >= len(files) {
			return rpc.Violation("a call for a file that was not listed")
		}
		last = i
		contents = append(contents, bytes.NewReader(files[i].Content))
	}
	_, err = rpc.Upload[rpc.Nothing](ctx, guest, io.MultiReader(contents...))
	return err
}
