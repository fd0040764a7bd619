// The list of members.

package folder

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slimhub/internal/creds"
)

// Roles are those that a member can have.
var Roles = []creds.Role{creds.Edge, creds.Consumer, creds.Monitor}

// An Entry is the latest file that was issued under a name. A revoked one stays listed, so that its
// generation is never issued again.
type Entry struct {
	Name       string     `json:"name"`
	Role       creds.Role `json:"role"`
	Generation uint32     `json:"generation"`
	Expires    time.Time  `json:"expires,omitzero"`
	Revoked    bool       `json:"revoked,omitzero"`
}

// Member is who the entry's certificate says that its holder is.
func (e Entry) Member() creds.Member {
	return creds.Member{Name: e.Name, Generation: e.Generation, Role: e.Role}
}

// A List holds the entries by name.
type List map[string]Entry

// Sorted returns the entries in the order of their names.
func (l List) Sorted() []Entry {
	return slices.SortedFunc(maps.Values(l), func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
}

// CheckFollows fails if l would let in a file that an earlier list had shut out. No command does that, so l is an old copy.
func (l List) CheckFollows(earlier List) error {
	for _, is := range l.Sorted() {
		if was := earlier[is.Name]; !is.Revoked && (is.Generation < was.Generation || is.Generation == was.Generation && was.Revoked) {
			return fmt.Errorf("it is older than the one in force, and would let %s back in: copy the latest, or restart the router if that is meant", is.Member().CommonName())
		}
	}
	return nil
}

// FleetID tells fleets apart, and gives nothing away.
func FleetID(f *creds.File) string {
	sum := sha256.Sum256(f.Root.Raw)
	return hex.EncodeToString(sum[:8])
}

// encode writes JSON, so that a copy which was cut short cannot pass for a shorter list.
// Each member has one line, for diff and grep.
func (l List) encode(fleetID string) ([]byte, error) {
	var lines []string
	for _, entry := range l.Sorted() {
		line, err := json.Marshal(entry)
		if err != nil {
			return nil, err
		}
		lines = append(lines, "\n"+string(line))
	}
	return fmt.Appendf(nil, "{\"fleet\":%q,\"members\":[%s\n]}\n", fleetID, strings.Join(lines, ",")), nil
}

func parseList(text []byte, fleetID string) (List, error) {
	var file struct {
		Fleet   string  `json:"fleet"`
		Members []Entry `json:"members"`
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields() // a misspelt "revoked" must not leave a member in
	if err := decoder.Decode(&file); err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if decoder.More() {
		return nil, errors.New("it is damaged: more follows the list")
	}
	if file.Fleet != fleetID {
		return nil, errors.New("it is the list of another fleet")
	}
	list := List{}
	for _, entry := range file.Members {
		_, repeated := list[entry.Name]
		if repeated || creds.CheckName(entry.Name) != nil || !slices.Contains(Roles, entry.Role) || entry.Generation == 0 {
			return nil, fmt.Errorf("it is damaged: the entry of %.70q is repeated, or has a wrong name, role or generation", entry.Name)
		}
		list[entry.Name] = entry
	}
	return list, nil
}
