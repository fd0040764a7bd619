// Package bench measures how fast slimhub makes chunks durable: `make bench`.
// README.md describes this and the larger benchmarks in full and peers.
package bench
