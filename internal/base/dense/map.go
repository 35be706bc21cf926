package dense

// A Map has strings for keys. The zero Map is empty. Get only reads.
type Map[V any] struct {
	numbers Set
	entries []entry[V]
}

type entry[V any] struct {
	key   string
	value V
}

// Len returns how many keys there are.
func (m *Map[V]) Len() int { return len(m.entries) }

func (m *Map[V]) find(h Hash, key string) (int32, bool) {
	return m.numbers.Find(h, func(i int32) bool { return m.entries[i].key == key })
}

// Get returns a key's value, and whether it has one.
func (m *Map[V]) Get(key string) (value V, ok bool) {
	if len(m.entries) == 0 {
		return value, false
	}
	i, ok := m.find(HashOf(key), key)
	if ok {
		value = m.entries[i].value
	}
	return value, ok
}

// Set gives a key its value.
func (m *Map[V]) Set(key string, value V) {
	h := HashOf(key)
	if i, ok := m.find(h, key); ok {
		m.entries[i].value = value
		return
	}
	m.numbers.Add(h, int32(len(m.entries)))
	m.entries = append(m.entries, entry[V]{key, value})
}

// Delete removes a key, if it is there. The last entry takes its place.
func (m *Map[V]) Delete(key string) {
	h := HashOf(key)
	i, ok := m.find(h, key)
	if !ok {
		return
	}
	m.numbers.Remove(h, i)
	last := int32(len(m.entries) - 1)
	if i != last {
		m.entries[i] = m.entries[last]
		m.numbers.Replace(HashOf(m.entries[i].key), last, i)
	}
	m.entries[last] = entry[V]{}
	m.entries = m.entries[:last]
}
