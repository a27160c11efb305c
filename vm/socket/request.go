package socket

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"atelier/vm"
)

const maxAnswer = 4 << 10

// Request sends JSON to a hypervisor's HTTP interface. Any answer but a 2xx is an error.
// It gives up when ctx ends, or after vm.AnswerTime. Each request has a connection of its own,
// so none waits for another, or reads another's late answer.
func Request(ctx context.Context, dir, name, method, path string, body any) error {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	err := exchange(ctx, dir, name, method, path, body)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("%s %s: %w", method, path, err)
}

func exchange(ctx context.Context, dir, name, method, path string, body any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	conn, err := Dial(ctx, dir, name)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswer)), request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("refused with %d: %s", response.StatusCode, bytes.TrimSpace(reason))
	}
	return nil
}

// Answers reports whether a process listens on a socket.
func Answers(ctx context.Context, dir, name string) bool {
	conn, err := Dial(ctx, dir, name)
	return err == nil && conn.Close() == nil
}
