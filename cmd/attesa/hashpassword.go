package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxPasswordLength is all that bcrypt reads, in bytes.
const maxPasswordLength = 72

func newHashPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hash-password",
		Short: "Make a user's password_hash",
		Long: `Print the bcrypt hash of a password, for a user's password_hash.
On a terminal it asks twice and shows nothing. Otherwise it reads one line from standard input.`,
		Example: `  attesa hash-password
  attesa hash-password < gw1.password`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra's own message would quote the password
				return usageError("a password on the command line can be seen by others; type it at the prompt, or pipe it in")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			password, err := askPassword(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr())
			switch {
			case err != nil:
				return err
			case len(password) == 0:
				return usageError("the password is empty")
			case bytes.ContainsAny(password, "\r\n"):
				return usageError("the input has several lines; give one, the password")
			case len(password) > maxPasswordLength:
				return usageError("the password is longer than the %d bytes that bcrypt can take", maxPasswordLength)
			}
			hash, err := bcrypt.GenerateFromPassword(password, bcrypt.DefaultCost)
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", hash)
			}
			return err
		},
	}
}

func askPassword(ctx context.Context, stdin io.Reader, stderr io.Writer) ([]byte, error) {
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return promptTwice(ctx, int(file.Fd()), stderr)
	}
	text := transform.NewReader(stdin, unicode.BOMOverride(transform.Nop))
	line, err := readUnlessCancelled(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(text, 2*maxPasswordLength)) })
	if line, ok := bytes.CutSuffix(line, []byte("\n")); ok {
		return bytes.TrimSuffix(line, []byte("\r")), err
	}
	return line, err
}

func promptTwice(ctx context.Context, terminal int, stderr io.Writer) ([]byte, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(terminal, state) }() // or Ctrl-C would leave the echo off
	var typed [2][]byte
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(stderr, prompt)
		typed[i], err = readUnlessCancelled(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
		fmt.Fprintln(stderr)
		if err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(typed[0], typed[1]) {
		return nil, usageError("the two passwords differ")
	}
	return typed[0], nil
}
