// Package limit counts calls against rates, on one node or across a deployment.
//
// Windows are exact: a burst up to the limit passes at once, no span of the
// window's length admits more, and a refused call uses up nothing.
package limit

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// Limiter decides whether a call may go ahead. It always decides: an
// implementation that loses its server falls back to this node's own counts.
type Limiter interface {
	// Take counts one call in every bucket, and returns 0. If any is full or
	// paused it counts nothing, and returns how long until all have room.
	Take(ctx context.Context, buckets ...Bucket) (retryAfter time.Duration)
	// Pause makes Take refuse the bucket named key for a while.
	Pause(ctx context.Context, key string, d time.Duration)
	// Acquire takes one of slots places, if one is free. A place that is not
	// released, because its node died, is free again after ttl.
	Acquire(ctx context.Context, key string, slots int, ttl time.Duration) (release func(), ok bool)
}

// Bucket is a named count with its rate. With the zero Rate only a pause applies.
type Bucket struct {
	Key  string
	Rate Rate
}

// Rate is a number of calls in a window. The zero Rate means that none is set.
type Rate struct {
	Count  int
	Window time.Duration
}

const (
	maxCount  = 1_000_000_000
	day       = 24 * time.Hour
	maxWindow = 31 * day
)

// ParseRate reads a rate such as "120/1m", "10/s" or "1000/1d".
func ParseRate(text string) (Rate, error) {
	countText, windowText, _ := strings.Cut(strings.ToLower(width.Fold.String(text)), "/")
	count, countErr := strconv.Atoi(strings.TrimSpace(countText))
	windowText = strings.TrimSpace(windowText)
	if windowText != "" && windowText[0] > '9' {
		windowText = "1" + windowText
	}
	window, windowErr := time.ParseDuration(windowText)
	if days, ok := strings.CutSuffix(windowText, "d"); ok {
		window, windowErr = time.ParseDuration(days + "h")
		window = 24 * min(window, maxWindow)
	}
	if countErr != nil || windowErr != nil || count < 1 || count > maxCount || window < time.Millisecond || window > maxWindow {
		return Rate{}, fmt.Errorf("%.40q is not a rate: write a count from 1 to %d and a window of up to 31d, such as 120/1m", text, maxCount)
	}
	return Rate{Count: count, Window: window}, nil
}

// IsZero reports whether no rate is set.
func (r Rate) IsZero() bool { return r.Count == 0 }

// String is the form that ParseRate reads, or "" for the zero Rate.
func (r Rate) String() string {
	if r.IsZero() {
		return ""
	}
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if r.Window%unit.size == 0 {
			return fmt.Sprintf("%d/%d%s", r.Count, r.Window/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%d/%s", r.Count, r.Window)
}

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	if *r = (Rate{}); len(text) > 0 {
		*r, err = ParseRate(string(text))
	}
	return err
}

// Seconds rounds a wait up to whole seconds, as Retry-After wants it.
func Seconds(wait time.Duration) int {
	return max(1, int((wait+time.Second-1)/time.Second))
}
