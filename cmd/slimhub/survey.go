// This file holds a survey, which is one round of asking the hubs for their status, and finds each hub's problems in it.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/program"
	"slimhub/internal/wire"
)

var errSharedID = errors.New("two hubs have this id; give each its own --hub-id")

type survey struct {
	hubs     []fleet.Hub // hubs is sorted by id.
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
		program.PrintErr("slimhub: " + a.Name() + ": " + reason(a) + "\n")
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
