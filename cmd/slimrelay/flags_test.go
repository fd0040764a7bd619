package main

import (
	"strings"
	"testing"
)

func TestWrongCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"--key=k":                                        "the verb must be",
		"send --key=k":                                   "takes one path",
		"send --key=k a b":                               "takes one path",
		"send --key=k - --rate=fast":                     "not a number of bytes",
		"send --key=k - --rate=0.5":                      "not a number of bytes",
		"send --key=k - --hub=a/b":                       "--hub:",
		"send --key=k - --name=a/b":                      "cannot name a stream",
		"send --key= -":                                  "--key is needed",
		"recv --key=k out --name=a":                      "no use for --name",
		"recv --key=k --subscribe=a":                     "--subscribe goes with send",
		"send --key=k --publish=a":                       "--publish goes with recv",
		"send --key=k --subscribe=a":                     "go with --local-connect",
		"send --key=k --subscribe=a//b --local-config=x": "not a key expression",
		"send --key=k --subscribe=a --queue=much":        "--queue: ",
		"send --key=k - --queue=1MiB":                    "--queue goes with --subscribe",
		"recv --key=k out --rate=1MiB":                   "--rate goes with send",
		"send --key=k - --until-end":                     "--until-end goes with recv",
		"send --key=k - --key=other":                     "only recv takes several",
		"follow --key=k --creds=c log":                   "only recv takes several",
		"follow --key=k":                                 "follow takes files",
		"follow --key=k log[":                            "syntax error in pattern",
		"follow --key=k log --name=a":                    "--name goes with send or recv",
		"follow --key=k log --linger=-1s":                "cannot be negative",
		"send --key=k in --linger=1s":                    "--linger goes with follow",
		"send --key=k in --remove":                       "--remove goes with --watch",
		"send --key=k in --watch --accept-loss":          "--accept-loss goes with --remove",
		"send --key=k in --watch --exclude=[":            "syntax error in pattern",
		"send --key=k - --watch":                         "--watch takes a folder",
		"recv --key=k out --spool=1MiB":                  "at least 16MiB",
		"recv --creds=c - --name=app.log":                "such as edge-1/app.log",
		"recv --creds=c - --name=../app.log":             "such as edge-1/app.log",
		"send --key=k - --name=a --name=b":               "--name takes one value",
	} {
		if _, err := parseCommand(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}

func TestAFlagMayComeAgainIfNothingIsLost(t *testing.T) {
	c, err := parseCommand(strings.Fields("recv out --key=k --key k -v --verbose --hub=a --hub=b --connect=tcp/a:1 --connect=tcp/b:1"))
	if err != nil || len(c.hubs.Hubs) != 2 || len(c.hubs.Connect) != 2 {
		t.Errorf("%+v, %v", c, err)
	}
}
