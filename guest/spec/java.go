package spec

import (
	"crypto/sha1" //nolint:gosec // the format's checksum
	"encoding/binary"
	"encoding/pem"
	"strconv"
)

// JavaStore returns the certificates of a PEM bundle as a JKS file, the one format of trust store
// that every version of Java reads. Its password is Java's usual one, "changeit".
func JavaStore(bundle []byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	order := binary.BigEndian
	appendText := func(to []byte, text string) []byte { return append(order.AppendUint16(to, uint16(len(text))), text...) }

	var entries []byte
	count := 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		count++
		entries = order.AppendUint32(entries, trustedCertificate)
		entries = appendText(entries, "root-"+strconv.Itoa(count))
		entries = order.AppendUint64(entries, 0) // when it was added
		entries = appendText(entries, "X.509")
		entries = order.AppendUint32(entries, uint32(len(block.Bytes)))
		entries = append(entries, block.Bytes...)
	}
	store := order.AppendUint32(nil, magic)
	store = order.AppendUint32(store, version)
	store = order.AppendUint32(store, uint32(count))
	store = append(store, entries...)

	// The checksum covers the password in UTF-16, a phrase that the format fixes, and the file so far.
	checksum := sha1.New() //nolint:gosec // as above
	for _, letter := range []byte("changeit") {
		checksum.Write([]byte{0, letter})
	}
	checksum.Write([]byte("Mighty Aphrodite"))
	checksum.Write(store)
	return checksum.Sum(store)
}
