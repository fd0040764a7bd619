// The command line: its flags, its help, and the checks that need no hub and no key.

package main

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/internal/creds"
	"slimhub/internal/program"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
	"slimhub/internal/zen/keyexpr"
)

const (
	defaultStream = "stream"
	// spoolBytesMin has room for the largest sample.
	spoolBytesMin = 2 * format.SampleBytesMax
)

const usage = `Slimrelay carries data through slimhub hubs that cannot read it.

Usage:
  slimrelay keygen KEY_FILE
  slimrelay follow --key KEY_FILE FILE|GLOB...       logs as they grow, each line once
  slimrelay send --key KEY_FILE FILE|FOLDER
  slimrelay send --key KEY_FILE --watch FOLDER       whatever is new or changed, from now on
  slimrelay send --key KEY_FILE -                    standard input, as a stream
  slimrelay send --key KEY_FILE --subscribe KEYS     Zenoh samples, as a stream
  slimrelay recv --key KEY_FILE FOLDER               files, and a file for each stream
  slimrelay recv --key KEY_FILE -                    one stream, to standard output
  slimrelay recv --key KEY_FILE --publish KEYS       Zenoh samples
  slimrelay status [FOLDER]                          how far a relay is, and what is missing

In a fleet, --creds takes the place of --key, and each node gets a folder of its own.

Example:
  slimrelay keygen relay.key
  slimrelay send --key relay.key photos
  slimrelay recv --key relay.key --until-drained copy

Exit status: 0 done, 1 failed or something is missing, 2 wrong usage.

Flags:
`

// onlyFor has the flags that some uses would ignore, with the verbs and flags of those that do not.
var onlyFor = map[string][]string{
	"rate": {"send", "follow"}, "subscribe": {"send"}, "watch": {"send"}, "name": {"send", "recv"}, "json": {"status"},
	"linger": {"follow", "send -", "--subscribe"}, "queue": {"--subscribe"},
	"quiet": {"--watch"}, "exclude": {"--watch"}, "remove": {"--watch"}, "accept-loss": {"--remove"},
	"until-drained": {"recv"}, "until-end": {"recv"}, "give-up-after": {"recv"}, "publish": {"recv"}, "spool": {"recv"},
	"local-connect": {"send", "recv"}, "local-listen": {"send", "recv"}, "local-config": {"send", "recv"},
}

// takes reports whether the help for a verb shows a flag. With no verb it shows all.
func takes(verb, flag string) bool {
	switch verb {
	case "status":
		return flag == "json" || flag == "state"
	case "follow", "send", "recv":
		return onlyFor[flag] == nil || slices.ContainsFunc(onlyFor[flag], func(use string) bool { return use == verb || verb == "send" && use[0] == '-' })
	}
	return true
}

// A command is a checked command line.
type command struct {
	// answer is the text for --help or --version. If it is set, there is nothing else to do.
	answer string
	verb   string
	// paths are the verb's arguments, and path is the first. There is none for Zenoh traffic.
	paths []string
	path  string

	name, state                            string
	keyFiles, credsFiles, exclude          []string
	hubs                                   client.Options
	local                                  bridge.Local
	bytesPerSecond, queueBytes, spoolBytes int64
	untilDrained, untilEnd, verbose        bool
	watch, remove, acceptLoss, json        bool
	giveUpAfter, linger, quiet             time.Duration
}

func parseCommand(args []string) (*command, error) {
	c := &command{}
	flags := pflag.NewFlagSet("slimrelay", pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	flags.StringArrayVar(&c.keyFiles, "key", nil, "read the key from this `FILE`, which keygen wrote; repeatable for recv")
	flags.StringArrayVar(&c.credsFiles, "creds", nil, "seal with this edge's `FILE` from slimfleet, or connect and open with this consumer's; repeatable for recv")
	flags.StringArrayVar(&c.hubs.Connect, "connect", nil, "connect to the hub or router at this `ENDPOINT`; repeatable (default "+zen.DefaultEndpoint+")")
	flags.StringVar(&c.hubs.ZenohConfigFile, "zenoh-config", "", "read Zenoh's settings, such as TLS or a password, from this JSON5 `FILE`")
	flags.StringSliceVar(&c.hubs.Hubs, "hub", nil, "use only the hub with this `ID`; repeatable")
	flags.StringVar(&c.name, "name", "", "call the stream by this `NAME` (default \""+defaultStream+"\"), or the source of a file or folder (default host:path)")
	rate := flags.String("rate", "0", "send at most this many `BYTES` a second before they are compressed, such as 500000 or 10MiB; 0 is no limit")
	flags.DurationVar(&c.linger, "linger", 0, "let a line wait this `TIME` for others to share its chunk (default 1s for follow, else 100ms)")
	flags.BoolVar(&c.watch, "watch", false, "keep sending what is new or changed in the folder")
	flags.DurationVar(&c.quiet, "quiet", 2*time.Second, "send a watched file only once it has not changed for this `TIME`")
	flags.StringArrayVar(&c.exclude, "exclude", nil, "pass over the watched files and folders whose name or path matches this `PATTERN`; repeatable")
	flags.BoolVar(&c.remove, "remove", false, "delete each watched file once hubs have all of it")
	flags.BoolVar(&c.acceptLoss, "accept-loss", false, "let --remove rely on a hub that may evict or expire chunks")
	flags.BoolVar(&c.untilDrained, "until-drained", false, "stop receiving once the hubs hold nothing for this receiver")
	flags.BoolVar(&c.untilEnd, "until-end", false, "stop receiving once one transfer or stream has come to its end")
	flags.DurationVar(&c.giveUpAfter, "give-up-after", time.Hour, "let a received stream wait this `TIME` for a chunk that may be only late, and then count it as lost")
	spool := flags.String("spool", "1GiB", "keep at most this many `BYTES` of one node's streams waiting for their turn, and leave the rest on the hubs")
	flags.Lookup("rate").DefValue, flags.Lookup("give-up-after").DefValue = "", "1h" // as the help shows them
	flags.StringVar(&c.state, "state", "", "keep the state in this `FOLDER` (default under ~/.local/state/slimrelay); recv FOLDER keeps it there instead")
	subscribe := flags.StringArray("subscribe", nil, "send the Zenoh samples that match these `KEYS`; repeatable")
	queue := flags.String("queue", "8MiB", "let this many `BYTES` of subscribed samples wait for a hub before their publishers must wait")
	publish := flags.StringArray("publish", nil, "publish the received samples that lie within these `KEYS`; repeatable")
	flags.StringArrayVar(&c.local.Connect, "local-connect", nil, "connect to the local Zenoh programs at this `ENDPOINT`; repeatable")
	flags.StringArrayVar(&c.local.Listen, "local-listen", nil, "listen for the local Zenoh programs at this `ENDPOINT`; repeatable")
	flags.StringVar(&c.local.ConfigFile, "local-config", "", "read the settings of the local Zenoh session from this JSON5 `FILE`")
	flags.BoolVar(&c.json, "json", false, "print the status as JSON")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "also log hubs as they are found")
	help := flags.BoolP("help", "h", false, "show this help")
	showVersion := flags.Bool("version", false, "print the version")

	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error { return setOnce(flags, flag, value) })
	switch {
	case *help:
		flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !takes(flags.Arg(0), flag.Name) })
		return &command{answer: usage + program.FlagHelp(flags)}, nil
	case err != nil:
		return nil, err
	case *showVersion:
		return &command{answer: "slimrelay " + version + "\n"}, nil
	}
	c.verb, c.path, c.local.Keys = flags.Arg(0), flags.Arg(1), slices.Concat(*subscribe, *publish)
	c.paths = flags.Args()[min(1, flags.NArg()):]
	c.spoolBytes, _ = units.RAMInBytes(*spool) // an error gives -1
	c.bytesPerSecond, err = units.RAMInBytes(*rate)
	c.queueBytes, _ = units.RAMInBytes(*queue) // an error gives -1
	switch {
	case !slices.Contains([]string{"keygen", "follow", "send", "recv", "status"}, c.verb):
		return nil, errors.New("the verb must be keygen, follow, send, recv or status")
	case err != nil || c.bytesPerSecond < 0 || c.bytesPerSecond == 0 && strings.ContainsAny(*rate, "123456789"): // 0.5 must not mean no limit
		return nil, fmt.Errorf("--rate: %q is not a number of bytes, such as 500000 or 10MiB", *rate)
	case c.queueBytes <= 0:
		return nil, fmt.Errorf("--queue: %q is not a number of bytes, such as 64MiB", *queue)
	case c.spoolBytes < spoolBytesMin:
		return nil, fmt.Errorf("--spool: %q is not a number of bytes of at least 16MiB", *spool)
	case len(c.local.Keys) > 0 && (flags.NArg() > 1 || c.verb == "keygen"):
		return nil, errors.New("--subscribe and --publish take the place of a path")
	case c.verb == "follow" && (len(c.paths) == 0 || slices.Contains(c.paths, "") || slices.Contains(c.paths, "-")):
		return nil, errors.New("follow takes files or quoted patterns")
	case c.verb == "follow", c.verb == "status" && len(c.paths) == 0:
	case len(c.local.Keys) == 0 && (len(c.paths) != 1 || c.path == ""):
		return nil, fmt.Errorf("%s takes one path", c.verb)
	case c.verb == "keygen":
		return c, nil
	}
	uses := map[string]bool{c.verb: true, c.verb + " " + c.path: true, "--subscribe": len(*subscribe) > 0, "--watch": c.watch, "--remove": c.remove}
	for _, name := range slices.Sorted(maps.Keys(onlyFor)) {
		if flags.Changed(name) && !slices.ContainsFunc(onlyFor[name], func(use string) bool { return uses[use] }) {
			return nil, fmt.Errorf("--%s goes with %s", name, strings.Join(onlyFor[name], " or "))
		}
	}
	if c.verb == "status" {
		return c, nil
	}
	if !flags.Changed("linger") {
		c.linger = 100 * time.Millisecond
		if c.verb == "follow" {
			c.linger = time.Second
		}
	}
	c.keyFiles = slices.Compact(c.keyFiles)
	if len(c.credsFiles) > 0 {
		c.hubs.CredsFile = c.credsFiles[0]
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
	keys := slices.Concat(c.keyFiles, c.credsFiles)
	switch {
	case len(keys) == 0 || slices.Contains(keys, ""):
		return errors.New("--key is needed, which slimrelay keygen makes, or else --creds")
	case len(keys) > 1 && c.verb != "recv":
		return errors.New("a sender takes one --key or one --creds, and only recv takes several")
	case min(c.giveUpAfter, c.linger, c.quiet) < 0:
		return errors.New("--give-up-after, --linger and --quiet cannot be negative")
	case c.watch && (c.path == "" || c.path == "-"):
		return errors.New("--watch takes a folder")
	case intoFolder && (c.name != "" || c.state != ""):
		return errors.New("recv FOLDER takes every stream and keeps its state in FOLDER, so it has no use for --name or --state")
	}
	for _, id := range c.hubs.Hubs {
		if err := wire.CheckHubID(id); err != nil {
			return fmt.Errorf("--hub: %w", err)
		}
	}
	for _, pattern := range slices.Concat(c.exclude, c.paths) {
		if _, err := path.Match(pattern, ""); err != nil && (c.verb == "follow" || slices.Contains(c.exclude, pattern)) {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	if c.verb == "recv" && len(c.credsFiles) > 0 && !intoFolder {
		node, name, _ := strings.Cut(c.name, "/")
		if creds.CheckName(node) != nil || format.CheckStreamName(name) != nil {
			return errors.New("with --creds, recv needs a --name that says whose stream it is, such as edge-1/app.log")
		}
	} else if c.name != "" {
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
