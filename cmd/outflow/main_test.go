package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"outflow": main, "kubectl-outflow": main, "kubectl_complete-outflow": main})
}

// TestScripts covers what needs no cluster. The rest is in test/e2e.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// exits CODE PROGRAM ARGS...
		"exits": func(script *testscript.TestScript, _ bool, args []string) {
			var exit *exec.ExitError
			if err := script.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
				script.Fatalf("got %v, want exit code %s", err, args[0])
			}
		},
	}})
}
