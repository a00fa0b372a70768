package setting

import (
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

type config struct {
	rounds, most int
	size         int64
	first, later caddy.Duration
	flag         bool
}

func parse(lines string) (c config, err error) {
	d := caddyfile.NewTestDispenser("block {\n" + lines + "\n}")
	d.Next()
	err = Block(d, Parsers{
		"rounds": Count(&c.rounds, &c.most), "size": Size(&c.size, "8MiB"), "wait": Duration(&c.first, &c.later),
		"flag": Flag(&c.flag), "list": List(new([]string)), "text": Text(new(string)),
	})
	return c, err
}

func TestValues(t *testing.T) {
	const day = caddy.Duration(24 * time.Hour)
	for lines, want := range map[string]config{
		"rounds 6":          {rounds: 6},
		"rounds 6 30\nflag": {rounds: 6, most: 30, flag: true},
		"size 512KiB":       {size: 512 << 10},
		"size 2 MiB":        {size: 2 << 20},
		"wait 1d":           {first: day, later: day},
		"wait 1d 2d":        {first: day, later: 2 * day},
	} {
		if got, err := parse(lines); err != nil || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", lines, got, err, want)
		}
	}
}

func TestMistakesNamePlaceAndRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"rounds":         "1 or more",
		"rounds 6 0":     `not "6 0"`,
		"rounds 1 2 3":   "1 or more",
		"size 0":         "such as 8MiB",
		"size 9EiB":      "such as 8MiB",
		"wait 30":        "such as 30s",
		"wait -1s":       "such as 30s",
		"flag off":       "takes no value",
		"list":           "one value or more",
		"text two words": "quotes",
		"sise 1":         "use one of: flag, list, rounds, size, text, wait",
	} {
		if _, err := parse(line); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Testfile:2") {
			t.Errorf("%s: got %v, want its line and %q", line, err, want)
		}
	}
}
