package zen

import "slimhub/internal/zen/api"

// An Identity is what a session shows on the links that it dials. Only the Go engine takes one.
type Identity = api.Identity
