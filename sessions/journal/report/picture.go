package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"atelier/sessions/journal/timeline"
)

// columns is the number of equal parts into which the picture cuts a session, however long that is.
const columns = 120

// picture draws a session over time, as a lane of bars for each sort of event.
type picture struct {
	start  time.Time
	length time.Duration

	calls, tokens, commands, requests, files, denials, alerts lane
}

type lane [columns]int64

// bar is a column of a lane. X, Width, Y and Height are percentages.
type bar struct {
	X, Width, Y, Height float64
	Count               int64
	At                  time.Time
}

type drawnLane struct {
	Name, Class string
	Bars        []bar
}

// band is the time from one turn to the next.
type band struct {
	X, Width float64
	Turn     *turn
}

func (p *picture) column(t time.Time) int {
	return int(min(max(float64(t.Sub(p.start))/float64(p.length)*columns, 0), columns-1))
}

func (p *picture) add(to *lane, t time.Time, count int64) { to[p.column(t)] += count }

func (p *picture) addEffect(e timeline.Effect) {
	p.add(&p.commands, e.Event.Time, int64(e.Tally.Commands))
	p.add(&p.requests, e.Event.Time, int64(e.Tally.Requests))
	p.add(&p.files, e.Event.Time, int64(e.Tally.Files))
	p.add(&p.denials, e.Event.Time, int64(e.Tally.Denials))
}

func percent(part, whole int64) float64 { return math.Round(1e4*float64(part)/float64(whole)) / 100 }

// Lanes leaves out those that are empty. Each has its own scale.
func (p *picture) Lanes() (drawn []drawnLane) {
	const lowest = 15 // so that one event shows beside a thousand
	draw := func(name, class string, counts lane) {
		var bars []bar
		most := slices.Max(counts[:])
		for i, count := range counts {
			if count > 0 {
				height := math.Round(max(percent(count, most), lowest))
				at := p.start.Add(p.length / columns * time.Duration(i))
				bars = append(bars, bar{percent(int64(i), columns), percent(4, 5*columns), 100 - height, height, count, at})
			}
		}
		if bars != nil {
			drawn = append(drawn, drawnLane{name, class, bars})
		}
	}
	draw("Tool calls", "model", p.calls)
	draw("Tokens", "model", p.tokens)
	draw("Commands", "plain", p.commands)
	draw("Requests", "plain", p.requests)
	draw("Edits", "plain", p.files)
	draw("Denials", "bad", p.denials)
	draw("Alerts", "bad", p.alerts)
	return drawn
}

// Bands has the first turn of each column. The host's clock may have been set back between two.
func (p *picture) Bands(list []*turn) (bands []band) {
	previous := -1
	for _, t := range list {
		if column := p.column(t.Time); t.Seq != 0 && column > previous {
			if previous >= 0 {
				bands[len(bands)-1].Width = percent(int64(column-previous), columns)
			}
			bands = append(bands, band{percent(int64(column), columns), percent(int64(columns-column), columns), t})
			previous = column
		}
	}
	return bands
}

// Ticks label the start, each quarter, and the end.
func (p *picture) Ticks() (labels []string) {
	for quarter := range 5 {
		at := p.length / 4 * time.Duration(quarter)
		if p.length < 20*time.Second {
			labels = append(labels, fmt.Sprintf("%.1f s", at.Seconds()))
		} else {
			labels = append(labels, clock(at))
		}
	}
	return labels
}
