package api

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestARunningTimeoutEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := WithRunningTimeout(t.Context(), 2*time.Second)
		defer cancel()
		<-ctx.Done()
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("it ended after %v", took)
		}
	})
}

// A copy of the test stops itself, and is continued after the length of its timeout. The clock alone
// would end that at once. The bound is a lower one, so a slow machine cannot miss it.
func TestARunningTimeoutOutlastsAPauseOfTheProcess(t *testing.T) {
	const timeout, asCopy = 400 * time.Millisecond, "SLIMHUB_TEST_PAUSES"
	if os.Getenv(asCopy) != "" {
		began := time.Now()
		ctx, cancel := WithRunningTimeout(t.Context(), timeout)
		defer cancel()
		time.Sleep(timeout / timeoutSteps) // for the ticker to start
		if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		if took := time.Since(began); took < timeout*3/2 {
			t.Errorf("it ended after %v, with a pause of %v", took, timeout)
		}
		return
	}
	paused := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	paused.Env, paused.Stdout = append(os.Environ(), asCopy+"=1"), t.Output()
	if err := paused.Start(); err != nil {
		t.Fatal(err)
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(paused.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("it did not stop: %v, %v", status, err)
	}
	time.Sleep(timeout)
	_ = paused.Process.Signal(syscall.SIGCONT) // a failure shows in the wait
	if err := paused.Wait(); err != nil {
		t.Error(err)
	}
}
