package main

import (
	"bufio"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"

	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
	"atelier/sessions/journal/texts"
)

// recordPrinter prints journal records to stdout. It may keep them back until flush.
type recordPrinter interface {
	add(journal.Entry) error
	flush() error
}

type jsonPrinter struct {
	out    *bufio.Writer
	origin []byte
	// texts is nil unless they are to be printed.
	texts *texts.Reader
}

func (p jsonPrinter) add(entry journal.Entry) error {
	fields := p.origin
	if p.texts != nil {
		e, _ := entry.Event() // a damaged record has no texts
		fields = append(journal.TextFields(p.texts.Fill(e)), p.origin...)
	}
	_, err := p.out.Write(entry.AppendJSON(p.out.AvailableBuffer(), fields))
	return err
}

func (p jsonPrinter) flush() error { return p.out.Flush() }

// textPrinter prints a line for each record. Decoding is most of the work, so each processor decodes a batch.
type textPrinter struct {
	// prefix begins each line.
	prefix string
	// texts is the folder of the journal's texts.
	texts   string
	pending []journal.Entry
}

const recordsPerBatch = 2048

func (p *textPrinter) add(entry journal.Entry) error {
	p.pending = append(p.pending, entry.Clone())
	if len(p.pending) < recordsPerBatch*runtime.GOMAXPROCS(0) {
		return nil
	}
	return p.flush()
}

func (p *textPrinter) flush() error {
	batches := slices.Collect(slices.Chunk(p.pending, recordsPerBatch))
	printed := make(net.Buffers, len(batches))
	var work sync.WaitGroup
	for i, batch := range batches {
		work.Go(func() { printed[i] = p.format(batch) })
	}
	work.Wait()
	p.pending = p.pending[:0]
	_, err := printed.WriteTo(os.Stdout)
	return err
}

func (p *textPrinter) format(entries []journal.Entry) []byte {
	stored := texts.NewReader(p.texts)
	text := make([]byte, 0, 128*len(entries))
	for _, entry := range entries {
		e, err := entry.Event()
		if err != nil {
			say("record %d is unreadable: run `atelier log --check`", entry.Seq)
			continue
		}
		text = explain.AppendLine(append(text, p.prefix...), stored.Fill(e))
	}
	return text
}
