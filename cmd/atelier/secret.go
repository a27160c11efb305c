package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

type secretFlags struct{ json bool }

func secretCommand() *cobra.Command {
	var flags secretFlags
	command := &cobra.Command{
		Use:   "secret",
		Short: "List the stored secrets, or set or remove one",
		Long: "List the stored secrets, or set or remove one. A secret goes nowhere until it is bound to a\n" +
			"host, with --secret NAME@HOST or in your settings. A variable of the same name outranks it.",
		// The error of cobra.NoArgs would repeat the argument, which may be a secret's value.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("say `atelier secret set NAME` or `atelier secret remove NAME`")
			}
			return nil
		},
		RunE: withDirs(flags.run),
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	command.AddCommand(removeSecretCommand(), setSecretCommand())
	return command
}

func (f *secretFlags) run(_ context.Context, dirs config.Dirs, _ []string) error {
	secrets, err := dirs.Secrets()
	if err != nil {
		return err
	}
	if f.json {
		return printJSONArray(secrets)
	}
	if len(secrets) == 0 {
		say("no secret is stored; `atelier secret set NAME` stores one")
		return nil
	}
	table := [][]string{{"NAME", "KEPT IN"}}
	for _, secret := range secrets {
		table = append(table, []string{secret.Name, strings.TrimSpace(secret.Place + " " + shellquote.Join(secret.Command...))})
	}
	printTable(table)
	return nil
}

func removeSecretCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "Forget a stored secret",
		Args:    cobra.ExactArgs(1),
		RunE: withDirs(func(_ context.Context, dirs config.Dirs, args []string) error {
			if err := rule.CheckSecretName(args[0]); err != nil {
				return err
			}
			if err := dirs.RemoveSecret(args[0]); err != nil {
				return err
			}
			return recordForAll(dirs, "remove-secret", args[0], "")
		}),
	}
}

type setSecretFlags struct{ file bool }

func setSecretCommand() *cobra.Command {
	var flags setSecretFlags
	command := &cobra.Command{
		Use:     "set NAME [-- COMMAND...]",
		Short:   "Store a value from the keyboard or stdin, or name a command that prints it",
		Example: "  atelier secret set API_TOKEN\n  atelier secret set GH_TOKEN -- gh auth token",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
				return errors.New("give a name alone, and type or pipe the value: other programs can read arguments")
			}
			return rule.CheckSecretName(args[0])
		},
		RunE: withDirs(flags.run),
	}
	command.Flags().BoolVar(&flags.file, "file", false, "keep it in an owner-only file, not the OS keyring")
	return command
}

func (f *setSecretFlags) run(_ context.Context, dirs config.Dirs, args []string) error {
	name, command := args[0], args[1:]
	if len(command) > 0 {
		if err := dirs.StoreSecret(config.StoredSecret{Name: name, Place: config.InCommand, Command: command}, ""); err != nil {
			return err
		}
		return recordForAll(dirs, "set-secret", name, "from a command")
	}
	value, err := readSecret(name)
	if err != nil {
		return err
	}
	// Refuse a value that the gateway could not use.
	if _, err := egress.NewSecret(rule.Binding{Name: name}, value); err != nil {
		return err
	}
	place, err := f.store(dirs, name, value)
	if err != nil {
		return err
	}
	say("%s is kept in %s; bind it with --secret %[1]s@HOST", name, place)
	return recordForAll(dirs, "set-secret", name, "in "+place)
}

// store uses the owner-only file if --file asks for it, or if the OS keyring fails.
func (f *setSecretFlags) store(dirs config.Dirs, name, value string) (place string, err error) {
	if !f.file {
		err := dirs.StoreSecret(config.StoredSecret{Name: name, Place: config.InKeyring}, value)
		if err == nil {
			return "the OS keyring", nil
		}
		say("%v", err)
	}
	err = dirs.StoreSecret(config.StoredSecret{Name: name, Place: config.InFile}, value)
	return "the owner-only file " + dirs.SecretsFile(), err
}

func readSecret(name string) (string, error) {
	var value []byte
	var err error
	if isTerminal(os.Stdin) {
		fmt.Fprintf(os.Stderr, "Value of %s (not shown): ", name)
		value, err = term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(os.Stderr)
	} else {
		value, err = io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
	}
	const byteOrderMark = "\ufeff"
	return strings.TrimSpace(strings.TrimPrefix(string(value), byteOrderMark)), err
}
