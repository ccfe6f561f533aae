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
