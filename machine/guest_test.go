//go:build machine

// This file is the guest's side, and what all cases use: commands, waits, hubs and chunks.

package machine

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/client"
)

var bootSteps = flag.String("boot", "", "in the guest, the steps of this boot")

// patience bounds each wait, so that a case that fails can say why. It is far more than any needs.
const patience = 4 * time.Minute

func TestGuest(t *testing.T) {
	// The cases step the clock and erase disks, so the flag alone is not enough.
	kernelLine, _ := os.ReadFile("/proc/cmdline")
	if !slices.Contains(strings.Fields(string(kernelLine)), "systemd.setenv=BOOT="+*bootSteps) {
		t.Fatal("this runs only in the guest of make test-machine")
	}
	for _, c := range cases {
		for i, s := range c.steps {
			if name := stepName(c.name, i); slices.Contains(strings.Split(*bootSteps, ","), name) {
				if !s.noArchive && !exists("/usr/local/bin/slimhub") {
					follow(t, "Or install the archive")
				}
				t.Run(name, s.run)
			}
		}
	}
}

// follow runs the sh blocks under a heading of the install guide, as an ordinary user, and returns what they printed.
func follow(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("install.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	var script string
	for _, block := range strings.Split(section, "```sh\n")[1:] {
		commands, _, _ := strings.Cut(block, "```")
		script += commands
	}
	if script == "" {
		t.Fatalf("the guide has no commands under %q", heading)
	}
	const passphrase = "a passphrase"
	shell := exec.Command("bash", "-exo", "pipefail", "-c", script)
	shell.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	shell.Env = []string{"PATH=/usr/local/bin:/usr/bin", "PASSWORD=" + passphrase}
	shell.Stdin = strings.NewReader(passphrase + "\n")
	return output(t, shell)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// run returns what a command printed, and fails the test if the command fails.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	return output(t, exec.Command(name, args...))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, said)
	}
	return strings.TrimSpace(string(said))
}

func wantText(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// patient returns a context that ends with the test, or after patience.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// A process is a program that runs until it is stopped, or until the test ends.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	log string
}

func start(t *testing.T, name string, args ...string) *process {
	p := &process{t, exec.CommandContext(t.Context(), name, args...), filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.log)
	must(t, err)
	p.cmd.Stderr = log
	must(t, errors.Join(p.cmd.Start(), log.Close()))
	t.Cleanup(func() {
		_ = p.cmd.Wait() // the end of the test has killed it
		if t.Failed() {
			t.Logf("%s said:\n%s", p.cmd, p.said())
		}
	})
	return p
}

func (p *process) said() string {
	text, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(text)
}

func (p *process) stop() {
	p.t.Helper()
	must(p.t, errors.Join(p.cmd.Process.Signal(syscall.SIGTERM), p.cmd.Wait()))
}

// serve starts a hub outside systemd. It has the service's port, so only one hub runs at a time.
func serve(t *testing.T, dir string, flags ...string) *process {
	t.Helper()
	hub := start(t, "slimhub", append([]string{"serve", "--data-dir", dir, "--capacity=64MiB", "--ack-slots=4096", "--min-free=0"}, flags...)...)
	eventually(t, "the hub to start", func() bool {
		said := hub.said()
		if strings.Contains(said, "msg=stopped") {
			t.Fatal("the hub did not start")
		}
		return strings.Contains(said, "msg=ready")
	})
	return hub
}

// statusWhen waits for a status of the running hub that satisfies holds.
func statusWhen(t *testing.T, what string, holds func(client.HubStatus) bool) client.HubStatus {
	t.Helper()
	var hubs []client.HubStatus
	eventually(t, what, func() bool {
		hubs, _ = client.Status(t.Context(), client.Options{})
		return len(hubs) == 1 && holds(hubs[0])
	})
	return hubs[0]
}

func status(t *testing.T) client.HubStatus {
	t.Helper()
	return statusWhen(t, "the hub to answer", func(client.HubStatus) bool { return true })
}

// Chunks have numbers, from which their ids and bytes follow.
const chunkBytes = 7000

func idOf(n int) client.ID {
	id := client.ID{1}
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

func numberOf(id client.ID) int { return int(binary.BigEndian.Uint64(id[8:])) }

func payloadOf(n int) []byte { return randomBytes(n, chunkBytes) }

func randomBytes(seed, size int) (p []byte) {
	for random := rand.NewPCG(uint64(seed), 0); len(p) < size; {
		p = binary.LittleEndian.AppendUint64(p, random.Uint64())
	}
	return p[:size]
}

// numbers returns from, and those after it that are less than to.
func numbers(from, to int) (all []int) {
	for n := from; n < to; n++ {
		all = append(all, n)
	}
	return all
}

// send returns once the chunks are ACKed.
func send(ctx context.Context, options client.SenderOptions, chunks ...int) error {
	sender, err := client.NewSender(options)
	if err != nil {
		return err
	}
	for _, n := range chunks {
		if err := sender.Send(ctx, idOf(n), payloadOf(n)); err != nil {
			return errors.Join(err, sender.Close())
		}
	}
	return errors.Join(sender.Flush(ctx), sender.Close())
}

func mustSend(t *testing.T, chunks ...int) {
	t.Helper()
	must(t, send(patient(t), client.SenderOptions{}, chunks...))
}

// read checks the bytes of each pending chunk, and returns their arrival times. It confirms nothing.
func read(ctx context.Context) (map[int]time.Time, error) {
	arrivals := map[int]time.Time{}
	return arrivals, client.Consume(ctx, client.ConsumerOptions{NoConfirm: true, UntilDrained: true}, func(batch []client.Chunk) error {
		for _, c := range batch {
			if !bytes.Equal(c.Payload, payloadOf(numberOf(c.ID))) {
				return errors.New("a chunk came with the wrong bytes")
			}
			arrivals[numberOf(c.ID)] = c.Arrival
		}
		return nil
	})
}

// missing returns those of chunks that are not among arrivals.
func missing(arrivals map[int]time.Time, chunks []int) []int {
	return slices.DeleteFunc(slices.Clone(chunks), func(n int) bool { _, came := arrivals[n]; return came })
}

// wantHeld waits for a hub, and fails the test unless it can deliver each of chunks.
func wantHeld(t *testing.T, chunks ...int) map[int]time.Time {
	t.Helper()
	status(t)
	arrivals, err := read(patient(t))
	if lost := missing(arrivals, chunks); err != nil || len(lost) > 0 {
		t.Fatalf("%d of %d chunks did not come: %v, %v", len(lost), len(chunks), lost, err)
	}
	return arrivals
}
