package rpc

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheTimeoutSparesALongUploadButNotASlowAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := Mux{}
		store.HandleStream(mux, func(_ context.Context, _ int, accept func(Nothing) *Conn) error {
			return AcceptUpload(accept(Nothing{}), func(content io.Reader) (size int64, err error) {
				for n := int64(1); n > 0; size += n {
					time.Sleep(time.Second / 2)
					n, _ = io.CopyN(io.Discard, content, ChunkSize)
				}
				return size, nil
			})
		})
		hang.HandleRaw(mux, func(_ context.Context, _ Nothing, conn *Conn) (err error) {
			for _, err = conn.Conn.Write(announce(Message, 1000)); err == nil; time.Sleep(time.Second) {
				_, err = conn.Conn.Write([]byte(" "))
			}
			return err
		})
		dial := piped(t, mux).WithTimeout(2 * time.Second)

		_, conn, err := store.Open(t.Context(), dial, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if size, err := Upload[int](t.Context(), conn, strings.NewReader(strings.Repeat("x", 8<<20))); size != 8<<20 || err != nil {
			t.Errorf("%d bytes arrived: %v", size, err)
		}
		began := time.Now()
		if _, err := hang.Call(t.Context(), dial, Nothing{}); !errors.Is(err, ErrTimeout) || time.Since(began) != 2*time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		time.Sleep(time.Minute) // for the handler to find its caller gone
	})
}
