//go:build wasip1

package windlassshim

import (
	"os"
	"strconv"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The memo keeps the objects that were decoded last, since decoding costs ten times as much as a copy. They are shared
// and never changed, as in an informer's store.
var memo = newMemo()

type memoKey struct {
	informer *informer
	stamp    uint64
}

type memoEntry struct {
	key          memoKey
	object       client.Object
	bytes        int
	newer, older *memoEntry
}

type objectMemo struct {
	sync.Mutex
	entries map[memoKey]*memoEntry
	// ends closes the ring: its `older` is the newest entry, and its `newer` the oldest.
	ends memoEntry
	// room is in bytes of JSON.
	room int
}

func newMemo() *objectMemo {
	m := &objectMemo{entries: map[memoKey]*memoEntry{}}
	m.ends.newer, m.ends.older = &m.ends, &m.ends
	m.room, _ = strconv.Atoi(os.Getenv("WINDLASS_MEMO_BYTES"))
	return m
}

func (e *memoEntry) unlink() { e.newer.older, e.older.newer = e.older, e.newer }

func (e *memoEntry) linkBelow(newer *memoEntry) {
	e.newer, e.older = newer, newer.older
	e.older.newer, newer.older = e, e
}

func (m *objectMemo) get(key memoKey) client.Object {
	m.Lock()
	defer m.Unlock()
	entry := m.entries[key]
	if entry == nil {
		return nil
	}
	entry.unlink()
	entry.linkBelow(&m.ends)
	return entry.object
}

func (m *objectMemo) put(key memoKey, object client.Object, bytes int) {
	m.Lock()
	defer m.Unlock()
	if m.entries[key] != nil {
		return
	}
	entry := &memoEntry{key: key, object: object, bytes: bytes}
	m.entries[key] = entry
	entry.linkBelow(&m.ends)
	for m.room -= bytes; m.room < 0 && len(m.entries) > 0; {
		m.remove(m.ends.newer)
	}
}

func (m *objectMemo) remove(entry *memoEntry) {
	entry.unlink()
	delete(m.entries, entry.key)
	m.room += entry.bytes
}

// forget is for a state that has been replaced.
func (m *objectMemo) forget(key memoKey) {
	m.Lock()
	defer m.Unlock()
	if entry := m.entries[key]; entry != nil {
		m.remove(entry)
	}
}
