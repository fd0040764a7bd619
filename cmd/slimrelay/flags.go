// The command line: its flags, its help, and the checks that need no hub and no key.

package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/internal/program"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
	"slimhub/internal/zen/keyexpr"
)

const defaultStream = "stream"

const usage = `Slimrelay carries data through slimhub hubs that cannot read it.

Usage:
  slimrelay keygen KEY_FILE
  slimrelay send --key KEY_FILE FILE|FOLDER
  slimrelay send --key KEY_FILE -                    standard input, as a stream
  slimrelay send --key KEY_FILE --subscribe KEYS     Zenoh samples, as a stream
  slimrelay recv --key KEY_FILE FOLDER               files, and a file for each stream
  slimrelay recv --key KEY_FILE -                    one stream, to standard output
  slimrelay recv --key KEY_FILE --publish KEYS       Zenoh samples

Example:
  slimrelay keygen relay.key
  slimrelay send --key relay.key photos
  slimrelay recv --key relay.key --until-drained copy

Exit status: 0 done, 1 failed or something is missing, 2 wrong usage.

Flags:
`

// onlyFor has the flags that one end takes and the other would ignore, with the verb of that end.
var onlyFor = map[string]string{
	"rate": "send", "subscribe": "send",
	"until-drained": "recv", "until-end": "recv", "give-up-after": "recv", "publish": "recv",
}

// A command is a checked command line.
type command struct {
	// answer is the text for --help or --version. If it is set, there is nothing else to do.
	answer string
	// verb is keygen, send or recv, and path is its argument, which is empty for Zenoh traffic.
	verb, path string

	keyFile, name, state            string
	hubs                            client.Options
	local                           bridge.Local
	bytesPerSecond, queueBytes      int64
	untilDrained, untilEnd, verbose bool
	giveUpAfter                     time.Duration
}

func parseCommand(args []string) (*command, error) {
	c := &command{}
	flags := pflag.NewFlagSet("slimrelay", pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	flags.StringVar(&c.keyFile, "key", "", "read the key from this `FILE`, which keygen wrote")
	flags.StringArrayVar(&c.hubs.Connect, "connect", nil, "connect to the hub or router at this `ENDPOINT`; repeatable (default "+zen.DefaultEndpoint+")")
	flags.StringVar(&c.hubs.ZenohConfigFile, "zenoh-config", "", "read Zenoh's settings, such as TLS or a password, from this JSON5 `FILE`")
	flags.StringSliceVar(&c.hubs.Hubs, "hub", nil, "use only the hub with this `ID`; repeatable")
	flags.StringVar(&c.name, "name", "", "call the stream by this `NAME` (default \""+defaultStream+"\"), or the source of a file or folder (default host:path)")
	rate := flags.String("rate", "0", "send at most this many `BYTES` a second, such as 500000 or 10MiB; 0 is no limit")
	flags.BoolVar(&c.untilDrained, "until-drained", false, "stop receiving once the hubs hold nothing for this receiver")
	flags.BoolVar(&c.untilEnd, "until-end", false, "stop receiving once one transfer or stream has come to its end")
	flags.DurationVar(&c.giveUpAfter, "give-up-after", time.Hour, "let a received stream wait this `TIME` for a chunk that may be only late, and then count it as lost")
	flags.Lookup("rate").DefValue, flags.Lookup("give-up-after").DefValue = "", "1h" // as the help shows them
	flags.StringVar(&c.state, "state", "", "keep the state and spool of recv - or recv --publish in this `FOLDER` (default under ~/.local/state/slimrelay)")
	subscribe := flags.StringArray("subscribe", nil, "send the Zenoh samples that match these `KEYS`; repeatable")
	queue := flags.String("queue", "8MiB", "let this many `BYTES` of subscribed samples wait for a hub before their publishers must wait")
	publish := flags.StringArray("publish", nil, "publish the received samples that lie within these `KEYS`; repeatable")
	flags.StringArrayVar(&c.local.Connect, "local-connect", nil, "connect to the local Zenoh programs at this `ENDPOINT`; repeatable")
	flags.StringArrayVar(&c.local.Listen, "local-listen", nil, "listen for the local Zenoh programs at this `ENDPOINT`; repeatable")
	flags.StringVar(&c.local.ConfigFile, "local-config", "", "read the settings of the local Zenoh session from this JSON5 `FILE`")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "also log hubs as they are found")
	help := flags.BoolP("help", "h", false, "show this help")
	showVersion := flags.Bool("version", false, "print the version")

	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error { return setOnce(flags, flag, value) })
	switch {
	case *help:
		return &command{answer: usage + program.FlagHelp(flags)}, nil
	case err != nil:
		return nil, err
	case *showVersion:
		return &command{answer: "slimrelay " + version + "\n"}, nil
	}
	c.verb, c.path, c.local.Keys = flags.Arg(0), flags.Arg(1), slices.Concat(*subscribe, *publish)
	c.bytesPerSecond, err = units.RAMInBytes(*rate)
	c.queueBytes, _ = units.RAMInBytes(*queue) // an error gives -1
	switch {
	case !slices.Contains([]string{"keygen", "send", "recv"}, c.verb):
		return nil, errors.New("the verb must be keygen, send or recv")
	case err != nil || c.bytesPerSecond < 0 || c.bytesPerSecond == 0 && strings.ContainsAny(*rate, "123456789"): // 0.5 must not mean no limit
		return nil, fmt.Errorf("--rate: %q is not a number of bytes, such as 500000 or 10MiB", *rate)
	case c.queueBytes <= 0:
		return nil, fmt.Errorf("--queue: %q is not a number of bytes, such as 64MiB", *queue)
	case flags.Changed("queue") && len(*subscribe) == 0:
		return nil, errors.New("--queue goes with --subscribe")
	case len(c.local.Keys) > 0 && (flags.NArg() > 1 || c.verb == "keygen"):
		return nil, errors.New("--subscribe and --publish take the place of a path")
	case len(c.local.Keys) == 0 && (flags.NArg() != 2 || c.path == ""):
		return nil, fmt.Errorf("%s takes one path", c.verb)
	case c.verb == "keygen":
		return c, nil
	}
	for _, name := range slices.Sorted(maps.Keys(onlyFor)) {
		if flags.Changed(name) && onlyFor[name] != c.verb {
			return nil, fmt.Errorf("--%s goes with %s", name, onlyFor[name])
		}
	}
	return c, errors.Join(c.checkFlags(), c.checkLocal())
}

// setOnce refuses a second value for a flag that holds only one, since the first would be ignored.
func setOnce(flags *pflag.FlagSet, flag *pflag.Flag, value string) error {
	_, repeatable := flag.Value.(pflag.SliceValue)
	given, before := flag.Changed, flag.Value.String()
	err := flags.Set(flag.Name, value)
	if err == nil && given && !repeatable && flag.Value.String() != before {
		return fmt.Errorf("--%s takes one value, and was given two", flag.Name)
	}
	return err
}

func (c *command) checkFlags() error {
	intoFolder := c.verb == "recv" && c.path != "" && c.path != "-"
	switch {
	case c.keyFile == "":
		return errors.New("--key is needed: slimrelay keygen makes one")
	case c.giveUpAfter < 0:
		return errors.New("--give-up-after cannot be negative")
	case intoFolder && (c.name != "" || c.state != ""):
		return errors.New("recv FOLDER takes every stream and keeps its state in FOLDER, so it has no use for --name or --state")
	}
	for _, id := range c.hubs.Hubs {
		if err := wire.CheckHubID(id); err != nil {
			return fmt.Errorf("--hub: %w", err)
		}
	}
	if c.name != "" {
		return format.CheckStreamName(c.name)
	}
	return nil
}

func (c *command) checkLocal() error {
	hasLocal := len(c.local.Connect)+len(c.local.Listen) > 0 || c.local.ConfigFile != ""
	if hasLocal != (len(c.local.Keys) > 0) {
		return errors.New("--subscribe and --publish go with --local-connect, --local-listen or --local-config")
	}
	for _, keys := range c.local.Keys {
		if err := keyexpr.Check(keys); err != nil {
			return fmt.Errorf("%q is not a key expression: %w", keys, err)
		}
	}
	if !hasLocal {
		return nil
	}
	_, err := zen.Check(c.local.Options(nil))
	return err
}
