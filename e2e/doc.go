// Package e2e tests the built slimhub program from outside, over real sockets and real files.
package e2e
