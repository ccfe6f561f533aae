package mirror_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/outflow-io/outflow/pkg/mirror"
	of "github.com/outflow-io/outflow/pkg/openflow"
	"github.com/outflow-io/outflow/test/ovstest"
)

// randomProgram draws from so few keys that owners often share and contest
// them. It has every group and meter that it uses.
func randomProgram(random *rand.Rand) of.Program {
	var p of.Program
	var useGroup func(id of.GroupID) of.Action
	useGroup = func(id of.GroupID) of.Action {
		var next of.Action = of.Output(1 + random.IntN(2))
		if id < 6 && random.IntN(2) == 0 {
			next = useGroup(id + 1)
		}
		p.Groups = append(p.Groups, group(id, next))
		return of.ToGroup(id)
	}
	for range random.IntN(6) {
		f := flow(random.IntN(20))
		if random.IntN(3) == 0 {
			meter := of.Meter{ID: of.MeterID(1 + random.IntN(4)), Rate: uint32(1 + random.IntN(2))}
			p.Meters = append(p.Meters, meter)
			f.Actions = append(f.Actions, of.ToMeter(meter.ID))
		}
		if random.IntN(2) == 0 {
			f.Actions = append(f.Actions, useGroup(of.GroupID(1+random.IntN(6))))
		}
		p.Flows = append(p.Flows, f)
	}
	return p
}

func damageRandomly(r *rig, random *rand.Rand) {
	n := 1 + random.IntN(6)
	commands := [][2]string{
		{"del-flows", fmt.Sprintf("ip,nw_src=10.0.0.%d/30", n)},
		{"add-flow", fmt.Sprintf("priority=100,ip,nw_src=10.0.0.%d,actions=normal", n)},
		{"add-flow", fmt.Sprintf("table=%d,actions=flood", n)},
		{"del-groups", fmt.Sprintf("group_id=%d", n)},
		{"insert-buckets", fmt.Sprintf("group_id=%d,command_bucket_id=last,bucket=bucket_id:9,watch_port:2,actions=drop", n)},
		{"del-meters", fmt.Sprintf("meter=%d", n)},
	}
	command := commands[random.IntN(len(commands))]
	// The group may not exist.
	_, _ = r.ovs.Try("ovs-ofctl", "-O", "OpenFlow15", command[0], r.bridge, command[1])
}

// freshStart returns what a new mirror makes of some programs in an empty bridge.
func freshStart(r *rig, programs map[string]of.Program) of.Program {
	r.Mirror = mirror.New[string]()
	r.attach()
	r.sync()
	for owner, p := range programs {
		r.Set(owner, p)
	}
	r.sync()
	ctx := r.t.Context()
	p := of.Program{Groups: must(r.conn.Groups(ctx)), Meters: must(r.conn.Meters(ctx))}
	for _, stats := range must(r.conn.Flows(ctx, of.FlowFilter{})) {
		p.Flows = append(p.Flows, stats.Flow)
	}
	return p
}

func TestAnyHistoryEndsLikeAFreshStart(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, ovs := rand.New(rand.NewPCG(seed, 0)), ovstest.Start(t)
			r, fresh := newRigOn(t, ovs, "br0"), newRigOn(t, ovs, "fresh")
			programs := map[string]of.Program{}
			for step := range 100 {
				if step == 50 {
					ovs.Restart()
				}
				changeRandomly(r, random, programs)
				switch {
				case step == 50:
					r.attach()
				case step%5 == 0:
					damageRandomly(r, random)
					must(r.Poll(t.Context()))
				}
				r.sync()
				r.holds(freshStart(fresh, programs))
				got, want := slices.Sorted(maps.Keys(r.Refused())), slices.Sorted(maps.Keys(fresh.Refused()))
				if !slices.Equal(got, want) {
					t.Fatalf("step %d: refused %v, want %v", step, got, want)
				}
			}
			for owner := range programs {
				r.Delete(owner)
			}
			r.sync()
			r.holds()
		})
	}
}

func changeRandomly(r *rig, random *rand.Rand, programs map[string]of.Program) {
	for range 1 + random.IntN(4) {
		owner := fmt.Sprint(random.IntN(5))
		switch random.IntN(8) {
		case 0, 1:
			delete(programs, owner)
			r.Delete(owner)
		case 2:
			_, _ = r.Build(r.t.Context()) // fails while the switch is away
		case 3:
			_, _ = r.Prune(r.t.Context())
		default:
			programs[owner] = randomProgram(random)
			r.Set(owner, programs[owner])
		}
	}
}
