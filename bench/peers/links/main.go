// Command links measures slimhub and a NATS leaf node over slow, long and dropping links.
// bench/README.md has the method. It needs root, for network namespaces of its own.
//
// This file chooses the cells and prints the tables. Each cell has its own link and its own processes.
package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/internal/testing/slowlink"
)

var (
	programs   = pflag.String("programs", "bin/static/amd64", "`FOLDER` with slimhub, slimrelay and slimfleet")
	examples   = pflag.String("examples", "examples", "`FOLDER` with the examples")
	natsServer = pflag.String("nats-server", ".deps/bench/nats-server", "the `PROGRAM` to compare with")
	scratch    = pflag.String("dir", ".run/bench", "`FOLDER` for the rings")
	only       = pflag.String("only", "", "measure only the cells whose LINK/WAY/SIZE matches this `REGEXP`, such as 64k.*/take; or idle/NAME, or trial/NAME")
	sizes      = pflag.StringSlice("sizes", []string{"1KiB", "8KiB", "1MiB"}, "the `SIZES` of chunks")
	extraLinks = pflag.StringSlice("link", nil, "measure over these `LINKS` instead, such as 16k@600ms")
	idleTime   = pflag.Duration("idle", 9*time.Minute, "`TIME` for which an idle link is metered")
	keep       = pflag.Bool("keep", false, "keep each cell's folder, with the programs' logs")
)

// A route is a named link.
type route struct {
	name string
	slowlink.Shape
	// dropEvery is the time between drops, or 0 for a link that stays up.
	dropEvery time.Duration
}

func routes() (list []route) {
	names := *extraLinks
	if len(names) == 0 {
		names = []string{"64k@600ms", "2M@80ms@30s", "50M@600ms", "400M@100ms"}
	}
	for _, name := range names {
		parts := append(strings.Split(name, "@"), "0", "0")
		rate := must(units.FromHumanSize(parts[0]))
		list = append(list, route{name, slowlink.Shape{BitsPerSecond: rate, RoundTrip: must(time.ParseDuration(parts[1]))}, must(time.ParseDuration(parts[2]))})
	}
	return list
}

// steady is the same link with no drops.
func (r route) steady() route { return route{name: r.name + ", steady", Shape: r.Shape} }

func main() {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	pflag.Parse()
	check(os.MkdirAll(*scratch, 0o755))
	chosen := regexp.MustCompile(*only)
	results := &results{byName: map[string]outcome{}, lines: map[string]string{}}

	// Carrying packets takes this process far more time than the programs need. So only the slowest links' cells
	// all run side by side. The other links take turns, and the faster one is, the fewer of its cells run at once.
	var slow sync.WaitGroup
	startSlow := func(cell func()) {
		slow.Go(cell)
		time.Sleep(200 * time.Millisecond)
	}
	for name, start := range idlers {
		if name = "idle/" + name; chosen.MatchString(name) {
			startSlow(func() { results.addLine(name, measureIdle(start)) })
		}
	}
	for name, trial := range trials {
		if name = "trial/" + name; chosen.MatchString(name) {
			startSlow(func() { results.addLine(name, trial()) })
		}
	}
	for _, r := range routes() {
		cells := results.cells(r, chosen)
		if r.dropEvery > 0 {
			cells = append(cells, results.cells(r.steady(), chosen)...)
		}
		var fast sync.WaitGroup
		places := make(chan struct{}, min(max(150e6/r.BitsPerSecond, 1), 15))
		for _, cell := range cells {
			if r.BitsPerSecond < 1e6 {
				startSlow(cell)
				continue
			}
			places <- struct{}{}
			fast.Go(func() {
				cell()
				<-places
			})
		}
		fast.Wait()
	}
	slow.Wait()
	results.print()
}

// cells returns those of a route that are chosen, with the bare stream to compare them with.
func (r *results) cells(on route, chosen *regexp.Regexp) (cells []func()) {
	for _, way := range wayNames() {
		for _, size := range *sizes {
			if name := on.name + "/" + way + "/" + size; chosen.MatchString(name) {
				cells = append(cells, func() { r.add(name, measureFlow(on, ways[way], must(units.RAMInBytes(size)))) })
			}
		}
	}
	if len(cells) > 0 {
		cells = append(cells, func() { r.add(on.name, measureFlow(on, bareTCP, 1)) })
	}
	return cells
}

func wayNames() []string { return slices.Sorted(maps.Keys(ways)) }

type results struct {
	mu     sync.Mutex
	byName map[string]outcome
	lines  map[string]string
}

func (r *results) add(name string, o outcome) {
	fmt.Fprintf(os.Stderr, "%s: %+v\n", name, o)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byName[name] = o
}

func (r *results) addLine(name, line string) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", name, line)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines[name] = line
}

func (r *results) print() {
	for _, on := range routes() {
		r.printShares(on)
		if _, measured := r.byName[on.name]; measured && on.dropEvery > 0 {
			r.printShares(on.steady())
			fmt.Printf("\n%s: the longest time to resume after a drop, and what each drop added to the link's bytes.\n\n", on.name)
			r.printTable(on, func(o outcome, name string) string { return o.afterDrops(r.byName[on.steady().name+name]) })
		}
	}
	if len(r.lines) > 0 {
		fmt.Print("\n| | |\n|---|---|\n")
	}
	for _, name := range slices.Sorted(maps.Keys(r.lines)) {
		fmt.Printf("| %s | %s |\n", name, r.lines[name])
	}
}

func (r *results) printShares(on route) {
	bare, measured := r.byName[on.name]
	if !measured {
		return
	}
	fmt.Printf("\n%s: bare TCP carries %.4g kB/s. Each cell has the share of that, and the bytes on the link for each byte of a chunk.\n\n", on.name, bare.bytesPerSecond/1000)
	var memoryMB float64
	r.printTable(on, func(o outcome, _ string) string {
		memoryMB = max(memoryMB, o.memoryMB)
		return o.against(bare)
	})
	fmt.Printf("\nThe hub's anonymous memory was at most %.0f MB.\n", memoryMB)
}

// printTable has a row for each way and a column for each size. text is given a cell's name without the link's.
func (r *results) printTable(on route, text func(o outcome, name string) string) {
	fmt.Printf("| | %s |\n|---%s|\n", strings.Join(*sizes, " | "), strings.Repeat("|--:", len(*sizes)))
	for _, way := range wayNames() {
		cells := make([]string, len(*sizes))
		for i, size := range *sizes {
			if o, measured := r.byName[on.name+"/"+way+"/"+size]; measured {
				cells[i] = text(o, "/"+way+"/"+size)
			}
		}
		if strings.Join(cells, "") != "" {
			fmt.Printf("| %s | %s |\n", way, strings.Join(cells, " | "))
		}
	}
}

// check ends the benchmark at an error. Its processes end with it.
func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "links:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
