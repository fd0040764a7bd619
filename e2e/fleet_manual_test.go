// Running the manual's commands as they are written, with one folder standing for every machine.

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

// A manualShell runs blocks of the manual in a folder that has the examples and slimhub on its path.
type manualShell struct {
	t        *testing.T
	dir, etc string // etc stands for /etc/slimhub
	places   *strings.Replacer
	restart  func() // stands for `systemctl restart slimhub`
}

// newManualShell takes pairs of a place that the manual names, and the test's own.
func newManualShell(t *testing.T, places ...string) *manualShell {
	t.Helper()
	dir := t.TempDir()
	s := &manualShell{t: t, dir: dir, etc: filepath.Join(dir, "etc")}
	s.places = strings.NewReplacer(append(places, "/etc/slimhub", s.etc)...)
	for _, example := range []string{"access/mtls", "dial-out"} {
		for name, text := range cliFiles(t, "../examples/"+example) {
			cliWrite(t, filepath.Join(dir, "examples", example, name), []byte(s.places.Replace(string(text))))
		}
	}
	s.run("chmod +x examples/access/mtls/make-certs.sh; mkdir etc bin; ln -s '" + hubproc.Program(t) + "' bin/slimhub")
	return s
}

// certificatesPage is named from the folder of the guides, as every page is.
const certificatesPage = "../reference/certificates.md"

// manualBlocks returns the sh blocks between a heading of a page and the next heading.
func manualBlocks(t *testing.T, page, heading string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../docs/guides", page))
	_, section, found := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if !found || len(blocks) == 0 {
		t.Fatalf("%s has no commands under %q: %v", page, heading, err)
	}
	return blocks
}

func (s *manualShell) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", s.places.Replace(script))
	cmd.Dir, cmd.Env = s.dir, append(hubproc.Environ(), "PATH="+s.dir+"/bin:"+os.Getenv("PATH"))
	return cmd
}

// run fails the test unless every command succeeds, and returns what they printed.
func (s *manualShell) run(script string) (stdout string) {
	s.t.Helper()
	for i, part := range strings.Split(script, "systemctl restart slimhub\n") {
		if i > 0 {
			s.restart()
		}
		stdout += s.try(part).want(0).stdout
	}
	return stdout
}

func (s *manualShell) try(script string) cliResult {
	s.t.Helper()
	return cliRunCommand(s.t, s.command(script))
}

// start runs one command in the background.
func (s *manualShell) start(line string) *hubproc.Process {
	s.t.Helper()
	return hubproc.Spawn(s.t, s.command("exec "+line))
}
