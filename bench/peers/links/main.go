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
	programs   = pflag.String("programs", "bin/static/amd64", "`FOLDER` with slimhub and slimrelay")
	natsServer = pflag.String("nats-server", ".deps/bench/nats-server", "the `PROGRAM` to compare with")
	scratch    = pflag.String("dir", ".run/bench", "`FOLDER` for the rings")
	only       = pflag.String("only", "", "measure only the cells whose LINK/WAY/SIZE matches this `REGEXP`, such as 64k/take")
	sizes      = pflag.StringSlice("sizes", []string{"1KiB", "8KiB", "1MiB"}, "the `SIZES` of chunks")
	extraLinks = pflag.StringSlice("link", nil, "measure over these `LINKS` instead, such as 16k@600ms")
	idleTime   = pflag.Duration("idle", 10*time.Minute, "`TIME` for which an idle link is metered")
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

func main() {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	pflag.Parse()
	check(os.MkdirAll(*scratch, 0o755))
	chosen := regexp.MustCompile(*only)
	results := &results{byName: map[string]outcome{}}

	// Slow cells hardly use the processor, so they run side by side. Fast ones run one at a time.
	var slow sync.WaitGroup
	var fast []func()
	for _, r := range routes() {
		var cells []func()
		for _, way := range wayNames() {
			for _, size := range *sizes {
				if name := r.name + "/" + way + "/" + size; chosen.MatchString(name) {
					cells = append(cells, func() { results.add(name, measureFlow(r, ways[way], must(units.RAMInBytes(size)))) })
				}
			}
		}
		if len(cells) > 0 {
			cells = append(cells, func() { results.add(r.name, measureFlow(r, bareTCP, 1)) })
		}
		if r.BitsPerSecond > 10e6 {
			fast = append(fast, cells...)
			continue
		}
		for _, cell := range cells {
			slow.Go(cell)
			time.Sleep(200 * time.Millisecond)
		}
	}
	for name, start := range idlers {
		if chosen.MatchString("idle/" + name) {
			slow.Go(func() { results.add("idle/"+name, measureIdle(start)) })
		}
	}
	for _, cell := range fast {
		cell()
	}
	slow.Wait()
	results.print()
}

func wayNames() []string { return slices.Sorted(maps.Keys(ways)) }

type results struct {
	mu     sync.Mutex
	byName map[string]outcome
}

func (r *results) add(name string, o outcome) {
	fmt.Fprintf(os.Stderr, "%s: %+v\n", name, o)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byName[name] = o
}

func (r *results) print() {
	for _, route := range routes() {
		bare, measured := r.byName[route.name]
		if !measured {
			continue
		}
		fmt.Printf("\n%s: bare TCP carries %.4g kB/s. Each cell has the share of that, and the bytes on the link for each byte of a chunk.\n\n", route.name, bare.bytesPerSecond/1000)
		fmt.Printf("| | %s |\n|---%s|\n", strings.Join(*sizes, " | "), strings.Repeat("|--:", len(*sizes)))
		for _, way := range wayNames() {
			var cells []string
			for _, size := range *sizes {
				cell := ""
				if o, measured := r.byName[route.name+"/"+way+"/"+size]; measured {
					cell = o.against(bare)
				}
				cells = append(cells, cell)
			}
			if strings.Join(cells, "") != "" {
				fmt.Printf("| %s | %s |\n", way, strings.Join(cells, " | "))
			}
		}
	}
	header := "\n| Idle, MB a day | TCP payload | IP bytes |\n|---|--:|--:|\n"
	for _, name := range slices.Sorted(maps.Keys(idlers)) {
		if o, measured := r.byName["idle/"+name]; measured {
			fmt.Printf("%s| %s | %.2f | %.2f |\n", header, name, float64(o.daily.PayloadBytes)/1e6, float64(o.daily.IPBytes)/1e6)
			header = ""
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
