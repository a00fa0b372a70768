package app

import (
	"context"
	"time"

	"go.uber.org/zap"
)

type sweep struct {
	what     string
	interval time.Duration
	run      func(context.Context) error
}

// Every has run called at the start of this configuration and then at each
// interval, under a hold, on every node. Call it before the app has started.
func (a *App) Every(what string, interval time.Duration, run func(context.Context) error) {
	a.sweeps = append(a.sweeps, sweep{what, interval, run})
}

func (a *App) startSweeps() {
	for _, s := range a.sweeps {
		a.sweeping.Go(func() {
			for ticks := time.Tick(s.interval); a.ctx.Err() == nil; {
				a.runSweep(s)
				select {
				case <-ticks:
				case <-a.ctx.Done():
				}
			}
		})
	}
}

func (a *App) runSweep(s sweep) {
	release, err := a.Hold(a.ctx)
	if err != nil {
		return
	}
	defer release()
	if err := s.run(a.ctx); err != nil && a.ctx.Err() == nil {
		a.logger.Warn("a sweep failed, and will run again", zap.String("sweep", s.what), zap.Error(err))
	}
}
