//go:build machine

// This file has the cases of the Debian package, and of the units that a fleet adds.

package machine

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func installPackage(t *testing.T) {
	showJournalOnFailure(t)
	follow(t, "Install the package")
	if exists(stateDir) {
		t.Error("installing made a ring, before its size was chosen")
	}
	wantText(t, follow(t, "Start the service"), `data_dir = "`+stateDir+`"`)
	syscall.Sync()
	mustSend(t, chunksBeforeReset...)
}

func ringOutlivesThePackage(t *testing.T) {
	showJournalOnFailure(t)
	before, settings := status(t), run(t, "cat", settingsFile)

	// The later version differs only in its number, and in the settings that it would give a new node.
	run(t, "sh", "-ec", `dpkg-deb --raw-extract slimhub_*.deb later
		sed -i '/^Version/s/$/+1/' later/DEBIAN/control
		echo '# later' >>later/usr/share/slimhub/slimhub.toml
		dpkg-deb -Znone --build later later.deb
		dpkg --install later.deb`)
	if status(t).InstanceID == before.InstanceID || run(t, "cat", settingsFile) != settings {
		t.Error("an upgrade should restart the hub, and keep its settings")
	}
	wantHeld(t, chunksBeforeReset...)

	run(t, "dpkg", "--remove", "slimhub")
	if state := property(t, "ActiveState"); state != "inactive" || exists("/usr/bin/slimhub") || !exists(settingsFile) {
		t.Error("a removal should stop the hub, take its program and leave its settings. The unit is", state)
	}
	run(t, "dpkg", "--purge", "slimhub")
	if exists(settingsFile) {
		t.Error("a purge left the settings")
	}
	run(t, "dpkg", "--install", "later.deb")
	run(t, "systemctl", "start", "slimhub")
	wantHeld(t, chunksBeforeReset...)
}

// startFleet makes one machine a router, a node and the back end, each under its unit.
func startFleet(t *testing.T) {
	follow(t, "Install the package")
	output(t, exec.Command("sh", "-exc", `
		slimfleet init fleet --router 127.0.0.1:7450
		slimfleet add fleet edge-1 --role edge
		slimfleet add fleet office --role consumer
		cp -R fleet/router /etc/slimhub
		cp fleet/edge-1.creds /etc/slimhub/node.creds
		cp fleet/office.creds /etc/slimhub/consumer.creds
		chown -R slimhub /etc/slimhub/router /etc/slimhub/*.creds
		sed -i 's/^#creds = .*/creds = "node.creds"/; s/^#capacity = .*/capacity = "64MiB"/' /etc/slimhub/slimhub.toml
		mkdir -p /var/spool/camera /etc/systemd/system/slimrelay-follow.service.d
		printf '[Service]\nEnvironment="LOGS=/var/log/app*.log" "OPTIONS=--linger 0"\n' >/etc/systemd/system/slimrelay-follow.service.d/logs.conf
		install -m 640 -g adm /dev/null /var/log/app.log
		systemctl enable --now slimfleet slimhub slimrelay-follow slimrelay-watch@var-spool-camera slimrelay-recv`))
	wantCarried(t, "first")
	syscall.Sync()
}

func fleetIsBack(t *testing.T) { wantCarried(t, "second") }

// wantCarried adds a line to the node's log and a file to its folder, and waits for both at the back end.
func wantCarried(t *testing.T, word string) {
	showJournalOnFailure(t)
	run(t, "sh", "-c", `echo "$0" >>/var/log/app.log && echo "$0" >"/var/spool/camera/$0"`, word)
	eventually(t, "the line and the file to arrive", func() bool {
		same := func(source, name string) bool {
			want, _ := os.ReadFile(source)
			got, _ := os.ReadFile("/var/lib/slimrelay/data/edge-1/" + name)
			return len(want) > 0 && string(got) == string(want)
		}
		return same("/var/log/app.log", "app.log") && same("/var/spool/camera/"+word, word)
	})
}
