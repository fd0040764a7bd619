// This file puts one survey of the hubs into words: the tables of status, and each hub's problems.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/wire"
)

const (
	watchColumns = 80
	// renewalNotice is how long before its expiry a certificate is pointed out.
	renewalNotice = 30 * 24 * time.Hour
)

var errSharedID = errors.New("two hubs have this id; give each its own --hub-id")

type survey struct {
	hubs     []fleet.Hub // sorted by id
	absences []fleet.Absence
	takenAt  time.Time
}

func takeSurvey(ctx context.Context, f *fleet.Fleet) survey {
	hubs, absences := f.Survey(ctx)
	return survey{hubs, absences, time.Now()}
}

func (s survey) statuses() []wire.Status {
	statuses := []wire.Status{} // [] in JSON, and not null
	for _, h := range s.hubs {
		statuses = append(statuses, h.Status)
	}
	return statuses
}

// reason is on one line, and free of control characters that a peer may have sent.
func reason(a fleet.Absence) string {
	text := settings.Printable(strings.Join(strings.Fields(a.Reason.Error()), " "))
	text = strings.TrimPrefix(text, "connect to "+a.Endpoint+": ") // the row names it already
	if a.HubID != "" && a.Endpoint != "" {
		return a.Endpoint + ": " + text
	}
	return text
}

// absenceError has a line for each absence, and is nil if there is none.
func (s survey) absenceError() error {
	var lines []error
	if len(s.hubs) == 0 {
		lines = append(lines, client.ErrNoHub)
	}
	for _, a := range s.absences {
		lines = append(lines, fmt.Errorf("%s: %s", a.Name(), reason(a)))
	}
	return errors.Join(lines...)
}

func (s survey) warnOfAbsences() {
	for _, a := range s.absences {
		printErr("slimhub: " + a.Name() + ": " + reason(a) + "\n")
	}
}

// askEach goes on past a hub that fails, and returns an error for each such hub and each absence.
// It passes over hubs that share an id, since a request to one could reach both.
func (s survey) askEach(ask func(fleet.Hub) error) error {
	errs := []error{s.absenceError()}
	for i, h := range s.hubs {
		err := errSharedID
		if !s.sharesID(i) {
			err = ask(h)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", h.HubID, err))
		}
	}
	return errors.Join(errs...)
}

func (s survey) sharesID(i int) bool {
	id := s.hubs[i].HubID
	return i > 0 && s.hubs[i-1].HubID == id || i+1 < len(s.hubs) && s.hubs[i+1].HubID == id
}

// problems says what fails the check for the hub at index i.
func (s survey) problems(i int) []string {
	h, problems := s.hubs[i], []string{}
	switch {
	case h.Draining:
		problems = append(problems, "is draining, and refuses new chunks")
	case h.Level == wire.Critical:
		problems = append(problems, "is Critical, and refuses new chunks")
	}
	if h.Stalled {
		problems = append(problems, "its disk does not answer, so no chunk is ACKed")
	}
	if h.UplinksUp < h.Uplinks {
		problems = append(problems, "an uplink is down: "+settings.Printable(h.UplinkProblem))
	}
	if left, ok := s.certificateLeft(h); ok && left <= 0 {
		problems = append(problems, "its certificate expired "+age(-left.Seconds())+" ago")
	}
	if s.sharesID(i) {
		problems = append(problems, errSharedID.Error()+" (this one is at "+h.Endpoint+")")
	}
	return problems
}

func (s survey) certificateLeft(h fleet.Hub) (left time.Duration, hasOne bool) {
	return time.Unix(h.CertificateExpiresAtS, 0).Sub(s.takenAt), h.CertificateExpiresAtS != 0
}

// A finding is an element of what status --check --json prints. An absence has no status.
type finding struct {
	HubID    string   `json:"hub_id,omitempty"`
	Endpoint string   `json:"endpoint,omitempty"`
	Problems []string `json:"problems"`
	*wire.Status
}

func (v finding) name() string { return cmp.Or(v.HubID, v.Endpoint) }

func (s survey) findings() (findings []finding) {
	for i, h := range s.hubs {
		findings = append(findings, finding{h.HubID, h.Endpoint, s.problems(i), &h.Status})
	}
	for _, a := range s.absences {
		findings = append(findings, finding{a.HubID, a.Endpoint, []string{reason(a)}, nil})
	}
	return findings
}

func (s survey) table() string {
	return s.format("HUB LEVEL FILL CAPACITY PENDING SIZE OLDEST CONSUMER LOST UPTIME LINKS UPLINKS CERT", survey{}, 0)
}

func (s survey) watchTable(earlier survey) string {
	return s.format("HUB LEVEL FILL PENDING OLDEST CONSUMER LOST IN/s OUT/s", earlier, watchColumns)
}

// format gives a row for each hub and absence, and under them a line for each problem.
func (s survey) format(header string, earlier survey, columnsMax int) string {
	rows := [][]string{strings.Fields(header)}
	var notes strings.Builder
	for i, h := range s.hubs {
		cells := s.cells(h)
		cells["IN/s"], cells["OUT/s"] = earlier.ratesUntil(h)
		var row []string
		for _, column := range rows[0] {
			row = append(row, cmp.Or(cells[column], "-"))
		}
		rows = append(rows, row)

		remarks := s.problems(i)
		if left, ok := s.certificateLeft(h); ok && left > 0 && left < renewalNotice {
			remarks = append(remarks, "its certificate expires in "+age(left.Seconds()))
		}
		for _, remark := range remarks {
			notes.WriteString(wrap(h.HubID+": "+remark, columnsMax))
		}
	}
	for _, a := range s.absences {
		rows = append(rows, []string{a.Name(), "Absent", reason(a)})
	}
	text := formatTable(rows, columnsMax)
	if notes.Len() > 0 {
		text += "\n" + notes.String()
	}
	return text
}

// cells has a hub's figures by column, without those that do not apply to it.
func (s survey) cells(h fleet.Hub) map[string]string {
	cells := map[string]string{
		"HUB":      h.HubID,
		"LEVEL":    string(h.Level),
		"FILL":     fmt.Sprintf("%d%%", h.UsagePct),
		"CAPACITY": units.BytesSize(float64(h.CapacityBytes)),
		"PENDING":  fmt.Sprint(h.PendingChunks),
		"SIZE":     units.BytesSize(float64(h.PendingBytes)),
		"CONSUMER": "no",
		"LOST":     fmt.Sprint(h.EvictedTotal + h.ExpiredTotal + h.CorruptTotal + h.DroppedTotal),
		"UPTIME":   age(h.UptimeS),
	}
	switch {
	case h.Stalled:
		cells["LEVEL"] = "Stalled"
	case h.Draining:
		cells["LEVEL"] = "Draining"
	}
	if h.PendingChunks > 0 {
		running, real := age(h.OldestPendingAgeS), age(h.OldestPendingRealAgeS)
		cells["OLDEST"] = running
		if h.OldestPendingRealAgeS >= h.OldestPendingAgeS+1 && real != running {
			cells["OLDEST"] += "(" + real + ")"
		}
	}
	// A worker that shares the load subscribes to nothing: it is waiting for chunks, or holds some.
	if h.ConsumerMatched || h.WaitingTakes > 0 || h.InFlightChunks > 0 {
		cells["CONSUMER"] = "yes"
	}
	if h.Connections > 0 { // an older hub does not say
		cells["LINKS"] = fmt.Sprint(h.Connections)
	}
	if h.Uplinks > 0 {
		cells["UPLINKS"] = fmt.Sprintf("%d/%d", h.UplinksUp, h.Uplinks)
	}
	if left, ok := s.certificateLeft(h); ok && left > 0 {
		cells["CERT"] = age(left.Seconds())
	} else if ok {
		cells["CERT"] = "expired"
	}
	return cells
}

// ratesUntil gives the chunks stored and confirmed each second since this survey, by the hub's own
// clock. A hub that is new, or has restarted, has none yet.
func (s survey) ratesUntil(now fleet.Hub) (in, out string) {
	i := slices.IndexFunc(s.hubs, func(h fleet.Hub) bool { return h.RingID == now.RingID && h.InstanceID == now.InstanceID })
	if i < 0 {
		return "", ""
	}
	then := s.hubs[i]
	seconds := now.UptimeS - then.UptimeS
	if seconds <= 0 || now.StoredTotal < then.StoredTotal || now.ConfirmedTotal < then.ConfirmedTotal {
		return "", ""
	}
	rate := func(count uint64) string { return fmt.Sprintf("%.0f", float64(count)/seconds) }
	return rate(now.StoredTotal - then.StoredTotal), rate(now.ConfirmedTotal - then.ConfirmedTotal)
}
