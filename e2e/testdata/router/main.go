// Command router is a real Zenoh router for the tests: a zenoh-c session, and nothing of a hub.
// It must be built with cgo and without the tags goengine and purego.
//
//	router --config FILE
package main

import (
	"flag"
	"log"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/zenohc"
)

func main() {
	file := flag.String("config", "", "Zenoh JSON5 file")
	flag.Parse()
	if _, err := zenohc.Open(api.Options{File: *file}); err != nil {
		log.Fatal(err)
	}
	select {}
}
