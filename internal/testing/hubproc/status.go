// Asking a running hub for its status, over Zenoh and with no credentials.

package hubproc

import (
	"context"

	"slimhub/client"
)

func (h *Hub) ask() (client.HubStatus, error) {
	hubs, err := client.Status(context.Background(), client.Options{Connect: []string{h.Endpoint}, Hubs: []string{h.ID}})
	if err != nil {
		return client.HubStatus{}, err
	}
	return hubs[0], nil
}

// Status returns the hub's status, or fails the test.
func (h *Hub) Status() client.HubStatus {
	h.tb.Helper()
	return h.WaitFor("a status", func(client.HubStatus) bool { return true })
}

// WaitFor returns the first status for which condition holds.
func (h *Hub) WaitFor(what string, condition func(client.HubStatus) bool) (status client.HubStatus) {
	h.tb.Helper()
	var err error
	met := false
	defer func() {
		if !met {
			h.tb.Logf("the last status of %s: %+v, %v", h.ID, status, err)
		}
	}()
	Eventually(h.tb, what+" from hub "+h.ID, func() bool {
		if h.Exited() {
			h.tb.Fatalf("hub %s has exited", h.ID)
		}
		status, err = h.ask()
		met = err == nil && condition(status)
		return met
	})
	return status
}
