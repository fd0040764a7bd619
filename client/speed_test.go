// What a chunk costs the client, with a real hub in another process. The published figures come from bench.

package client_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkChunk(b *testing.B) {
	const backlogBytes = 64 << 20
	for _, size := range []int{1 << 10, 8 << 10, 64 << 10} {
		for _, shared := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dKiB/shared=%v", size>>10, shared), func(b *testing.B) {
				hub := hubproc.Start(b, "a", "--capacity=128MiB")
				options, count := client.Options{Connect: []string{hub.Endpoint}}, backlogBytes/max(size, 4<<10)
				sender, err := client.NewSender(client.SenderOptions{Options: options})
				if err != nil {
					b.Fatal(err)
				}
				defer func() { _ = sender.Close() }() // all was flushed
				var cpu, wall [2]time.Duration        // of sending, and of consuming
				measure := func(phase int, work func() error) {
					began, cpuBefore := time.Now(), processorTime(b)
					if err := work(); err != nil {
						b.Fatal(err)
					}
					wall[phase], cpu[phase] = wall[phase]+time.Since(began), cpu[phase]+processorTime(b)-cpuBefore
				}
				payload, sent := make([]byte, size), 0
				for b.Loop() {
					measure(0, func() (err error) {
						for range count {
							err = errors.Join(err, sender.Send(b.Context(), chunks.ID(sent), payload))
							sent++
						}
						return errors.Join(err, sender.Flush(b.Context()))
					})
					measure(1, func() error {
						draining := client.ConsumerOptions{Options: options, Shared: shared, UntilDrained: true}
						return client.Consume(b.Context(), draining, func([]client.Chunk) error { return nil })
					})
				}
				for phase, name := range []string{"sent", "consumed"} {
					b.ReportMetric(float64(cpu[phase])/float64(sent), "cpu-ns/"+name)
					b.ReportMetric(float64(sent)/wall[phase].Seconds(), name+"/s")
				}
			})
		}
	}
}
