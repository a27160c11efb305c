package wire

import (
	"encoding/json"
	"fmt"
)

// The limits on what the host decodes. Past any of them decoding fails, which package rpc reports
// as a ProtocolError.
const (
	// MaxObservations bounds each list of a Report: its observations, its exits and its usages.
	MaxObservations = 1024
	// MaxListeners bounds the ports of a session's Usage.
	MaxListeners = 32
	// MaxCommandWords bounds each list of a Process. The guest captures 2 KiB of a command line,
	// and adds a word where it cuts one short.
	MaxCommandWords = 2<<10 + 1
	// MaxValues bounds the items of all lists and objects in one message.
	MaxValues = 1 << 17
	// maxFields bounds an object, so that repeating a field cannot multiply its list's limit.
	maxFields = 16
)

// UnmarshalJSON checks the limits before it allocates anything.
func (r *Report) UnmarshalJSON(encoded []byte) error {
	// The levels: the report, its lists, an entry, a Process or a list of ports, and a Process's lists.
	if err := checkSize(encoded, maxFields, MaxObservations, maxFields, MaxListeners, MaxCommandWords); err != nil {
		return fmt.Errorf("a report has %w", err)
	}
	type plain Report
	return json.Unmarshal(encoded, (*plain)(r))
}

// UnmarshalJSON checks the limits before it allocates anything.
func (r *ConnectRequest) UnmarshalJSON(encoded []byte) error {
	// The levels: the request, its Process, and that one's lists.
	if err := checkSize(encoded, maxFields, maxFields, MaxCommandWords); err != nil {
		return fmt.Errorf("a connection request has %w", err)
	}
	type plain ConnectRequest
	return json.Unmarshal(encoded, (*plain)(r))
}

// UnmarshalJSON checks the limits before it allocates anything.
func (r *LookUpRequest) UnmarshalJSON(encoded []byte) error {
	// The levels are those of a ConnectRequest.
	if err := checkSize(encoded, maxFields, maxFields, MaxCommandWords); err != nil {
		return fmt.Errorf("a look-up has %w", err)
	}
	type plain LookUpRequest
	if err := json.Unmarshal(encoded, (*plain)(r)); err != nil {
		return err
	}
	if r.Type != SRV && r.Type != TXT {
		return fmt.Errorf("a look-up has the unknown type %.20q", r.Type)
	}
	return nil
}

// UnmarshalJSON checks the limit before it allocates anything. No HomeRequest that fits in a frame lists so many files.
func (i *Indexes) UnmarshalJSON(encoded []byte) error {
	if err := checkSize(encoded, MaxValues); err != nil {
		return fmt.Errorf("a list of files has %w", err)
	}
	return json.Unmarshal(encoded, (*[]int)(i))
}

// checkSize fails at the first list or object that has more items than its level of nesting allows,
// or that lies deeper than the levels given. It goes by level and not by field, because
// encoding/json takes a field's name in many spellings. Syntax is left for encoding/json to check.
func checkSize(encoded []byte, maxItems ...int) error {
	items := make([]int, 0, len(maxItems)) // so far, in each list or object that is open
	values, inString := 0, false
	for i := 0; i < len(encoded); i++ {
		switch c := encoded[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			if len(items) == len(maxItems) {
				return fmt.Errorf("more than %d levels of nesting", len(maxItems))
			}
			items = append(items, 1)
			values++
		case len(items) == 0:
		case c == ']' || c == '}':
			items = items[:len(items)-1]
		case c == ',':
			level := len(items) - 1
			items[level]++
			values++
			if items[level] > maxItems[level] {
				return fmt.Errorf("more than %d items in one list or object", maxItems[level])
			}
		}
		if values > MaxValues {
			return fmt.Errorf("more than %d values", MaxValues)
		}
	}
	return nil
}
