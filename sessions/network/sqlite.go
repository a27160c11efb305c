package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An SQLite engine would add megabytes to the program, to write two rows. The format is
// described at https://www.sqlite.org/fileformat2.html.
const sqlitePageSize = 1024

// sqliteFile returns a database of one table, whose rows have to fit in one page.
// A value is nil, a byte below 128, a string or a []byte.
func sqliteFile(table string, columns []string, rows ...[]any) ([]byte, error) {
	const pages, rootPage = 2, byte(2)
	header := make([]byte, 100)
	copy(header, "SQLite format 3\x00")
	binary.BigEndian.PutUint16(header[16:], sqlitePageSize)
	copy(header[18:], []byte{1, 1, 0, 64, 32, 32}) // versions and fractions that the format fixes
	binary.BigEndian.PutUint32(header[28:], pages)
	binary.BigEndian.PutUint32(header[44:], 4) // the schema's format
	binary.BigEndian.PutUint32(header[56:], 1) // text is UTF-8

	create := fmt.Sprintf("CREATE TABLE %s (%s)", table, strings.Join(columns, ","))
	schema, err := sqlitePage(header, []any{"table", table, table, rootPage, create})
	if err != nil {
		return nil, err
	}
	content, err := sqlitePage(nil, rows...)
	return append(schema, content...), err
}

// sqlitePage returns a leaf of a table. The rows fill it from its end, and a list at its start points to them.
func sqlitePage(prefix []byte, rows ...[]any) ([]byte, error) {
	const tableLeaf, headerSize = 13, 8
	page := make([]byte, sqlitePageSize)
	header := page[copy(page, prefix):]
	start := len(page)
	for i, row := range rows {
		record := sqliteRecord(row)
		cell := slices.Concat(sqliteNumber(len(record)), sqliteNumber(i+1), record)
		start -= len(cell)
		// The margin is what the format keeps free, or else expects the row to go on in another page.
		if start < len(prefix)+headerSize+2*len(rows)+35 {
			return nil, errors.New("the rows do not fit in one page of SQLite")
		}
		copy(page[start:], cell)
		binary.BigEndian.PutUint16(header[headerSize+2*i:], uint16(start))
	}
	header[0] = tableLeaf
	binary.BigEndian.PutUint16(header[3:], uint16(len(rows)))
	binary.BigEndian.PutUint16(header[5:], uint16(start))
	return page, nil
}

// sqliteRecord lists the types of a row's values, and then the values.
func sqliteRecord(row []any) []byte {
	var types, values []byte
	for _, value := range row {
		kind := 0 // null
		switch value := value.(type) {
		case byte:
			kind = 1
			values = append(values, value)
		case []byte:
			kind = 12 + 2*len(value)
			values = append(values, value...)
		case string:
			kind = 13 + 2*len(value)
			values = append(values, value...)
		}
		types = append(types, sqliteNumber(kind)...)
	}
	return slices.Concat(sqliteNumber(1+len(types)), types, values)
}

// sqliteNumber encodes seven bits to a byte, the highest first.
func sqliteNumber(n int) []byte {
	encoded := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		encoded = slices.Insert(encoded, 0, byte(n)|0x80)
	}
	return encoded
}
