package memory

import (
	"testing"

	"github.com/prometheus/procfs"
)

func TestShrinkUnmapsPagesAndTheProgramRunsOn(t *testing.T) {
	mapped := func() uint64 {
		self, err := procfs.Self()
		if err != nil {
			t.Fatal(err)
		}
		status, err := self.NewStatus()
		if err != nil {
			t.Fatal(err)
		}
		return status.RssFile
	}
	before := mapped()
	Shrink()
	if after := mapped(); after >= before {
		t.Errorf("%d bytes of files are mapped, after %d before", after, before)
	}
}

func TestALullFollowsTheStartAndEachBurst(t *testing.T) {
	var lull Lull
	for i, step := range []struct {
		changes int
		begun   bool
	}{{3, false}, {0, true}, {0, false}, {499, false}, {0, false}, {1, false}, {0, true}, {0, false}} {
		if lull.Note(step.changes); lull.Begun() != step.begun {
			t.Errorf("step %d: want begun to be %t", i, step.begun)
		}
	}
}
