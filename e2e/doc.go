// Package e2e tests the built slimhub program from outside, over real sockets and real files.
//
// A test that must get through before a timeout of the product, such as that for a frozen link, is not
// parallel: beside the others it can be too slow on a busy machine.
package e2e
