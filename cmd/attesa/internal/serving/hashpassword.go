package serving

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/term"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/base/textfile"
)

// maxPasswordLength is all that bcrypt reads, in bytes.
const maxPasswordLength = 72

// maxPasswordInput leaves room for blank lines, and for seeing that a password is too long.
const maxPasswordInput = 4096

// NewHashPasswordCommand returns "attesa hash-password".
func NewHashPasswordCommand() *cobra.Command {
	var generate bool
	cmd := &cobra.Command{
		Use:   "hash-password",
		Short: "Make a user's password_hash",
		Long: `Print the bcrypt hash of a password, for a user's password_hash.
On a terminal it asks twice and shows nothing. Otherwise it reads one line from standard input.
With --generate it makes the password too, and prints it on the line above its hash.`,
		Example: `  attesa hash-password
  attesa hash-password < gw1.password
  attesa hash-password --generate`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra's own message would quote the password
				return exit.UsageError("a password on the command line can be seen by others; " +
					"type it at the prompt, or pipe it in")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if generate {
				password, hash := access.Generate()
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n%s\n", password, hash)
				return err
			}
			password, err := askPassword(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return printHash(cmd.OutOrStdout(), password)
		},
	}
	cmd.Flags().BoolVar(&generate, "generate", false, "print a random password, and then a hash that is quick to check")
	return cmd
}

func printHash(stdout io.Writer, password []byte) error {
	switch {
	case len(password) == 0:
		return exit.UsageError("the password is empty")
	case bytes.ContainsAny(password, "\r\n"):
		return exit.UsageError("the input has several lines; give one, the password")
	case len(password) > maxPasswordLength:
		return exit.UsageError("the password is longer than the %d bytes that bcrypt can take", maxPasswordLength)
	}
	hash, err := bcrypt.GenerateFromPassword(password, bcrypt.DefaultCost)
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\n", hash)
	}
	return err
}

func askPassword(ctx context.Context, stdin io.Reader, stderr io.Writer) ([]byte, error) {
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return promptTwice(ctx, int(file.Fd()), stderr)
	}
	piped, err := terminal.ReadUnlessCancelled(ctx, func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(stdin, maxPasswordInput))
	})
	if err != nil {
		return nil, err
	}
	line, err := textfile.Decode(piped)
	return bytes.TrimRight(line, "\r\n"), err
}

func promptTwice(ctx context.Context, fd int, stderr io.Writer) ([]byte, error) {
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(fd, state) }() // or Ctrl-C would leave the echo off
	var typed [2][]byte
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(stderr, prompt)
		typed[i], err = terminal.ReadUnlessCancelled(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
		fmt.Fprintln(stderr)
		if err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(typed[0], typed[1]) {
		return nil, exit.UsageError("the two passwords differ")
	}
	return typed[0], nil
}
