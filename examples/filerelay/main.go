// Filerelay copies a folder through slimhub hubs that cannot read it.
//
//	filerelay keygen relay.key
//	filerelay send --key relay.key FOLDER
//	filerelay recv --key relay.key --until-drained COPY
//
// The sender cuts files into pieces and encrypts each under a blind id. Every
// piece says where it belongs, so the receiver keeps no state, and takes pieces
// in any order and any number of times.
//
// It is an example of package client, not a sync tool: it copies folders and
// regular files, never deletes, and writes in place. Let one version of a file
// arrive before you send the next.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"slimhub/client"
)

const usage = `Usage:
  filerelay keygen KEY_FILE
  filerelay send --key KEY_FILE FOLDER
  filerelay recv --key KEY_FILE FOLDER

`

var errUsage = errors.New("wrong usage: see filerelay --help")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "filerelay:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	keyFile := pflag.String("key", "", "the file that keygen wrote")
	connect := pflag.StringArray("connect", nil, "a hub or router, repeatable (default tcp/127.0.0.1:7447)")
	zenohConfig := pflag.String("zenoh-config", "", "a Zenoh JSON5 file, for TLS or a password")
	bytesPerSecond := pflag.Uint("rate", 0, "send: at most this many bytes a second (0 is no limit)")
	untilDrained := pflag.Bool("until-drained", false, "recv: stop once the hubs hold nothing")
	pflag.Usage = func() { fmt.Fprint(os.Stderr, usage, pflag.CommandLine.FlagUsages()) }
	pflag.Parse()

	verb, path := pflag.Arg(0), pflag.Arg(1)
	if pflag.NArg() == 2 && verb == "keygen" {
		return writeNewKey(path)
	}
	if pflag.NArg() != 2 || *keyFile == "" || verb != "send" && verb != "recv" {
		return errUsage
	}
	keys, err := readKeys(*keyFile)
	if err != nil {
		return err
	}
	options := client.Options{Connect: *connect, ZenohConfigFile: *zenohConfig, Log: slog.Default()}
	if verb == "send" {
		return sendFolder(ctx, options, keys, path, *bytesPerSecond)
	}
	return receiveFolder(ctx, client.ConsumerOptions{Options: options, UntilDrained: *untilDrained}, keys, path)
}
