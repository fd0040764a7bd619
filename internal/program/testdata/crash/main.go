// Crash is a program that crashes in the way that its argument names.
package main

/*
#include <pthread.h>
#include <stdlib.h>

static void *write_to_null(void *null) { *(volatile int *)null = 1; return NULL; }
static void *call_abort(void *unused) { abort(); }

static void segv(void) { write_to_null(NULL); }
static void in_own_thread(int aborts) {
	pthread_t thread;
	pthread_create(&thread, NULL, aborts ? call_abort : write_to_null, NULL);
	pthread_join(thread, NULL);
}
*/
import "C"

import (
	"context"
	"os"
	"sync"

	"slimhub/internal/program"
)

func main() {
	program.Main(func(context.Context) int {
		switch os.Args[1] {
		case "panic":
			panic("on purpose")
		case "panic in a goroutine":
			go panic("on purpose")
			select {}
		case "fatal error":
			new(sync.Mutex).Unlock()
		case "nil pointer":
			var nothing *int
			return *nothing
		case "SIGSEGV in C":
			C.segv()
		case "SIGSEGV in a C thread":
			C.in_own_thread(0)
		case "abort in a C thread":
			C.in_own_thread(1)
		}
		return 0
	})
}
