package rpc

import (
	"context"
	"io"
)

// Upload sends all of content on an open call, and returns what AcceptUpload answers.
// If content cannot be read, the caller closes the connection, and the peer sees a stream cut short.
func Upload[Answer any](ctx context.Context, conn *Conn, content io.Reader) (Answer, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer reply[Answer]
	_, err := conn.ReadFrom(content)
	if err == nil {
		err = conn.CloseWrite()
	}
	if err == nil {
		err = conn.Receive(&answer)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil && answer.Error != "":
		err = RemoteError(answer.Error)
	}
	return answer.Body, err
}

// AcceptUpload passes what Upload sends to store, and answers with its result.
func AcceptUpload[Answer any](conn *Conn, store func(content io.Reader) (Answer, error)) error {
	body, err := store(conn)
	answer := reply[Answer]{Body: body}
	if err != nil {
		answer = reply[Answer]{Error: err.Error()}
	}
	// The sender reads no answer until it has sent everything.
	if _, err := io.Copy(io.Discard, conn); err != nil {
		return err
	}
	return conn.Send(answer)
}
