package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/image"
)

var imageCommand = add(setUpGroup, &cobra.Command{Use: "image"})

func init() {
	var arch string
	export := &cobra.Command{
		Use:     "export FILE",
		Short:   "Pack the guest's images for a computer that cannot build them, and print the file's SHA-256",
		Example: "  atelier image export --arch arm64 guest.tar.zst",
		RunE:    withBundle(func(ctx context.Context, cache, file string) error { return exportBundle(ctx, cache, arch, file) }),
	}
	export.Flags().StringVar(&arch, "arch", vm.GuestArch, "the other computer's `processor`: amd64, or arm64 for Apple silicon")
	imageCommand.AddCommand(export, &cobra.Command{
		Use:   "import FILE",
		Short: "Take the guest's images from a file that export made",
		Long:  "Take the guest's images from a file that export made.\nIt holds the guest's kernel and programs, so import only one that you trust.",
		RunE:  withBundle(importBundle),
	})
}

func withBundle(run func(ctx context.Context, cache, file string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one file, as in `%s guest.tar.zst`", cmd.CommandPath())
		}
		dirs, err := config.Locate()
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		return run(ctx, dirs.ImageCache(), args[0])
	}
}

func sayStep(step string) { say("%s", step) }

func exportBundle(ctx context.Context, cache, arch, file string) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists; remove it, or name another file", file)
	} else if err != nil {
		return err
	}
	digest := sha256.New()
	if err := errors.Join(image.Export(ctx, cache, arch, io.MultiWriter(out, digest), sayStep), out.Close()); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	_, err = fmt.Printf("%x  %s\n", digest.Sum(nil), filepath.Base(file))
	return err
}

func importBundle(ctx context.Context, cache, file string) error {
	bundle, err := os.Open(file)
	if err != nil {
		return err
	}
	defer bundle.Close()
	if err := image.Import(ctx, cache, bundle, sayStep); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	say("imported; a VM that is running keeps its images until `atelier stop`")
	return nil
}
