// The sites of a fleet's nodes: opening them, committing them together, and setting aside one that fails.

package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/creds"
)

const (
	// reopenAfter is how long the chunks of a node whose folder has failed are left on its hub.
	reopenAfter = 5 * time.Second
	// turnEffort is how many small files a node may have written before the others have their turn.
	turnEffort = 1024
)

// An outage is the failure of one node's folder.
type outage struct {
	cause error
	until time.Time
}

// sites returns the receiver's own site, and then those of the nodes by name.
func (r *receiver) sites() []*site {
	sites := []*site{r.site}
	for _, node := range slices.Sorted(maps.Keys(r.nodes)) {
		sites = append(sites, r.nodes[node])
	}
	return sites
}

// openNodes opens the sites that have a store, since that may have files to cut back, or a spool to write.
func (r *receiver) openNodes(ctx context.Context) error {
	names, err := r.Folder.List()
	for _, node := range names {
		folder, absent := r.Folder.Enter(node)
		if absent != nil {
			continue
		}
		_, absent = folder.Stat(store.Name)
		if err = errors.Join(err, folder.Close()); err == nil && absent == nil && creds.CheckName(node) == nil {
			if _, err = r.siteOf(ctx, node); errors.As(err, &format.Unusable{}) {
				err = nil
			}
		}
	}
	return err
}

// siteOf returns the site of a node, or a format.Unusable while its folder is out of order.
func (r *receiver) siteOf(ctx context.Context, node string) (*site, error) {
	if s := r.nodes[node]; s != nil {
		return s, nil
	}
	if !time.Now().Before(r.outages[node].until) {
		s, err := r.openNode(ctx, node)
		if err == nil {
			r.nodes[node] = s
			delete(r.outages, node)
			return s, nil
		}
		if err := r.noteOutage(node, err); err != nil {
			return nil, err
		}
	}
	return nil, format.Unusable{Cause: fmt.Errorf("%w: %w", errOutage, r.outages[node].cause)}
}

func (r *receiver) openNode(ctx context.Context, node string) (*site, error) {
	if err := creds.CheckName(node); err != nil {
		return nil, err
	}
	if err := r.Folder.Mkdir(node, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	folder, err := r.Folder.Enter(node)
	if err != nil {
		return nil, err
	}
	s, err := r.openSite(ctx, folder, node)
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	s.store.EffortMax = cmp.Or(r.turnEffort, turnEffort)
	return s, nil
}

// noteOutage returns the cause if that concerns every node: the file system that they share is full, or has lost a write.
func (r *receiver) noteOutage(node string, cause error) error {
	info, err := r.Folder.Stat(node)
	if store.IsFatal(cause) && !errors.Is(cause, syscall.EDQUOT) && (err != nil || info.Device == r.store.Device) {
		return cause
	}
	if r.outages[node].cause == nil {
		r.Hubs.Log.Error("a node's chunks stay on its hub until its folder can be written", "node", node, "cause", cause)
	}
	r.outages[node] = outage{cause, time.Now().Add(reopenAfter)}
	return nil
}

// isolate is given the outcome of some work on a site. If that was a failure of one node's alone, it closes the site
// as a crash would, and returns nil. None of that node's chunks in hand may then be confirmed.
func (r *receiver) isolate(s *site, err error) error {
	if err == nil || s.node == "" || r.noteOutage(s.node, err) != nil {
		return err
	}
	if err := s.cutBack(); err != nil {
		s.store.Log.Error(err.Error())
	}
	r.closeNode(s)
	return nil
}

func (r *receiver) closeNode(s *site) {
	s.store.Close()
	_ = s.store.Top.Close() // only held to reach what is in it
	delete(r.nodes, s.node)
}

// letGoIfMoved comes before a batch. A node's folder that the user has moved or removed is made anew.
func (r *receiver) letGoIfMoved(node string) {
	if s := r.nodes[node]; s != nil {
		held, err := s.store.Top.Stat(".")
		named, absent := r.Folder.Stat(node)
		if _, noStore := s.store.Top.Stat(store.Name); errors.Join(err, absent, noStore) != nil || held.Inode != named.Inode || held.Device != named.Device {
			r.closeNode(s)
		}
	}
}

// commit serves all the sites on the receiver's file system with the same two syncs.
func (r *receiver) commit() error {
	for {
		changed := slices.DeleteFunc(r.sites(), func(s *site) bool { return !s.store.Changed })
		if len(changed) == 0 {
			return nil
		}
		var together []*site
		var stores []*store.Store
		for _, s := range changed {
			var err error
			if len(changed) == 1 || s.store.Device != r.store.Device {
				err = s.commit()
			} else if err = s.store.Prepare(); err == nil {
				s.store.Changed, together, stores = false, append(together, s), append(stores, s.store)
			}
			if err := r.isolate(s, err); err != nil {
				return err
			}
		}
		if err := store.CommitPrepared(stores...); err != nil {
			return err
		}
		for _, s := range together {
			if err := r.isolate(s, s.afterCommit()); err != nil {
				return err
			}
		}
	}
}
