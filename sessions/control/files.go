package control

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"atelier/guest/rpc"
	"atelier/sessions/workspace/review"
)

// The methods for workspaces. All but Fork, SetLive and GiveConflict also work with no VM, through sessions.Connect.
const (
	Workspaces   Bulk[Nothing, review.Status]                 = "workspaces"
	Review       Bulk[review.Request, review.Review]          = "review"
	ShowCommit   Bulk[review.CommitRequest, []review.Change]  = "show-commit"
	Patch        Bulk[review.PatchRequest, []byte]            = "patch"
	MarkSeen     Bulk[review.SeenRequest, Nothing]            = "mark-seen"
	GiveConflict Bulk[review.ConflictRequest, review.Outcome] = "give-conflict"
	CopyOut      Bulk[review.CopyRequest, review.Copy]        = "copy-out"
	Apply        Bulk[review.Choice, review.Outcome]          = "apply"
	Discard      Bulk[review.Choice, review.Outcome]          = "discard"
	Undo         Bulk[review.Target, review.Outcome]          = "undo"
	Rollback     Bulk[review.Target, review.Outcome]          = "rollback"
	Past         Bulk[review.Target, review.Past]             = "past"
	Carry        Bulk[review.Target, review.Summary]          = "carry"
	Fork         Bulk[review.ForkRequest, review.Summary]     = "fork"
	SetLive      Bulk[review.LiveRequest, review.Summary]     = "set-live"
	Omissions    Bulk[Nothing, []review.Omission]             = "omissions"
	Include      Bulk[review.IncludeRequest, Nothing]         = "include"
)

// WorkspaceChoice names a workspace, or asks for a new one. The zero value is the main one.
type WorkspaceChoice struct {
	Name      string `json:"name,omitempty"`
	Fresh     bool   `json:"fresh,omitempty"`
	Throwaway bool   `json:"throwaway,omitempty"`
}

// Bulk is a method whose request and reply may be larger than a frame, and need not be UTF-8.
type Bulk[Request, Reply any] string

type parcel[T any] struct {
	Body  *T
	Error string
}

// Call makes one call.
func (m Bulk[Request, Reply]) Call(ctx context.Context, client Client, request Request) (reply Reply, err error) {
	_, stream, err := rpc.Method[Nothing, Nothing](m).Open(ctx, client, Nothing{})
	if err != nil {
		return reply, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	answer := parcel[Reply]{Body: &reply}
	if err = sendParcel(stream, request, nil); err == nil {
		err = gob.NewDecoder(stream).Decode(&answer)
	}
	if err != nil {
		return reply, fmt.Errorf("the workstation has gone: %w", err)
	} else if answer.Error != "" {
		return reply, errors.New(answer.Error)
	}
	return reply, nil
}

// Handle serves the method.
func (m Bulk[Request, Reply]) Handle(mux rpc.Mux, handler func(context.Context, Request) (Reply, error)) {
	rpc.Method[Nothing, Nothing](m).HandleStream(mux, func(ctx context.Context, _ Nothing, accept func(Nothing) *Stream) error {
		var request Request
		stream := accept(Nothing{})
		if err := gob.NewDecoder(stream).Decode(&parcel[Request]{Body: &request}); err != nil {
			return err
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer stream.OnHangUp(cancel)()
		reply, err := handler(ctx, request)
		return sendParcel(stream, reply, err)
	})
}

func sendParcel[T any](stream *Stream, body T, failure error) error {
	out := parcel[T]{Body: &body}
	if failure != nil {
		out = parcel[T]{Error: failure.Error()}
	}
	return gob.NewEncoder(stream).Encode(out)
}
