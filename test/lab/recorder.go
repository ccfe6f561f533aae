package lab

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/outflow-io/outflow/test/lab/traffic"
)

// Recorder notes the source of every packet that reaches Outside, and which pod sent it.
//
// It knows a pod's packets by their DSCP value, which no translation or tunnel changes. A rule in
// the pod sets it, so it is on every packet whatever the program, and also after a reboot.
type Recorder struct {
	*traffic.Capture
	tags sync.Map // from a pod's name to its tag
	lab  *Lab
}

// maxTag stays below the values that kernels give to their own ICMP errors.
const maxTag = 47

var lastTag atomic.Uint32

// Record starts recording, and follows the given pods.
func (l *Lab) Record(pods ...string) (*Recorder, error) {
	capture, err := traffic.NewCapture(Netns(Outside))
	if err != nil {
		return nil, err
	}
	r := &Recorder{Capture: capture, lab: l}
	for _, pod := range pods {
		if err := r.Follow(pod); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// Follow tags a pod's packets from now on. A new pod sends nothing until told to, so none is missed.
func (r *Recorder) Follow(name string) error {
	return r.lab.editPod(name, func(pod *Pod) (err error) {
		if pod.Tag == 0 {
			if pod.Tag, err = r.lab.freeTag(); err != nil {
				return err
			}
			r.Forget(pod.Tag)
		}
		r.tags.Store(name, pod.Tag)
		if !pod.Netns().Exists() {
			return nil
		}
		return applyTag(pod)
	})
}

// Sources returns the addresses that a followed pod's packets have arrived with.
func (r *Recorder) Sources(pod string) ([]netip.Addr, error) {
	tag, ok := r.tags.Load(pod)
	if !ok {
		return nil, fmt.Errorf("the recorder does not follow %s", pod)
	}
	sources, err := r.SourcesOf(tag.(uint8))
	// A server's echo replies copy the tag, and a node that has just booted routes them back here.
	return slices.DeleteFunc(sources, func(source netip.Addr) bool {
		return slices.ContainsFunc(Servers[:], func(server Addrs) bool { return server.In(FamilyOf(source)) == source })
	}), err
}

// freeTag goes round, so that a late packet of a deleted pod is not taken for another's.
func (l *Lab) freeTag() (uint8, error) {
	taken := map[uint8]bool{}
	for _, pod := range l.Pods() {
		taken[pod.Tag] = true
	}
	for range maxTag {
		if tag := uint8(lastTag.Add(1)%maxTag + 1); !taken[tag] {
			return tag, nil
		}
	}
	return 0, fmt.Errorf("no more than %d pods can be followed", maxTag)
}

func applyTag(pod *Pod) error {
	if pod.Tag == 0 {
		return nil
	}
	return NFT(pod.Name, fmt.Sprintf(`
		add table inet tag
		flush table inet tag
		table inet tag {
			chain output {
				type filter hook output priority mangle
				ip dscp set %d
				ip6 dscp set %[1]d
			}
		}`, pod.Tag))
}
