package controller

import (
	"context"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// A leader that cannot renew stops after at most renewInterval + renewDeadline, which must be
// less than the leaseDuration that others wait.
const (
	leaseDuration = 5 * time.Second
	renewDeadline = 4 * time.Second
	renewInterval = 750 * time.Millisecond
)

// election is this process's part in choosing the leader.
type election struct {
	lock *resourcelock.LeaseLock
	log  *slog.Logger
}

func newElection(config *rest.Config, options Options) (*election, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline * 3 / 4
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &election{log: options.Log, lock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: options.Namespace, Name: controllerName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, nil
}

// run stands for election until the context ends, and calls lead for each term that it wins.
func (e *election) run(ctx context.Context, lead func(term context.Context)) error {
	for ctx.Err() == nil {
		won := make(chan context.Context, 1)
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: renewInterval,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) { won <- term },
				OnStoppedLeading: func() {},
			},
		})
		if err != nil {
			return err
		}
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			elector.Run(ctx)
		}()
		select {
		case term := <-won:
			e.log.Info("leading")
			lead(term)
			e.log.Info("stopped leading")
			<-ended
		case <-ended:
		}
	}
	e.resign(context.WithoutCancel(ctx))
	return nil
}

// resign lets a successor start at once. The elector's own ReleaseOnCancel would do this while
// the loop still writes.
func (e *election) resign(ctx context.Context) {
	record, _, err := e.lock.Get(ctx)
	if err != nil || record.HolderIdentity != e.lock.Identity() {
		return
	}
	record.HolderIdentity = ""
	if err := e.lock.Update(ctx, *record); err != nil {
		e.log.Warn("cannot give up the lease, so the next leader waits for it to lapse", "error", err)
	}
}
