package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/image"
)

// withBundle makes an action of a function that takes the image cache and one bundle file.
func withBundle(run func(ctx context.Context, cache, file string) error) action {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one file, as in `%s guest.tar.zst`", cmd.CommandPath())
		}
		dirs, err := config.Locate()
		if err != nil {
			return err
		}
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		return run(ctx, dirs.ImageCache(), args[0])
	}
}

type exportImagesFlags struct{ arch string }

func exportImagesCommand() *cobra.Command {
	var flags exportImagesFlags
	command := &cobra.Command{
		Use:     "export FILE",
		Short:   "Pack the guest's images for a computer that cannot build them, and print the file's SHA-256",
		Example: "  atelier image export --arch arm64 guest.tar.zst",
		RunE:    withBundle(flags.run),
	}
	command.Flags().StringVar(&flags.arch, "arch", vm.GuestArch, "the other computer's `processor`: amd64, or arm64 for Apple silicon")
	return command
}

func (f *exportImagesFlags) run(ctx context.Context, cache, file string) error {
	out, err := createNew(file, 0o644)
	if err != nil {
		return err
	}
	digest := sha256.New()
	exportErr := image.Export(ctx, cache, f.arch, io.MultiWriter(out, digest), sayText)
	if err := errors.Join(exportErr, out.Close()); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	_, err = fmt.Printf("%x  %s\n", digest.Sum(nil), filepath.Base(file))
	return err
}

func importImagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Take the guest's images from a file that export made",
		Long:  "Take the guest's images from a file that export made.\nIt holds the guest's kernel and programs, so import only one that you trust.",
		RunE:  withBundle(importImages),
	}
}

func importImages(ctx context.Context, cache, file string) error {
	bundle, err := os.Open(file)
	if err != nil {
		return err
	}
	defer bundle.Close()
	if err := image.Import(ctx, cache, bundle, sayText); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	say("imported; a VM that is running keeps its images until `atelier stop`")
	return nil
}
